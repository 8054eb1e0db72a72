package spec

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// The ports that are the same in every cluster.
const (
	KubeletPort    = 10250
	EtcdClientPort = 2379
	EtcdPeerPort   = 2380
)

// Port is a port, or a range of them. With no Number it is all of an IP protocol.
type Port struct{ Number, Protocol string }

func (p Port) String() string {
	if p.Number == "" {
		return "the IP protocol " + p.Protocol
	}
	return p.Number + "/" + p.Protocol
}

// Ports are those by which the network's plugin talks between nodes.
func (n Network) Ports() (ports []Port) {
	udp := func(number int) Port { return Port{strconv.Itoa(number), "udp"} }
	wireGuard := Port{"51820-51821", "udp"}
	switch n.Plugin {
	case Flannel:
		return map[string][]Port{"vxlan": {udp(n.Flannel.Port)}, "wireguard": {wireGuard}}[n.Flannel.Backend]
	case Cilium:
		if ports = map[string][]Port{"vxlan": {udp(8472)}, "geneve": {udp(6081)}}[n.Cilium.Tunnel]; n.Cilium.WireGuard {
			ports = append(ports, udp(51871))
		}
		return append(ports, Port{"4240", "tcp"})
	}
	if slices.ContainsFunc(n.Calico.Pools, func(pool CalicoPool) bool { return pool.VXLAN != Never }) {
		ports = append(ports, udp(n.Calico.VXLANPort))
	}
	if n.UsesIPIP() {
		ports = append(ports, Port{Protocol: "4"})
	}
	if n.Calico.BGP {
		ports = append(ports, Port{strconv.Itoa(n.Calico.Routing.Port), "tcp"})
	}
	if n.Calico.WireGuard {
		ports = append(ports, wireGuard)
	}
	return ports
}

// Exposed is how Services are reached from outside the cluster, beside NodePorts.
type Exposed struct {
	// Ranges hold the addresses of LoadBalancer Services, and external ones.
	Ranges []netip.Prefix
	// SpeakerPort is where MetalLB's speakers hear from each other, or 0.
	SpeakerPort int
}

// ServicesAreLocal reports whether a node has the addresses of Services as its own, so that its firewall takes their traffic for input.
// kube-proxy's other modes redirect it before that.
func (c *Cluster) ServicesAreLocal() bool { return c.KubeProxy.Mode == IPVS }

// Traffic says in words what a firewall has to let through for the pods.
func (c *Cluster) Traffic() string {
	var names []string
	for _, port := range c.Network.Ports() {
		if port.Number == "" {
			names = append(names, port.String())
		} else {
			names = append(names, strings.ToUpper(port.Protocol)+" port "+port.Number)
		}
	}
	names = append(names, "forwarded traffic of the pod range "+c.Network.PodRanges())
	if c.ServicesAreLocal() {
		names = append(names, "all input from that range")
	}
	return strings.Join(names, " and ")
}

// UsesIPIP reports whether pods' packets travel inside IP packets.
func (n Network) UsesIPIP() bool { return len(n.Calico.Pools) > 0 && n.Calico.Pools[0].IPIP != Never }

// PortsOf are those on which a node takes traffic from other hosts.
func (c *Cluster) PortsOf(node *Node) []Port {
	tcp := func(number int) Port { return Port{strconv.Itoa(number), "tcp"} }
	etcd, ports := []Port{tcp(EtcdClientPort), tcp(EtcdPeerPort)}, []Port{tcp(KubeletPort)}
	if node.Dedicated() {
		return etcd
	}
	if node.ControlPlane {
		ports = append(ports, tcp(c.API.Port))
	}
	if c.RunsEtcd(node.Machine) {
		ports = append(ports, etcd...)
	}
	ports = append(ports, c.Network.Ports()...)
	for _, protocol := range []string{"tcp", "udp"} {
		if c.ServicesAreLocal() {
			ports = append(ports, Port{c.Network.NodePorts, protocol})
		}
		if c.Exposed.SpeakerPort != 0 {
			ports = append(ports, Port{strconv.Itoa(c.Exposed.SpeakerPort), protocol})
		}
	}
	return ports
}
