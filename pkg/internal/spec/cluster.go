// Package spec holds the wanted state as plain types.
package spec

import (
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// Cluster is what the inventory asks of the cluster as a whole.
type Cluster struct {
	Name    string
	Version Version
	// Versions holds the resolved version variables. The control planes keep a copy, so that a version which
	// the inventory leaves unsaid stays as it is under a kubejet with a newer catalogue.
	Versions     map[string]string
	Network      Network
	DNS          DNS
	API          API
	ControlPlane ControlPlane
	KubeProxy    KubeProxy
	// Kubelet is what kubeadm's shared ConfigMap holds. Each host's own settings are a patch on it.
	Kubelet Kubelet
	Images  Images
	// IgnoredKubeadmChecks are kubeadm's own preflight checks that the inventory waives.
	IgnoredKubeadmChecks []string
	Serial               Serial
	Drain                Drain
}

// The network plugins that kubejet installs or leaves room for.
const (
	Bridge    = "bridge"
	Flannel   = "flannel"
	OwnCNI    = "cni"
	NoNetwork = "none"
)

// Network is the pod and Service network.
type Network struct {
	Plugin     string
	Pods       netip.Prefix
	Services   netip.Prefix
	NodePrefix int
	NodePorts  string
	Manifest   Artifact
	Flannel    FlannelOptions
}

// Managed reports whether kubejet installs the network, as opposed to the user.
func (n Network) Managed() bool { return n.Plugin != OwnCNI && n.Plugin != NoNetwork }

// APIService is the address of the "kubernetes" Service.
func (n Network) APIService() netip.Addr { return n.Services.Addr().Next() }

// DNSService is the address that kubeadm gives the DNS Service: the tenth of the range.
func (n Network) DNSService() netip.Addr {
	address := n.Services.Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}

// FlannelOptions are kubespray's flannel_* variables.
type FlannelOptions struct {
	Backend        string
	VNI            int
	Port           int
	DirectRouting  bool
	Interface      string
	InterfaceRegex string
}

// DNS is the cluster's own name service.
type DNS struct {
	Domain string
	// Upstreams replace the host's resolvers as CoreDNS's forwarders.
	Upstreams []string
	// Forward is off at a site with no name server at all.
	Forward bool
}

// API says how nodes reach the API servers.
type API struct {
	Port int
	// Servers are the control planes as other hosts dial them, sorted.
	Servers []netip.AddrPort
	// ProxyHealthPort is where the workers' proxy answers health checks, or 0.
	ProxyHealthPort int
	ExtraSANs       []string
}

// Endpoint is the API's address on every node: the proxy on a worker, the API server on a control plane.
func (a API) Endpoint() netip.AddrPort { return a.At(netip.AddrFrom4([4]byte{127, 0, 0, 1})) }

// At is the API port of an address.
func (a API) At(address netip.Addr) netip.AddrPort {
	return netip.AddrPortFrom(address, uint16(a.Port))
}

// ControlPlane configures kubeadm's four static pods.
type ControlPlane struct {
	APIServer, ControllerManager, Scheduler Component
	EtcdDataDir                             string
	Patches                                 []Patch
}

// Component is what the inventory adds to one static pod.
type Component struct {
	Args    map[string]string `json:"args,omitempty"`
	Volumes []Volume          `json:"volumes,omitempty"`
}

// Volume is a host path mounted into a static pod.
type Volume struct {
	Name      string `json:"name"`
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly"`
}

// Patch is one entry of kubeadm_patches.
type Patch struct {
	Target string `json:"target"`
	Type   string `json:"type"`
	YAML   string `json:"patch"`
}

// The modes of kube-proxy.
const (
	IPTables = "iptables"
	IPVS     = "ipvs"
	NFTables = "nftables"
)

// KubeProxy configures kube-proxy.
type KubeProxy struct {
	Mode              string
	Scheduler         string
	StrictARP         bool
	MasqueradeAll     bool
	ConntrackPerCore  int
	ConntrackMin      int
	MetricsAddress    string
	NodePortAddresses []string
	FeatureGates      map[string]bool
}

// Images are the container images that the cluster needs.
type Images struct {
	// KubeRepo holds the images that kubeadm names itself.
	KubeRepo                                         string
	Pause, CoreDNS, Etcd, Nginx, Flannel, FlannelCNI Image
}

// Image is a reference in kubespray's two parts.
type Image struct{ Repo, Tag string }

func (i Image) String() string { return i.Repo + ":" + i.Tag }

// Split parts the repository into what kubeadm calls imageRepository and the last path element.
func (i Image) Split() (parent, name string) {
	cut := strings.LastIndex(i.Repo, "/")
	return i.Repo[:max(cut, 0)], i.Repo[cut+1:]
}

// KubeImage is the image of a Kubernetes component.
func (c *Cluster) KubeImage(component string) Image {
	return Image{c.Images.KubeRepo + "/" + component, c.Version.Tag()}
}

// ImagesOf lists what a node has to hold. CoreDNS is on every node because the network check runs it.
func (c *Cluster) ImagesOf(node *Node) []Image {
	images := []Image{c.Images.Pause, c.KubeImage("kube-proxy"), c.Images.CoreDNS}
	if node.ControlPlane {
		images = append(images, c.Images.Etcd,
			c.KubeImage("kube-apiserver"), c.KubeImage("kube-controller-manager"), c.KubeImage("kube-scheduler"))
	} else {
		images = append(images, c.Images.Nginx)
	}
	if c.Network.Plugin == Flannel {
		images = append(images, c.Images.Flannel, c.Images.FlannelCNI)
	}
	return images
}

// Fixed lists, by variable, the settings that a running cluster cannot change.
func (c *Cluster) Fixed() map[string]string {
	return map[string]string{
		"cluster_name":             c.Name,
		"dns_domain":               c.DNS.Domain,
		"kube_network_plugin":      c.Network.Plugin,
		"kube_pods_subnet":         c.Network.Pods.String(),
		"kube_service_addresses":   c.Network.Services.String(),
		"kube_network_node_prefix": strconv.Itoa(c.Network.NodePrefix),
		"kube_apiserver_port":      strconv.Itoa(c.API.Port),
		"etcd_data_dir":            c.ControlPlane.EtcdDataDir,
		"etcd_image_tag":           c.Images.Etcd.Tag,
	}
}

// Serial is the size of a batch of workers: a count, or a percentage of them.
type Serial struct{ Count, Percent int }

// Of is the batch size among so many workers, and at least one.
func (s Serial) Of(workers int) int { return max(1, s.Count, workers*s.Percent/100) }

// Drain holds kubespray's drain_* variables.
type Drain struct {
	GracePeriod time.Duration
	Timeout     time.Duration
}
