package spec

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// These values of kube_network_plugin have a meaning outside the network's own package. With OwnCNI and NoNetwork, kubejet installs no network.
const (
	Bridge    = "bridge"
	Flannel   = "flannel"
	Calico    = "calico"
	Cilium    = "cilium"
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
	// Indexed takes its place for a chart whose checksum only its repository's index has. It is fetched and bundled as an add-on's chart is.
	Indexed *Addon
	// Agents are the plugin's images that run on every node, and Controllers those that run on any.
	Agents, Controllers []Image
	// Options are the plugin's settings. Only its own package knows their type.
	Options any
	NetworkTraits
	// DNSAddress is that of the DNS Service, where it is not kubeadm's.
	DNSAddress netip.Addr
}

// NetworkTraits are what the other components have to know of a pod network. The zero value suits one that kubejet knows nothing about.
type NetworkTraits struct {
	// App is the value of the label k8s-app or app on the agent's pods, and AgentFile a file that the agent writes on its node once it has started.
	App, AgentFile string
	// RangeFile and RangeLink, if set, are where a host keeps its node's pod range: a file that new pods get their addresses by, and a link.
	RangeFile, RangeLink string
	// Requests are the resource requests of the agent's pod on every node.
	Requests corev1.ResourceList
	// Ports are those by which the network talks between nodes, and Modules the kernel modules that it needs.
	Ports   []Port
	Modules []string
	// Advertised are the addresses of Services that it announces to routers.
	Advertised []string
	// Fixed has, by variable, the settings that a running cluster cannot change.
	Fixed map[string]string
	// ClusterWide names further variables that must be the same on every node.
	ClusterWide []string
	// Amendable names the variables that kubejet can apply to this network where another tool installed it.
	Amendable []string
	// MovesInPlace is set if kubejet can upgrade another tool's installation of the network to this version.
	MovesInPlace bool
	// SingleSteps names the network's version variable if the version may only go up by one minor at a time. It is "" otherwise.
	SingleSteps string
	// ReplacesProxy is set if it serves Services itself, in the place of kube-proxy.
	ReplacesProxy bool
	// NoPolicies is set if it enforces no NetworkPolicy.
	NoPolicies bool
	// OwnBlocks is set if the addresses of a node's pods are not limited to the Node's range.
	OwnBlocks bool
	// HostRoutes is set if kubejet gives every host a plain route to each other node's pods. All nodes then have to be on one segment.
	HostRoutes bool
	// SitesOwn is set if it comes from the site's own files, so that kubejet cannot tell what it tolerates or serves.
	SitesOwn bool
}

// NetworkTraces are what a pod network leaves on a host. Each text is a list with blanks between, as the clean-up script takes it.
type NetworkTraces struct {
	// Links are shell patterns for the names of its links, and Chains the beginnings of the names of its firewall chains.
	Links, Chains string
	Files, Dirs   string
	// Tunnels gives, for each link that carries pods' packets between nodes, how many bytes it adds to each.
	Tunnels map[string]int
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
