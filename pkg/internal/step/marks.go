package step

// Mark is a state that steps bring about and wait for. It lets components order their work without knowing each other.
type Mark struct {
	State string
	Host  string
}

// On is the mark for one host. A step that gives it also gives the plain mark, which so stands for every host.
func (m Mark) On(host string) Mark { return Mark{m.State, host} }

// The states of a node, roughly in the order in which it reaches them.
var (
	// Changed is given by every step after which the node has to be checked.
	Changed          = Mark{State: "changed"}
	BaseToolsPresent = Mark{State: "base tools present"}
	FilesStaged      = Mark{State: "files staged"}
	TrialsPassed     = Mark{State: "trials passed"}
	KernelReady      = Mark{State: "kernel ready"}
	ToolsInstalled   = Mark{State: "tools installed"}
	RuntimeUp        = Mark{State: "runtime up"}
	ImagesPulled     = Mark{State: "images pulled"}
	ImagesReleased   = Mark{State: "old images released"}
	ContainersRun    = Mark{State: "containers run"}
	KubeadmReady     = Mark{State: "kubeadm ready"}
	KubeletInstalled = Mark{State: "kubelet installed"}
	Renewed          = Mark{State: "certificates renewed"}
	CAShared         = Mark{State: "CA shared"}
	// HandPlaced is for the files that a foreign cluster's network expects on a host before its pod starts.
	HandPlaced      = Mark{State: "network's files placed"}
	ProxyWritten    = Mark{State: "proxy written"}
	BalancerUp      = Mark{State: "balancer up"}
	BalancerReached = Mark{State: "balancer reached"}
	KubeletStarted  = Mark{State: "kubelet started"}
	// EtcdInstalled and EtcdUp are for etcd as a service of the host.
	EtcdInstalled = Mark{State: "etcd installed"}
	EtcdListed    = Mark{State: "etcd member listed"}
	EtcdStarted   = Mark{State: "etcd member started"}
	EtcdVoting    = Mark{State: "etcd member voting"}
	EtcdUp        = Mark{State: "etcd up"}
	// APIAtHand means that the API answers where the node's kubelet dials it.
	APIAtHand      = Mark{State: "API at hand"}
	KubeletSettled = Mark{State: "kubelet settled"}
	Registered     = Mark{State: "registered"}
	PodNetworkSet  = Mark{State: "pod network set"}
	// ProxiesTold comes before the checks, so that a run which is cut off earlier leaves a debt.
	ProxiesTold     = Mark{State: "proxies told"}
	RoutingUp       = Mark{State: "routing service up"}
	RoutesSet       = Mark{State: "routes set"}
	ServicesWorking = Mark{State: "Services working"}
	Verified        = Mark{State: "verified"}

	Cordoned = Mark{State: "cordoned"}
	Drained  = Mark{State: "drained"}
	// EtcdServersTold means that an API server is back from its restart with a new list of etcd's members.
	EtcdServersTold = Mark{State: "etcd servers told"}
	// Rerouted is given by each step after which something no longer relies on the control planes that leave.
	Rerouted = Mark{State: "rerouted"}
	Retired  = Mark{State: "retired"}
	EtcdLeft = Mark{State: "etcd member gone"}
	Cleaned  = Mark{State: "cleaned"}
	Deleted  = Mark{State: "deleted"}
)

// The states of the cluster.
var (
	CACreated       = Mark{State: "CA created"}
	APIUp           = Mark{State: "API up"}
	Joinable        = Mark{State: "joinable"}
	KubeProxySet    = Mark{State: "kube-proxy set"}
	NetworkApplied  = Mark{State: "network applied"}
	DNSCacheApplied = Mark{State: "DNS cache applied"}
	DNSApplied      = Mark{State: "DNS applied"}
	// Temporary is given by every step that leaves objects for the end of the run to delete.
	Temporary     = Mark{State: "temporary"}
	CheckPrepared = Mark{State: "check prepared"}
)

// No step waits for these conditions. The doctor names them to choose the steps that mend a fault.
var (
	SwapOff          = Mark{State: "swap off"}
	Forwarding       = Mark{State: "forwarding on"}
	RuntimeInstalled = Mark{State: "runtime installed"}
	MirrorsSet       = Mark{State: "mirrors set"}
	ProxyRunning     = Mark{State: "API proxy running"}
	APIServerBack    = Mark{State: "API server back"}
	CNIInstalled     = Mark{State: "CNI programs installed"}
	CNIConfigured    = Mark{State: "CNI configured"}
	CoreDNSApplied   = Mark{State: "CoreDNS applied"}
	ClusterInfoSet   = Mark{State: "cluster-info set"}
)

// PodUp is the condition that one of a control plane's static pods runs with its wanted manifest.
func PodUp(name string) Mark { return Mark{State: "pod " + name + " up"} }
