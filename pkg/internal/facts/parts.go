package facts

import (
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// The names of the records of objects that more than one package reads.
const (
	KubeadmConfigPart = "kubeadm-config"
	BootstrapPart     = "bootstrap"
	KubeProxyPart     = "kube-proxy"
	CoreDNSPart       = "coredns"
	DNSCachePart      = "nodelocaldns"
)

// Has reports whether a group of objects has been applied.
func (a *API) Has(part string) bool {
	_, applied := a.Parts[part]
	return applied
}

// firstInput decodes the first of a record's inputs. It is the zero value where there is no record.
func firstInput[T any](part AppliedPart) T {
	var inputs [1]T
	_ = yaml.Unmarshal([]byte(part.Inputs), &inputs) // a damaged record counts as none, and the plan writes it anew
	return inputs[0]
}

// SharedConfig is what kubejet reads of kubeadm's ClusterConfiguration.
type SharedConfig struct {
	KubernetesVersion    string `json:"kubernetesVersion"`
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint"`
	Etcd                 struct {
		External struct {
			Endpoints []string `json:"endpoints"`
			CertFile  string   `json:"certFile"`
			KeyFile   string   `json:"keyFile"`
		} `json:"external"`
	} `json:"etcd"`
}

// SharedConfig is the one that kubeadm has stored in the cluster.
func (a *API) SharedConfig() SharedConfig {
	return firstInput[SharedConfig](a.Parts[KubeadmConfigPart])
}

// OldestNode is the version of the oldest kubelet or kube-proxy. It needs the API.
func (s *Site) OldestNode() spec.Version {
	proxy := spec.SplitImage(firstInput[string](s.API.Parts[KubeProxyPart]))
	written := []string{proxy.Tag}
	for _, node := range s.API.Nodes {
		written = append(written, node.Version)
	}
	oldest := s.Version
	for _, text := range written {
		if version, err := spec.ParseVersion(text); err == nil && version.Compare(oldest) < 0 {
			oldest = version
		}
	}
	return oldest
}
