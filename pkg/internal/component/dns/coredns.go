// Package dns installs the cluster's name service: CoreDNS, its autoscaler, and the cache on each node.
package dns

import (
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const coreDNSName = "coredns"

// Plan returns the steps for CoreDNS, its autoscaler and the node cache. CoreDNS and the cache stay when they are turned off, since running pods
// still query them.
func Plan(s converge.Scope) (plan step.Plan) {
	settings := s.Cluster.DNS
	if settings.Managed {
		plan = coreDNS(s).Plan(s)
	}
	plan = slices.Concat(plan, PlanCache(s), PlanAutoscaler(s))
	return append(plan, planRetired(s)...)
}

// PlanCache is the step for the cache on each node, if that is on.
func PlanCache(s converge.Scope) step.Plan {
	if s.Cluster.DNS.Cache == nil {
		return nil
	}
	return cache(s).Plan(s)
}

// PlanAutoscaler is the step that installs the autoscaler, or takes it out.
func PlanAutoscaler(s converge.Scope) step.Plan {
	if s.Cluster.DNS.Autoscaler != nil {
		return autoscaler(s).Plan(s)
	}
	removal := converge.Removal(s, autoscalerName, "take the DNS autoscaler out")
	for i := range removal {
		removal[i].Provides = []step.Condition{AutoscalerGone}
	}
	return removal
}

// AutoscalerGone is the condition that the autoscaler is removed. CoreDNS's step waits for it, or the autoscaler would undo the inventory's
// number of replicas.
var AutoscalerGone = step.Condition{State: "autoscaler gone"}

// inputs are what a workload is made from.
type inputs struct {
	spec.Placement
	Image    string `json:"image"`
	Replicas int    `json:"replicas,omitempty"`
	Config   string `json:"config"`
}

func coreDNS(s converge.Scope) converge.Objects {
	settings, image := s.Cluster.DNS.CoreDNS, s.Cluster.Images.CoreDNS
	wanted := inputs{settings.Placement, image.String(), settings.Replicas, string(render.Template("coredns.corefile", s.Cluster.DNS))}
	args := []string{coreDNSName, "--service-cidr", s.Cluster.Network.ServiceRanges(), "--service-dns-domain", s.Cluster.DNS.Domain}
	dns := converge.Objects{
		Name: coreDNSName, Title: "set up CoreDNS", Restarts: "CoreDNS, one pod at a time", Images: []spec.Image{image}, Inputs: wanted,
		App:      spec.CoreDNSApp,
		Requires: append(s.Leader().Conditions(step.KubeadmReady), step.KubeProxySet, step.NetworkApplied, AutoscalerGone), Provides: []step.Condition{step.DNSApplied, step.CoreDNSApplied},
		Install: converge.KubeadmAddon(s, "Deployment", args, func(objects []*kube.Object) error {
			return errors.Join(
				kube.Edit(objects, "ConfigMap", coreDNSName, func(config *corev1.ConfigMap) error {
					config.Data["Corefile"] = wanted.Config
					return nil
				}),
				kube.Edit(objects, "Deployment", coreDNSName, func(deployment *appsv1.Deployment) error {
					if deployment.Spec.Replicas = nil; wanted.Replicas > 0 {
						deployment.Spec.Replicas = new(int32(wanted.Replicas))
					}
					wanted.place(&deployment.Spec.Template.Spec)
					container := &deployment.Spec.Template.Spec.Containers[0]
					container.Env = kube.WithQuickPings(container.Env)
					// kubeadm's readiness probe runs only every ten seconds. Probe every second, and keep the 30 seconds until the pod counts as
					// failed.
					container.ReadinessProbe.PeriodSeconds, container.ReadinessProbe.FailureThreshold = 1, 30
					return nil
				}))
		}),
	}
	// Started any earlier, both pods would land on the first node, and hang for 30 s on a Service that has no rules yet.
	for _, t := range s.Targets {
		if t.Fresh() {
			dns.After = append(dns.After, step.ServicesWorking.On(t.Name))
		}
	}
	return dns
}

func (in inputs) place(pod *corev1.PodSpec) {
	listed := func(has corev1.Toleration) bool {
		return slices.ContainsFunc(in.Tolerations, func(wanted corev1.Toleration) bool { return has.MatchToleration(&wanted) })
	}
	pod.NodeSelector, pod.Tolerations = in.NodeSelector, slices.Concat(slices.DeleteFunc(pod.Tolerations, listed), in.Tolerations)
	pod.Containers[0].Image, pod.Containers[0].Resources = in.Image, in.Resources
}
