package spec

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// DNS is the cluster's own name service.
type DNS struct {
	Domain string
	// Managed is off when pods ask the servers in Manual, or those of their host, and there is no CoreDNS.
	Managed bool
	Manual  []string
	// Upstreams replace the host's resolvers as forwarders.
	Upstreams []string
	// Forward is off at a site with no name server at all.
	Forward        bool
	ForwardOptions []string
	// Hosts are lines of an address and its names.
	Hosts      []string
	OldDomains []string
	CoreDNS    CoreDNS
	// Cache and Autoscaler are nil when they are off.
	Cache      *DNSCache
	Autoscaler *DNSAutoscaler
}

// Zone is names that other servers answer for.
type Zone struct {
	Names, Servers, Rewrites []string
	CacheSeconds             int
}

// Placement is where a workload's pods may run, and what they reserve.
type Placement struct {
	NodeSelector map[string]string           `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration         `json:"tolerations,omitempty"`
	Resources    corev1.ResourceRequirements `json:"resources,omitzero"`
	// Explicit is the part of the above that the inventory sets. There, a limit of zero means none.
	Explicit *Placement `json:"-"`
}

// CoreDNS is what the inventory changes of kubeadm's CoreDNS.
type CoreDNS struct {
	Placement
	// Replicas is 0 when the number is left to whoever scales the Deployment.
	Replicas int
	Zones    []Zone
	// Plugins, CacheBlock, ErrorOptions and KubernetesOptions are lines in the Corefile's own syntax.
	Plugins, CacheBlock, ErrorOptions, KubernetesOptions []string
	ExtraDomains                                         []string
	ReverseLookups                                       bool
}

// DNSCache is nodelocaldns, which answers on a link-local address of every node.
type DNSCache struct {
	Placement
	Image                   Image
	Address                 netip.Addr
	HealthPort, MetricsPort int
	MetricsOnNodeAddress    bool
	Zones                   []Zone
	Plugins                 []string
}

// DNSAutoscaler sets the number of CoreDNS pods by the size of the cluster.
type DNSAutoscaler struct {
	Placement
	Image                                   Image
	Least, NodesPerReplica, CoresPerReplica int
	AtLeastTwo                              bool
}

// PodResolvers are the name servers that pods are given. With none, they get those of their host.
func (c *Cluster) PodResolvers() []string {
	switch {
	case c.DNS.Cache != nil:
		return []string{c.DNS.Cache.Address.String()}
	case c.DNS.Managed:
		return []string{c.Network.DNSService().String()}
	}
	return c.DNS.Manual
}
