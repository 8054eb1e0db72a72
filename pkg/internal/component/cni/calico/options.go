package calico

import (
	"net/netip"
	"slices"
	"strconv"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// never is Calico's word for an encapsulation that is off.
const never = "Never"

// options are kubespray's calico_* variables.
// They are on record in the cluster under the names in their tags, so a change to a tag restarts Calico there.
type options struct {
	// BGP is set where BIRD runs.
	BGP bool `json:"BGP"`
	// Pools are that of IPv4 and, with dual stack, that of IPv6.
	Pools []pool `json:"Pools"`
	// MTU is 0 to have Calico work it out.
	MTU        int    `json:"MTU"`
	VXLANPort  int    `json:"VXLANPort"`
	WireGuard  bool   `json:"WireGuard"`
	Detection  string `json:"Detection"`
	Detection6 string `json:"Detection6"`
	// Environment holds the settings of calico-node and Felix that are only passed on.
	Environment map[string]string `json:"Environment"`
	Node        spec.Placement    `json:"Node"`
	Controller  spec.Placement    `json:"Controller"`
	CNI         cniConfig         `json:"CNI"`
	Routing     routing           `json:"Routing"`
	// StrictAffinity keeps a node from borrowing addresses of another's block.
	StrictAffinity bool `json:"StrictAffinity"`
	// Typha is nil where each agent watches the API by itself.
	Typha *typha `json:"Typha,omitempty"`

	// explicitEnvironment is the part of Environment that the inventory sets.
	explicitEnvironment map[string]string
	// podMTU is calico_mtu alone, which is what kubespray gives the CNI config.
	podMTU int
}

// Backend is the value of calico_network_backend.
func (o options) Backend() string {
	if o.BGP {
		return "bird"
	}
	return "vxlan"
}

// pool is a range that pods get their addresses from.
type pool struct {
	Name       string       `json:"Name"`
	Range      netip.Prefix `json:"Range"`
	BlockSize  int          `json:"BlockSize"`
	IPIP       string       `json:"IPIP"`
	VXLAN      string       `json:"VXLAN"`
	Masquerade bool         `json:"Masquerade"`
}

// cniConfig is what goes into the CNI config on each node.
type cniConfig struct {
	Name            string `json:"Name"`
	LogLevel        string `json:"LogLevel"`
	LogFile         string `json:"LogFile"`
	AllowForwarding bool   `json:"AllowForwarding"`
}

// routing configures BGP.
type routing struct {
	AS   int `json:"AS"`
	Port int `json:"Port"`
	// Peers are routers that every node talks to, in place of every other node.
	Peers       []router `json:"Peers"`
	ClusterIPs  []string `json:"ClusterIPs"`
	ExternalIPs []string `json:"ExternalIPs"`
	BalancerIPs []string `json:"BalancerIPs"`
}

// router is a BGP peer outside the cluster.
type router struct {
	Address netip.Addr `json:"Address"`
	AS      int        `json:"AS"`
}

// traits are what the other components have to know of Calico with these options.
func (o options) traits() spec.NetworkTraits {
	traits := spec.NetworkTraits{
		App: agent, AgentFile: "/var/lib/calico/nodename", Requests: o.Node.Resources.Requests, OwnBlocks: true, Amendable: amendable,
		Ports: o.ports(), Advertised: slices.Concat(o.Routing.ClusterIPs, o.Routing.ExternalIPs, o.Routing.BalancerIPs),
		// Nodes that have BIRD and nodes that have not share no routes, so a rolling change of the backend would cut them apart.
		Fixed: map[string]string{"calico_pool_name": o.Pools[0].Name, "calico_network_backend": o.Backend()},
	}
	// Calico cannot change these once a pool has handed out addresses.
	for i, pool := range o.Pools {
		family := []string{"", "_ipv6"}[i]
		traits.Fixed["calico_pool_cidr"+family], traits.Fixed["calico_pool_blocksize"+family] = pool.Range.String(), strconv.Itoa(pool.BlockSize)
	}
	if o.Pools[0].IPIP != never {
		traits.Modules = []string{"ipip"}
	}
	if len(o.Routing.Peers) > 0 {
		traits.ClusterWide = []string{"peers"}
	}
	return traits
}

func (o options) ports() (ports []spec.Port) {
	if slices.ContainsFunc(o.Pools, func(p pool) bool { return p.VXLAN != never }) {
		ports = append(ports, spec.UDP(o.VXLANPort))
	}
	if o.Pools[0].IPIP != never {
		ports = append(ports, spec.Port{Protocol: "4"})
	}
	if o.BGP {
		ports = append(ports, spec.TCP(o.Routing.Port))
	}
	if o.Typha != nil {
		ports = append(ports, spec.TCP(typhaPort))
	}
	if o.WireGuard {
		ports = append(ports, spec.WireGuardPorts)
	}
	return ports
}
