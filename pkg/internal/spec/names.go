package spec

// Paths on hosts that more than one package has to agree on.
const (
	KubeDir          = "/etc/kubernetes"
	PKIDir           = KubeDir + "/pki"
	ManifestDir      = KubeDir + "/manifests"
	PatchDir         = KubeDir + "/patches"
	CACert           = PKIDir + "/ca.crt"
	CAKey            = PKIDir + "/ca.key"
	EncryptionConfig = PKIDir + "/secrets_encryption.yaml"
	AdminConf        = KubeDir + "/admin.conf"
	KubeletConf      = KubeDir + "/kubelet.conf"
	KubeletDir       = "/var/lib/kubelet"
	KubeletClientPEM = KubeletDir + "/pki/kubelet-client-current.pem"
	KubeletServerPEM = KubeletDir + "/pki/kubelet-server-current.pem"
	CNIBinDir        = "/opt/cni/bin"
	CNIConfDir       = "/etc/cni/net.d"
	ContainerdConfig = "/etc/containerd/config.toml"
	CRISocket        = "unix:///run/containerd/containerd.sock"

	// StateDir holds kubejet's own records on a host. docs/architecture.md describes them.
	StateDir      = "/var/lib/kubejet"
	ClusterRecord = StateDir + "/cluster.json"
	// Inherited holds the labels and taints that a reinstalled host gets back when it registers.
	Inherited = StateDir + "/inherited.json"
	// RestoreMark says which backup is being restored on a host, and how far that has come.
	RestoreMark = StateDir + "/restore"
	// APINames holds, during a restore, the names that clients know the API by.
	APINames = StateDir + "/api-names"
	// RotationMark says how far a rotation of the CAs has come on a host, and RotationKeys holds the new keys on a control plane until then.
	RotationMark = StateDir + "/rotation"
	RotationKeys = StateDir + "/rotation-keys"
	// MoveMark lists the hosts whose new addresses a host's files have been given, until the cluster has followed.
	MoveMark = StateDir + "/moves"
	// LastBackup holds, on a control plane, the time of the last backup that was taken from a workstation.
	LastBackup = StateDir + "/last-backup"
	// BackupDir is where the timer keeps its backups by default, and UpgradeBackupDir where an upgrade keeps its own.
	BackupDir        = "/var/backups/kubejet"
	UpgradeBackupDir = "/var/backups/kubejet-before-upgrade"
	// EtcdSnapshot is where a control plane keeps etcd's data from before the last change to etcd.
	EtcdSnapshot = "/var/backups/kubejet-etcd-before-change.db"
	LockFile     = "/run/kubejet.lock"
)

// The paths of etcd as a service of the host. The first three are kubespray's.
const (
	EtcdEnv     = "/etc/etcd.env"
	EtcdUnit    = "/etc/systemd/system/etcd.service"
	EtcdCertDir = "/etc/ssl/etcd/ssl"
	EtcdCACert  = EtcdCertDir + "/ca.pem"
	EtcdCAKey   = EtcdCertDir + "/ca-key.pem"
	// EtcdStart holds the member list for a member's first start, and goes once it is up.
	EtcdStart = StateDir + "/etcd-start.env"
	// EtcdInitialMembers is the list that a founding member started with.
	EtcdInitialMembers = StateDir + "/etcd-founders"
)

// The files that a kubelet reads in kubespray's layout, and those in kubeadm's.
const (
	KubesprayKubeletEnv    = KubeDir + "/kubelet.env"
	KubesprayKubeletConfig = KubeDir + "/kubelet-config.yaml"
	KubeletFlags           = KubeletDir + "/kubeadm-flags.env"
	KubeletConfig          = KubeletDir + "/config.yaml"
)

// UnitDir holds the systemd units that no package owns.
const UnitDir = "/etc/systemd/system"

// EtcdOverrides begins the lines that an upgrade adds to kubespray's EtcdEnv for a while.
const EtcdOverrides = "# Until etcd is at 3.6, by kubejet:\n"

// The annotations by which a Node remembers how far its removal, upgrade or reboot has come.
const (
	// CordonedNote marks a cordon as kubejet's, so that it lifts no one else's.
	CordonedNote = "kubejet.io/cordoned"
	// DrainedNote keeps the cordon after a failure, since the node may not work.
	DrainedNote = "kubejet.io/drained"
	// UpkeepNote names the command that has begun its work on the node and not ended it.
	UpkeepNote = "kubejet.io/upkeep"
	// ServicedNote names the command whose work on the node is done, and which still waits for the node's workloads.
	ServicedNote = "kubejet.io/serviced"
	// EvictedNote lists the workloads that had ready pods on the node.
	EvictedNote = "kubejet.io/evicted"
	// RebootNote identifies a reboot request that the node has not finished. The boot ID is appended once the request's command has run.
	RebootNote = "kubejet.io/reboot"
	// MaintenanceNote says why `node drain` has taken the node out of service.
	MaintenanceNote = "kubejet.io/maintenance"
)

// Authorities are the paths of all CAs that a cluster may have, each with that of its key.
var Authorities = map[string]string{
	CACert: CAKey, PKIDir + "/front-proxy-ca.crt": PKIDir + "/front-proxy-ca.key",
	PKIDir + "/etcd/ca.crt": PKIDir + "/etcd/ca.key", EtcdCACert: EtcdCAKey,
}

// The names under which a host records that a program has yet to read its changed files.
const (
	KubeletRestart      = "kubelet-restart"
	ControlPlaneRestart = "control-plane-restart"
	EtcdRestart         = "etcd-restart"
	ProxyReload         = "proxy-reload"
)

// KubeletHealthURL answers on a node's loopback.
const KubeletHealthURL = "http://127.0.0.1:10248/healthz"

// CheckPending is the name under which a host records that it has changed since its last network check.
const CheckPending = "check"

// The names of the systemd timers. RenewalTimer has kubespray's name, which sites monitor.
const (
	BackupTimer  = "kubejet-etcd-backup"
	RenewalTimer = "k8s-certs-renew"
)

// UnverifiedTaint keeps workloads off a new node until the network check has passed there.
const UnverifiedTaint = "kubejet.io/unverified"

// The k8s-app labels of the cluster's own pods.
const (
	KubeProxyApp = "kube-proxy"
	CoreDNSApp   = "kube-dns"
	DNSCacheApp  = "node-local-dns"
)

// EncryptionFlag names the API server's file of keys.
const EncryptionFlag = "encryption-provider-config"

// EncryptionPart names the record which says that the cluster's stored data has all been encrypted.
const EncryptionPart = "encryption"

// Unconfined is the SELinux type of a container that works with the host's own files.
const Unconfined = "spc_t"

// UFWComment marks the rules that kubejet has added to ufw. The host scripts know it too.
const UFWComment = "kubejet"

// RouteProtocol marks the bridge network's routes in the kernel's table.
const RouteProtocol = "107"

// ControlPlaneRole is the label of every control plane, and the taint of those that run no workloads.
const ControlPlaneRole = "node-role.kubernetes.io/control-plane"
