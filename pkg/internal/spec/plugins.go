package spec

import (
	"encoding/json"
	"net/netip"
)

// FlannelOptions are kubespray's flannel_* variables.
type FlannelOptions struct {
	Backend        string
	VNI            int
	Port           int
	DirectRouting  bool
	Interface      string
	InterfaceRegex string
}

// Never is Calico's word for an encapsulation that is off.
const Never = "Never"

// CalicoOptions are kubespray's calico_* variables.
type CalicoOptions struct {
	// BGP is set where BIRD runs.
	BGP bool
	// Pools are that of IPv4 and, with dual stack, that of IPv6.
	Pools []CalicoPool
	// MTU is 0 to have Calico work it out.
	MTU                   int
	VXLANPort             int
	WireGuard             bool
	Detection, Detection6 string
	// Environment holds the settings of calico-node and Felix that are only passed on.
	Environment      map[string]string
	Node, Controller Placement
	CNI              CalicoCNI
	Routing          CalicoRouting
	// StrictAffinity keeps a node from borrowing addresses of another's block.
	StrictAffinity bool
}

// Backend is the value of calico_network_backend.
func (o CalicoOptions) Backend() string {
	if o.BGP {
		return "bird"
	}
	return "vxlan"
}

// CalicoPool is a range that pods get their addresses from.
type CalicoPool struct {
	Name        string
	Range       netip.Prefix
	BlockSize   int
	IPIP, VXLAN string
	Masquerade  bool
}

// CalicoCNI is what goes into the CNI config on each node.
type CalicoCNI struct {
	Name, LogLevel, LogFile string
	AllowForwarding         bool
}

// CalicoRouting configures BGP.
type CalicoRouting struct {
	AS, Port int
	// Peers are routers that every node talks to, in place of every other node.
	Peers                                []CalicoPeer
	ClusterIPs, ExternalIPs, BalancerIPs []string
}

// CalicoPeer is a router.
type CalicoPeer struct {
	Address netip.Addr
	AS      int
}

// Release is a chart's name in the cluster, and its values as a JSON object.
type Release struct {
	Name, Namespace string
	Values          json.RawMessage
}

// CiliumOptions are kubespray's cilium_* variables.
type CiliumOptions struct {
	// Values are those that the inventory asks for, and Extra are laid over all others.
	Values, Extra json.RawMessage
	// Tunnel is vxlan, geneve or disabled.
	Tunnel       string
	ReplaceProxy bool
	WireGuard    bool
	Pool, Pool6  netip.Prefix
	Mask, Mask6  int
}

// CustomOptions are kubespray's custom_cni_* variables. They give either manifests or a release of the Manifest.
type CustomOptions struct {
	Manifests string
	Release   *Release
}
