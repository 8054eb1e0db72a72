package calico

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These are Calico's own kinds as its datastore keeps them. calicoctl would fill in defaults, so every field that has one is given.

type resource[Spec any] struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            Spec              `json:"spec"`
}

func newResource[Spec any](kind, name string, settings Spec) *resource[Spec] {
	return &resource[Spec]{metav1.TypeMeta{APIVersion: "crd.projectcalico.org/v1", Kind: kind}, metav1.ObjectMeta{Name: name}, settings}
}

type ipPool struct {
	CIDR         string   `json:"cidr"`
	BlockSize    int      `json:"blockSize"`
	IPIPMode     string   `json:"ipipMode"`
	VXLANMode    string   `json:"vxlanMode"`
	NATOutgoing  bool     `json:"natOutgoing"`
	NodeSelector string   `json:"nodeSelector"`
	AllowedUses  []string `json:"allowedUses"`
}

type addressRange struct {
	CIDR string `json:"cidr"`
}

type bgp struct {
	AS          int            `json:"asNumber"`
	Mesh        bool           `json:"nodeToNodeMeshEnabled"`
	Port        int            `json:"listenPort"`
	ClusterIPs  []addressRange `json:"serviceClusterIPs,omitempty"`
	ExternalIPs []addressRange `json:"serviceExternalIPs,omitempty"`
	BalancerIPs []addressRange `json:"serviceLoadBalancerIPs,omitempty"`
}

type peer struct {
	Address string `json:"peerIP"`
	AS      int    `json:"asNumber"`
}

type ipam struct {
	StrictAffinity     bool `json:"strictAffinity"`
	AutoAllocateBlocks bool `json:"autoAllocateBlocks"`
}

func ranges(written []string) (all []addressRange) {
	for _, each := range written {
		all = append(all, addressRange{each})
	}
	return all
}

func resources(o options) (all []any) {
	for _, each := range o.Pools {
		all = append(all, newResource("IPPool", each.Name,
			ipPool{each.Range.String(), each.BlockSize, each.IPIP, each.VXLAN, each.Masquerade, "all()", []string{"Workload", "Tunnel"}}))
	}
	if o.StrictAffinity {
		all = append(all, newResource("IPAMConfig", "default", ipam{true, true}))
	}
	if !o.BGP {
		return all
	}
	routes := o.Routing
	for _, each := range routes.Peers {
		all = append(all, newResource("BGPPeer", "global-"+strings.ReplaceAll(each.Address.StringExpanded(), ":", "-"), peer{each.Address.String(), each.AS}))
	}
	return append(all, newResource("BGPConfiguration", "default",
		bgp{routes.AS, len(routes.Peers) == 0, routes.Port, ranges(routes.ClusterIPs), ranges(routes.ExternalIPs), ranges(routes.BalancerIPs)}))
}
