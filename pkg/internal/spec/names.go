package spec

// Paths on hosts that more than one package has to agree on.
const (
	KubeDir          = "/etc/kubernetes"
	PKIDir           = KubeDir + "/pki"
	ManifestDir      = KubeDir + "/manifests"
	PatchDir         = KubeDir + "/patches"
	CACert           = PKIDir + "/ca.crt"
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
	// EtcdSnapshot is where a control plane keeps etcd's data from before the last change to etcd.
	EtcdSnapshot = "/var/backups/kubejet-etcd-before-change.db"
	LockFile     = "/run/kubejet.lock"
)

// UnverifiedTaint keeps workloads off a new node until the network check has passed there.
const UnverifiedTaint = "kubejet.io/unverified"

// DNSCacheApp is the k8s-app label of nodelocaldns.
const DNSCacheApp = "node-local-dns"

// EncryptionFlag names the API server's file of keys.
const EncryptionFlag = "encryption-provider-config"

// EncryptionPart names the record that all which the cluster stores has been encrypted.
const EncryptionPart = "encryption"

// Unconfined is the SELinux type of a container that works with the host's own files.
const Unconfined = "spc_t"

// RouteProtocol marks the bridge network's routes in the kernel's table.
const RouteProtocol = "107"

// ControlPlaneRole is the label of every control plane, and the taint of those that run no workloads.
const ControlPlaneRole = "node-role.kubernetes.io/control-plane"
