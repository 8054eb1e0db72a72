package adopt

import (
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// amendKubeProxy leaves an adopted cluster's kube-proxy its kubeconfig, which kubeadm's own upgrade would point at one control plane.
func amendKubeProxy(s converge.Scope) step.Plan {
	const name = facts.KubeProxyPart
	if s.Site.API == nil || s.Site.API.Adopted.DaemonSet(name) == nil {
		return nil
	}
	set := s.Site.API.Adopted.DaemonSet(name)
	return converge.Amendment{
		Name: name, Title: "update kube-proxy", Restarts: "kube-proxy, one node at a time", Provides: []step.Condition{step.KubeProxySet},
		Kind: "DaemonSet", Workload: set.ObjectMeta, Pod: set.Spec.Template, Image: s.Cluster.KubeImage(name), Config: s.Site.API.Adopted.ConfigMaps[name],
		Amend: func(data map[string]string) error {
			data["config.conf"] = amendedProxyConfig(s, data["config.conf"])
			return nil
		},
	}.Plan(s)
}

func amendedProxyConfig(s converge.Scope, written string) string {
	amended := configfile.AmendYAML(written, configfile.Explicit(s.Cluster.KubeProxy.Settings))
	return configfile.YAMLWithout(amended, s.Cluster.Removed[facts.KubeProxyPart])
}
