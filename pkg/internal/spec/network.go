package spec

import (
	"net/netip"
	"slices"
	"strings"
)

// The network plugins that kubejet installs or leaves room for.
const (
	Bridge    = "bridge"
	Flannel   = "flannel"
	Calico    = "calico"
	Cilium    = "cilium"
	CustomCNI = "custom_cni"
	OwnCNI    = "cni"
	NoNetwork = "none"
)

// Network is the pod and Service network.
type Network struct {
	Plugin     string
	Pods       netip.Prefix
	Services   netip.Prefix
	NodePrefix int
	// The second family of a dual-stack cluster. Nodes talk to each other and to the API over IPv4.
	Pods6       netip.Prefix
	Services6   netip.Prefix
	NodePrefix6 int
	NodePorts   string
	// Manifest is the plugin's release manifest or chart, if it has one.
	Manifest Artifact
	// Agents are the plugin's images that run on every node, and Controllers those that run on any.
	Agents, Controllers []Image
	Flannel             FlannelOptions
	Calico              CalicoOptions
	Cilium              CiliumOptions
	Custom              CustomOptions
	// DNSAddress is that of the DNS Service, where it is not kubeadm's.
	DNSAddress netip.Addr
}

// Managed reports whether kubejet installs the network, as opposed to the user.
func (n Network) Managed() bool { return n.Plugin != OwnCNI && n.Plugin != NoNetwork }

// Downloads is the Manifest, or nothing.
func (n Network) Downloads() []Artifact {
	if n.Manifest.Checksum == "" {
		return nil
	}
	return []Artifact{n.Manifest}
}

// Images are all of the plugin's.
func (n Network) Images() []Image { return slices.Concat(n.Agents, n.Controllers) }

// Image is the plugin's image with that role.
func (n Network) Image(role string) Image {
	images := append(n.Images(), Image{Role: role})
	return images[slices.IndexFunc(images, func(image Image) bool { return image.Role == role })]
}

// DualStack reports whether pods and Services have IPv6 addresses too.
func (n Network) DualStack() bool { return n.Pods6.IsValid() }

// PodRanges is the pod range of each family, as Kubernetes' flags take them.
func (n Network) PodRanges() string { return families(n.Pods, n.Pods6) }

// PodPrefixes are the pod range of each family.
func (n Network) PodPrefixes() []netip.Prefix {
	if n.DualStack() {
		return []netip.Prefix{n.Pods, n.Pods6}
	}
	return []netip.Prefix{n.Pods}
}

// ServiceRanges is the Service range of each family, as Kubernetes' flags take them.
func (n Network) ServiceRanges() string { return families(n.Services, n.Services6) }

// Ranges are all ranges of pods and Services.
func (n Network) Ranges() []string { return strings.Split(n.PodRanges()+","+n.ServiceRanges(), ",") }

func families[T interface {
	IsValid() bool
	String() string
}](four, six T) string {
	if !six.IsValid() {
		return four.String()
	}
	return four.String() + "," + six.String()
}

// APIService is the address of the "kubernetes" Service.
func (n Network) APIService() netip.Addr { return n.Services.Addr().Next() }

// DNSService is the address of the DNS Service. kubeadm gives it the tenth of the range.
func (n Network) DNSService() netip.Addr {
	if n.DNSAddress.IsValid() {
		return n.DNSAddress
	}
	address := n.Services.Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}

// App is the label of the pods of the network's agent, or "".
func (n Network) App() string {
	return map[string]string{Calico: "calico-node", Cilium: Cilium, Flannel: Flannel}[n.Plugin]
}
