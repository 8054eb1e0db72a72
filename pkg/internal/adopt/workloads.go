package adopt

import (
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// amendCoreDNS gives an adopted cluster's CoreDNS the version that the inventory names, and leaves all else as it is.
func amendCoreDNS(s converge.Scope) step.Plan {
	if s.Site.API == nil || s.Site.API.Adopted.CoreDNS == nil {
		return nil
	}
	deployment := s.Site.API.Adopted.CoreDNS
	return converge.Amendment{
		Name: facts.CoreDNSPart, Title: "update CoreDNS", Restarts: "CoreDNS, one pod at a time", Requires: []step.Condition{step.KubeProxySet}, Provides: []step.Condition{step.DNSApplied, step.CoreDNSApplied},
		Kind: "Deployment", Workload: deployment.ObjectMeta, Pod: deployment.Spec.Template, Image: s.Cluster.Images.CoreDNS,
	}.Plan(s)
}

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
		Amend: func(key, text string) string {
			if key != "config.conf" {
				return text
			}
			return configfile.AmendYAML(text, configfile.Explicit(s.Cluster.KubeProxy.Settings))
		},
	}.Plan(s)
}
