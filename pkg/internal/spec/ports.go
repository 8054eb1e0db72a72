package spec

import (
	"net/netip"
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

// TCP returns the TCP port with that number.
func TCP(number int) Port { return Port{strconv.Itoa(number), "tcp"} }

// UDP returns the UDP port with that number.
func UDP(number int) Port { return Port{strconv.Itoa(number), "udp"} }

// WireGuardPorts are WireGuard's usual ones, for IPv4 and IPv6.
var WireGuardPorts = Port{"51820-51821", "udp"}

func (p Port) String() string {
	if p.Number == "" {
		return "the IP protocol " + p.Protocol
	}
	return p.Number + "/" + p.Protocol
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
	for _, port := range c.Network.Ports {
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

// PortsOf are those on which a node takes traffic from other hosts.
func (c *Cluster) PortsOf(node *Node) []Port {
	etcd, ports := []Port{TCP(EtcdClientPort), TCP(EtcdPeerPort)}, []Port{TCP(KubeletPort)}
	if node.Dedicated() {
		return etcd
	}
	if node.ControlPlane {
		ports = append(ports, TCP(c.API.Port))
	}
	if c.RunsEtcd(node.Machine) {
		ports = append(ports, etcd...)
	}
	ports = append(ports, c.Network.Ports...)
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
