package step

// Condition is a state that steps bring about and wait for. It lets components order their work without knowing each other.
type Condition struct {
	State string
	Host  string
}

// On returns the condition for one host.
// A step that provides it also provides the condition with no host, so requiring that one waits for all hosts.
func (c Condition) On(host string) Condition { return Condition{c.State, host} }

// The states of a node, roughly in the order in which it reaches them.
var (
	// Changed is provided by every step after which the node has to be checked.
	Changed          = Condition{State: "changed"}
	BaseToolsPresent = Condition{State: "base tools present"}
	FilesStaged      = Condition{State: "files staged"}
	TrialsPassed     = Condition{State: "trials passed"}
	FirewallOpen     = Condition{State: "firewall open"}
	KernelReady      = Condition{State: "kernel ready"}
	ToolsInstalled   = Condition{State: "tools installed"}
	RuntimeUp        = Condition{State: "runtime up"}
	ImagesPulled     = Condition{State: "images pulled"}
	ImagesReleased   = Condition{State: "old images released"}
	ContainersRun    = Condition{State: "containers run"}
	KubeadmReady     = Condition{State: "kubeadm ready"}
	KubeletInstalled = Condition{State: "kubelet installed"}
	Renewed          = Condition{State: "certificates renewed"}
	CAShared         = Condition{State: "CA shared"}
	// NetworkFilesPlaced means that the files which an adopted cluster's pod network expects on a host before its pod starts are in place.
	NetworkFilesPlaced = Condition{State: "network's files placed"}
	ProxyWritten       = Condition{State: "proxy written"}
	BalancerUp         = Condition{State: "balancer up"}
	BalancerReached    = Condition{State: "balancer reached"}
	// Enrolled means that kubeadm has checked a new host and, on a control plane, written its certificates and manifests.
	Enrolled       = Condition{State: "enrolled"}
	KubeletStarted = Condition{State: "kubelet started"}
	// EtcdInstalled and EtcdUp are for etcd as a service of the host.
	EtcdInstalled = Condition{State: "etcd installed"}
	EtcdListed    = Condition{State: "etcd member listed"}
	// EtcdsTurn means that a restored member may start.
	EtcdsTurn   = Condition{State: "etcd member's turn"}
	EtcdStarted = Condition{State: "etcd member started"}
	EtcdVoting  = Condition{State: "etcd member voting"}
	EtcdUp      = Condition{State: "etcd up"}
	// APIReachable means that the API answers where the node's kubelet dials it.
	APIReachable   = Condition{State: "API at hand"}
	KubeletSettled = Condition{State: "kubelet settled"}
	Registered     = Condition{State: "registered"}
	PodNetworkSet  = Condition{State: "pod network set"}
	// ProxiesTold means that a worker's API proxy has the new list of control planes.
	// The network check runs after it, so that a run which is interrupted earlier leaves the check pending.
	ProxiesTold     = Condition{State: "proxies told"}
	RoutingUp       = Condition{State: "routing service up"}
	RoutesSet       = Condition{State: "routes set"}
	ServicesWorking = Condition{State: "Services working"}
	Verified        = Condition{State: "verified"}

	Cordoned = Condition{State: "cordoned"}
	Drained  = Condition{State: "drained"}
	// EtcdServersTold means that an API server is back from its restart with a new list of etcd's members.
	EtcdServersTold = Condition{State: "etcd servers told"}
	// Rerouted is provided by each step that points a client, such as a worker's API proxy, away from the control planes that are being removed.
	Rerouted = Condition{State: "rerouted"}
	Retired  = Condition{State: "retired"}
	EtcdLeft = Condition{State: "etcd member gone"}
	Cleaned  = Condition{State: "cleaned"}
	Deleted  = Condition{State: "deleted"}
)

// The states of the cluster.
var (
	CACreated       = Condition{State: "CA created"}
	APIUp           = Condition{State: "API up"}
	Joinable        = Condition{State: "joinable"}
	KubeProxySet    = Condition{State: "kube-proxy set"}
	NetworkApplied  = Condition{State: "network applied"}
	DNSCacheApplied = Condition{State: "DNS cache applied"}
	DNSApplied      = Condition{State: "DNS applied"}
	// Temporary is provided by every step that leaves objects for the end of the run to delete.
	Temporary     = Condition{State: "temporary"}
	CheckPrepared = Condition{State: "check prepared"}
)

// No step waits for these conditions. The doctor names them to choose the steps that mend a fault.
var (
	SwapOff          = Condition{State: "swap off"}
	Forwarding       = Condition{State: "forwarding on"}
	RuntimeInstalled = Condition{State: "runtime installed"}
	MirrorsSet       = Condition{State: "mirrors set"}
	ProxyRunning     = Condition{State: "API proxy running"}
	APIServerBack    = Condition{State: "API server back"}
	CNIInstalled     = Condition{State: "CNI programs installed"}
	CNIConfigured    = Condition{State: "CNI configured"}
	CoreDNSApplied   = Condition{State: "CoreDNS applied"}
	ClusterInfoSet   = Condition{State: "cluster-info set"}
)

// PodUp is the condition that one of a control plane's static pods runs with its wanted manifest.
func PodUp(name string) Condition { return Condition{State: "pod " + name + " up"} }
