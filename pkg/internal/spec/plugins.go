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
// They are on record in the cluster under the names in their tags, so a change to a tag restarts Calico there.
type CalicoOptions struct {
	// BGP is set where BIRD runs.
	BGP bool `json:"BGP"`
	// Pools are that of IPv4 and, with dual stack, that of IPv6.
	Pools []CalicoPool `json:"Pools"`
	// MTU is 0 to have Calico work it out.
	MTU        int    `json:"MTU"`
	VXLANPort  int    `json:"VXLANPort"`
	WireGuard  bool   `json:"WireGuard"`
	Detection  string `json:"Detection"`
	Detection6 string `json:"Detection6"`
	// Environment holds the settings of calico-node and Felix that are only passed on.
	Environment map[string]string `json:"Environment"`
	Node        Placement         `json:"Node"`
	Controller  Placement         `json:"Controller"`
	CNI         CalicoCNI         `json:"CNI"`
	Routing     CalicoRouting     `json:"Routing"`
	// StrictAffinity keeps a node from borrowing addresses of another's block.
	StrictAffinity bool `json:"StrictAffinity"`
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
	Name       string       `json:"Name"`
	Range      netip.Prefix `json:"Range"`
	BlockSize  int          `json:"BlockSize"`
	IPIP       string       `json:"IPIP"`
	VXLAN      string       `json:"VXLAN"`
	Masquerade bool         `json:"Masquerade"`
}

// CalicoCNI is what goes into the CNI config on each node.
type CalicoCNI struct {
	Name            string `json:"Name"`
	LogLevel        string `json:"LogLevel"`
	LogFile         string `json:"LogFile"`
	AllowForwarding bool   `json:"AllowForwarding"`
}

// CalicoRouting configures BGP.
type CalicoRouting struct {
	AS   int `json:"AS"`
	Port int `json:"Port"`
	// Peers are routers that every node talks to, in place of every other node.
	Peers       []CalicoPeer `json:"Peers"`
	ClusterIPs  []string     `json:"ClusterIPs"`
	ExternalIPs []string     `json:"ExternalIPs"`
	BalancerIPs []string     `json:"BalancerIPs"`
}

// CalicoPeer is a router.
type CalicoPeer struct {
	Address netip.Addr `json:"Address"`
	AS      int        `json:"AS"`
}

// Release is a chart's name in the cluster, and its values as a JSON object.
type Release struct {
	Name      string          `json:"Name"`
	Namespace string          `json:"Namespace"`
	Values    json.RawMessage `json:"Values"`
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
	Manifests string   `json:"Manifests"`
	Release   *Release `json:"Release"`
}
