// Package spec holds the wanted state as plain types.
package spec

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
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
	Etcd         EtcdCluster
	KubeProxy    KubeProxy
	// Kubelet is what kubeadm's shared ConfigMap holds. Each host's own settings are a patch on it.
	Kubelet Kubelet
	Images  Images
	// IgnoredKubeadmChecks are kubeadm's own preflight checks that the inventory waives.
	IgnoredKubeadmChecks []string
	Serial               Serial
	Drain                Drain
}

// The modes of kube-proxy.
const (
	IPTables = "iptables"
	IPVS     = "ipvs"
	NFTables = "nftables"
)

// KubeProxy configures kube-proxy.
type KubeProxy struct {
	// Removed is for a network of the user's own that serves Services itself.
	Removed           bool
	Mode              string
	Scheduler         string
	StrictARP         bool
	MasqueradeAll     bool
	ConntrackPerCore  int
	ConntrackMin      int
	MetricsAddress    string
	NodePortAddresses []string
	FeatureGates      map[string]bool
	// ExtraConfig is a JSON object that is laid over the KubeProxyConfiguration.
	ExtraConfig json.RawMessage
}

// Images are the container images that the cluster needs.
type Images struct {
	// KubeRepo holds the images that kubeadm names itself.
	KubeRepo                                  string
	Pause, CoreDNS, Etcd, Flannel, FlannelCNI Image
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
	images := []Image{c.Images.Pause, c.Images.CoreDNS}
	if !c.KubeProxy.Removed {
		images = append(images, c.KubeImage("kube-proxy"))
	}
	if node.ControlPlane {
		images = append(images, c.KubeImage(APIServer), c.KubeImage(ControllerManager), c.KubeImage(Scheduler))
	}
	if node.ControlPlane && !c.Etcd.OnHost {
		images = append(images, c.Images.Etcd)
	}
	if node.ControlPlane && c.API.VIP != nil {
		images = append(images, c.API.VIP.Image)
	}
	if !node.ControlPlane && c.API.Proxy != nil {
		images = append(images, c.API.Proxy.Image)
	}
	if c.DNS.Cache != nil {
		images = append(images, c.DNS.Cache.Image)
	}
	if c.Network.Plugin == Flannel {
		images = append(images, c.Images.Flannel, c.Images.FlannelCNI)
	}
	return images
}

// SourcesOf are the hosts from which a node gets its files and images, some more than once.
func (c *Cluster) SourcesOf(node *Node) (hosts []string) {
	files := node.Programs
	locations := []string{files.Containerd.URL, files.Runc.URL, files.Crictl.URL, files.CNI.URL, files.Kubelet.URL, files.Kubeadm.URL, files.Etcd.URL}
	for _, image := range c.ImagesOf(node) {
		locations = append(locations, image.Repo)
	}
	for _, registry := range node.Runtime.Registries {
		for _, mirror := range registry.Mirrors {
			locations = append(locations, mirror.Host)
		}
	}
	for _, location := range locations {
		hosts = append(hosts, HostIn(location))
	}
	return hosts
}

// HostIn is the host of a URL, which may lack its scheme.
func HostIn(location string) string {
	if !strings.Contains(location, "://") {
		location = "//" + location
	}
	parsed, err := url.Parse(location)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

// Fixed lists, by variable, the settings that a running cluster cannot change.
func (c *Cluster) Fixed() map[string]string {
	fixed := map[string]string{
		"ipv6_stack":                           strconv.FormatBool(c.Network.DualStack()),
		"loadbalancer_apiserver":               "not in use by the nodes",
		"kube_asymmetric_encryption_algorithm": cmp.Or(c.ControlPlane.KeyType, "RSA-2048"),
		"cluster_name":                         c.Name,
		"dns_domain":                           c.DNS.Domain,
		"kube_network_plugin":                  c.Network.Plugin,
		"kube_pods_subnet":                     c.Network.Pods.String(),
		"kube_service_addresses":               c.Network.Services.String(),
		"kube_network_node_prefix":             strconv.Itoa(c.Network.NodePrefix),
		"kube_apiserver_port":                  strconv.Itoa(c.API.Port),
		"etcd_data_dir":                        c.ControlPlane.EtcdDataDir,
		"etcd_deployment_type":                 c.Etcd.Kind(),
	}
	if c.API.Proxy == nil {
		fixed["loadbalancer_apiserver"] = c.API.Endpoint().String()
	}
	if c.Network.DualStack() {
		fixed["kube_pods_subnet_ipv6"], fixed["kube_service_addresses_ipv6"] = c.Network.Pods6.String(), c.Network.Services6.String()
		fixed["kube_network_node_prefix_ipv6"] = strconv.Itoa(c.Network.NodePrefix6)
	}
	return fixed
}

// Serial is the size of a batch of workers: a count, or a percentage of them.
type Serial struct{ Count, Percent int }

// Of is the batch size among so many workers, and at least one.
func (s Serial) Of(workers int) int { return max(1, s.Count, workers*s.Percent/100) }
