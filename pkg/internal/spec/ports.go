package spec

import (
	"strconv"
	"strings"
)

// The ports that are the same in every cluster.
const (
	KubeletPort    = 10250
	EtcdClientPort = 2379
	EtcdPeerPort   = 2380
)

// Port is a port, or a range of them.
type Port struct{ Number, Protocol string }

func (p Port) String() string { return p.Number + "/" + p.Protocol }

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
	switch flannel := c.Network.Flannel; {
	case c.Network.Plugin != Flannel:
	case flannel.Backend == "vxlan":
		ports = append(ports, Port{strconv.Itoa(flannel.Port), "udp"})
	case flannel.Backend == "wireguard":
		ports = append(ports, Port{"51820-51821", "udp"})
	}
	// The other modes redirect a NodePort before the firewall sees it.
	if c.KubeProxy.Mode == IPVS {
		for protocol := range strings.FieldsSeq("tcp udp") {
			ports = append(ports, Port{c.Network.NodePorts, protocol})
		}
	}
	return ports
}
