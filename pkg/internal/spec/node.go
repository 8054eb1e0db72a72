package spec

import (
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Machine is what the inventory says of a host before anyone has looked at it.
type Machine struct {
	Name         string
	ControlPlane bool
	Worker       bool
	// Etcd is set for a host that runs a member where etcd is a service of the host.
	Etcd       bool
	Login      Login
	BinDir     string
	ProxyDir   string
	EtcdDir    string
	StorageDir string
	// ContainerManager and EtcdDeployment are container_manager and etcd_deployment_type, or "" where the inventory does not set them.
	ContainerManager, EtcdDeployment string
	APIPort                          int
	// APIEndpoint is where the host's kubelet should find the API: on loopback, or at the balancer.
	APIEndpoint Endpoint
	// Sysctls are what Kubernetes needs and the site's additional_sysctl, by dotted name.
	Sysctls map[string]string
}

// Role names the host's part in the cluster.
func (m *Machine) Role() string {
	var roles []string
	if m.ControlPlane {
		roles = append(roles, "control-plane")
	} else if m.Etcd {
		roles = append(roles, Etcd)
	}
	if m.Worker || len(roles) == 0 {
		roles = append(roles, "worker")
	}
	return strings.Join(roles, ",")
}

// Dedicated reports whether the host runs etcd and is no node.
func (m *Machine) Dedicated() bool { return m.Etcd && !m.ControlPlane && !m.Worker }

// Login says how to get a root shell on a host.
type Login struct {
	Name, Address  string
	Port           int
	User, Password string
	KeyFile        string
	SSHArgs        string
	Local          bool
	BecomePassword string
	Bastion        *Login
}

// Node is all that is wanted of one host.
type Node struct {
	*Machine
	// Sets tells which of the host's variables are explicit.
	Sets Sets `json:"-"`
	// Address is what the node's components bind and advertise. Other hosts dial AccessAddress.
	Address, AccessAddress netip.Addr
	// Address6 is valid in a dual-stack cluster.
	Address6 netip.Addr
	// AddressGuessed is set when the inventory gives no ip.
	AddressGuessed bool
	// Pods are a control plane's static pods, by name, with what is particular to this host.
	Pods map[string]Component
	// KeepsCertificates spares a control plane's certificates their renewal in an upgrade.
	KeepsCertificates bool
	// EtcdFlags are for etcd as a service of this host.
	EtcdFlags map[string]string
	Upkeep    Upkeep
	// VIP is kube-vip as this control plane's variables have it, or nil.
	VIP *VIP
	// ManageFirewalld and ManageUFW are the site's consent to open the cluster's ports in that firewall.
	ManageFirewalld, ManageUFW bool
	// SELinuxMode is "" unless the inventory asks for one.
	SELinuxMode string
	Time        Time
	Lookups     Lookups
	KubeletUnit KubeletUnit
	Labels      map[string]string
	Taints      []corev1.Taint
	Extras      Extras `json:"-"`
	Programs    Programs
	Runtime     Runtime
	Kubelet     Kubelet
	HTTPProxy   HTTPProxy
}

// EtcdPeerURL is where the other members reach the host's etcd.
func (n *Node) EtcdPeerURL() string {
	return "https://" + Endpoint{n.Address.String(), EtcdPeerPort}.String()
}

// NodeIP returns the value of the kubelet's --node-ip flag.
func (n *Node) NodeIP() string { return families(n.Address, n.Address6) }

// Kubelet holds the kubelet's settings.
type Kubelet struct {
	FailSwapOn    bool
	ResolvConf    string
	AllowCgroupV1 bool
	// Reserves and SystemReserves are kube_reserved and system_reserved.
	Reserves, SystemReserves bool
	// Slice is the systemd slice of the kubelet and containerd, or "" for the usual one.
	Slice string
	// SignedByCluster has the cluster's CA sign the kubelet's serving certificate.
	SignedByCluster bool
	Flags           []string
	// Settings are fields of the KubeletConfiguration.
	Settings Settings
}

// KubeletUnit is what the inventory adds to the kubelet's systemd unit.
type KubeletUnit struct {
	// Allowed are the only addresses that the kubelet may talk to, in systemd's words. It is nil where any will do.
	Allowed []string
	// Wants are units that start with the kubelet.
	Wants []string
}

// Time is what the inventory asks of a host's clock.
type Time struct {
	// Kept has the host's time service run.
	Kept bool
	// Servers, each with its options, replace the service's own. It is nil where its config is left alone.
	Servers []string
	// NTPLines are further lines for ntpd's config.
	NTPLines []string
	// AlwaysStep lets the clock jump at any time, and SetAtOnce sets it before the host joins.
	AlwaysStep, SetAtOnce bool
	// Zone is "" to leave the time zone alone.
	Zone string
}

// Lookups are what the host's resolver is to have beside its own. Pods inherit the domains.
type Lookups struct {
	Domains []string
	Servers []netip.Addr
}

// HTTPProxy is the site's web proxy. The zero value means none.
type HTTPProxy struct {
	HTTP, HTTPS, NoProxy string
	// Additional is additional_no_proxy, with commas between, for a list of exceptions that another tool has made.
	Additional string
}
