package facts

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file holds what is seen of an adopted cluster: one that kubespray or plain kubeadm built.

// Builder is the tool that built an adopted cluster, and empty for kubejet.
type Builder string

// A cluster is kubespray's if its kubelets have kubespray's files.
const (
	Kubespray Builder = "kubespray"
	Kubeadm   Builder = "kubeadm"
)

// Adopted reports whether another tool built the cluster.
func (s *Site) Adopted() bool { return s.Builder != "" }

// AdoptedObjects are the objects in the API that say how an adopted cluster is set up.
type AdoptedObjects struct {
	// ConfigMaps are those of kube-system that kubejet knows, by name.
	ConfigMaps map[string]*corev1.ConfigMap
	// DaemonSets are the cluster's own that run on some node.
	DaemonSets []appsv1.DaemonSet
	// Deployments are those of kube-system.
	Deployments []appsv1.Deployment
	// Calico has the objects of some of Calico's kinds. It is empty where etcd is Calico's datastore.
	Calico []unstructured.Unstructured
	// CoreDNS is nil, and DNSService invalid, in a cluster without one.
	CoreDNS    *appsv1.Deployment
	DNSService netip.Addr
	// OpenClusterInfo is set if anonymous clients may read the ConfigMap cluster-info.
	OpenClusterInfo bool
	// CalicoPool is the first pool of IPv4, or nil.
	CalicoPool *CalicoPool
	// Dead holds the servers in kubeadm's config and in cluster-info that are no control plane and do not answer, by host.
	Dead map[string]bool
}

// CalicoPool is the spec of an IPPool.
type CalicoPool struct {
	CIDR      string `json:"cidr"`
	BlockSize int    `json:"blockSize"`
	IPIP      string `json:"ipipMode"`
	VXLAN     string `json:"vxlanMode"`
}

// Data is one key of a ConfigMap, or "".
func (o *AdoptedObjects) Data(configMap, key string) string {
	if found := o.ConfigMaps[configMap]; found != nil {
		return found.Data[key]
	}
	return ""
}

// DaemonSet is nil if none of that name runs.
func (o *AdoptedObjects) DaemonSet(name string) *appsv1.DaemonSet {
	if i := slices.IndexFunc(o.DaemonSets, func(set appsv1.DaemonSet) bool { return set.Name == name }); i >= 0 {
		return &o.DaemonSets[i]
	}
	return nil
}

// Deployment is nil if there is none of that name.
func (o *AdoptedObjects) Deployment(name string) *appsv1.Deployment {
	if i := slices.IndexFunc(o.Deployments, func(each appsv1.Deployment) bool { return each.Name == name }); i >= 0 {
		return &o.Deployments[i]
	}
	return nil
}

// SharedConfig is kubeadm's ClusterConfiguration.
func (o *AdoptedObjects) SharedConfig() string {
	return o.Data("kubeadm-config", "ClusterConfiguration")
}

// Submatch is the first group of a pattern's first match, or "".
func Submatch(pattern, text string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// Kubesprayed reports whether the host's kubelet has kubespray's layout, even with one of its files gone.
func (h *Host) Kubesprayed() bool {
	return h.Text(spec.KubesprayKubeletEnv)+h.Text(spec.KubesprayKubeletConfig) != ""
}

// KubeletFiles are the paths of the flags and the config that the host's kubelet reads.
func (h *Host) KubeletFiles() (flags, config string) {
	if h.Kubesprayed() {
		return spec.KubesprayKubeletEnv, spec.KubesprayKubeletConfig
	}
	return spec.KubeletFlags, spec.KubeletConfig
}

// Is reports whether the installed program is the given release. A program that another tool installed is compared by version, and matches if
// its version is unknown.
func (p Program) Is(file spec.Artifact) bool {
	if p.Dir != "" {
		return p.Version == "" || p.Version == file.Version
	}
	return p.Checksum == file.Checksum
}

// RuntimeVersions returns the versions of containerd, runc, crictl and the CNI plugins that another tool installed on the host, keyed by
// variable.
func (h *Host) RuntimeVersions() map[string]string {
	versions := map[string]string{}
	for name, variable := range map[string]string{"containerd": "containerd_version", "runc": "runc_version", "crictl": "crictl_version", "cni-plugins": "cni_version"} {
		if found := h.Programs[name]; found.Dir != "" && found.Version != "" {
			versions[variable] = found.Version
		}
	}
	return versions
}

// These entries of a record's Settings are no variables.
// They say that kubejet cannot upgrade the pod network, that the API server has --anonymous-auth=false, where the nodes dial the API, and the address of the DNS Service.
const (
	FixedNetworkSetting = "_kubejet_fixed_network"
	NoAnonymousSetting  = "_kubejet_no_anonymous"
	EndpointSetting     = "_kubejet_endpoint"
	DNSSetting          = "_kubejet_dns_service"
)

// ParseEndpoint reads a host and its port, and spells loopback in one way.
func ParseEndpoint(server string) (endpoint spec.Endpoint, valid bool) {
	parsed, err := url.Parse("https://" + server)
	if err != nil || server == "" {
		return endpoint, false
	}
	endpoint.Port, _ = strconv.Atoi(cmp.Or(parsed.Port(), "443")) // it has just been parsed
	if endpoint.Host = parsed.Hostname(); endpoint.Host == "localhost" || endpoint.Host == "::1" {
		endpoint.Host = "127.0.0.1"
	}
	return endpoint, true
}

// TyphaRole is the image role of Calico's Typha.
const TyphaRole = "calico_typha"

// AgentRole is the prefix of the roles of pod network images that have no inventory variables.
const AgentRole = "agent_"

// IsAgent reports whether the role is that of an image which the pod network runs on every node.
func IsAgent(role string) bool {
	return strings.HasPrefix(role, AgentRole) || slices.Contains([]string{"calico_node", "calico_cni", "cilium", "flannel", "flannel_init"}, role)
}
