package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/component/dns"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file puts the explicit settings into the CoreDNS, the DNS cache and the autoscaler that another tool installed.

func planDNS(s converge.Scope) step.Plan {
	if s.Site.API == nil {
		return nil
	}
	return slices.Concat(amendCoreDNS(s), amendCache(s), amendAutoscaler(s))
}

// isOurs reports whether kubejet installed the group of objects, as it does one that the inventory turns on later.
func isOurs(s converge.Scope, part string) bool { return len(s.Site.API.Parts[part].Objects) > 0 }

func amendCoreDNS(s converge.Scope) step.Plan {
	objects, settings := s.Site.API.Adopted, s.Cluster.DNS
	if objects.CoreDNS == nil {
		return nil
	}
	amendment := converge.AmendDeployment(facts.CoreDNSPart, objects.CoreDNS)
	amendment.Title, amendment.Restarts, amendment.Image = "update CoreDNS", "CoreDNS, one pod at a time", s.Cluster.Images.CoreDNS
	amendment.Requires, amendment.Provides = []step.Condition{step.KubeProxySet}, []step.Condition{step.DNSApplied, step.CoreDNSApplied}
	if !s.Cluster.Run.AllSettings || !settings.Managed {
		return amendment.Plan(s)
	}
	amendment.Edit = func(pod *corev1.PodSpec) { configfile.Place(pod, settings.CoreDNS.Placement) }
	amendment.Config = objects.ConfigMaps["coredns"]
	amendment.Amend = editCorefile(s.Cluster, amendment.Config, corefile.editCoreDNS)
	plan := amendment.Plan(s)
	if s.Cluster.Applies("coredns_replicas") {
		plan = append(plan, converge.PlanReplicas(objects.CoreDNS, settings.CoreDNS.Replicas, dns.AutoscalerGone)...)
	}
	return plan
}

func amendCache(s converge.Scope) step.Plan {
	objects, settings := s.Site.API.Adopted, s.Cluster.DNS.Cache
	set, runs := lists.Find(objects.DaemonSets, func(set appsv1.DaemonSet) bool { return set.Name == dnsCache || set.Name == "node-local-dns" })
	switch {
	// A cache that is turned off stays, since the hosts and the pods that started with it still ask it.
	case settings == nil:
		return nil
	case isOurs(s, dnsCache) && s.Cluster.Run.AllSettings || !runs && s.Cluster.Applies("enable_nodelocaldns"):
		return dns.PlanCache(s)
	case !runs || isOurs(s, dnsCache):
		return nil
	}
	amendment := converge.AmendDaemonSet(dnsCache, &set)
	amendment.Title, amendment.Restarts, amendment.Image = "update the DNS cache", "the DNS cache", settings.Image
	amendment.Provides = []step.Condition{step.DNSCacheApplied, step.DNSApplied}
	if !s.Cluster.Run.AllSettings {
		return amendment.Plan(s)
	}
	amendment.Config = objects.ConfigMaps[set.Name]
	amendment.Amend = editCorefile(s.Cluster, amendment.Config, corefile.editCache)
	amendment.Edit = func(pod *corev1.PodSpec) {
		configfile.Place(pod, settings.Placement)
		container := &pod.Containers[0]
		if s.Cluster.Applies("nodelocaldns_health_port") {
			configfile.SetProbePorts(container, settings.HealthPort)
		}
		for i, port := range container.Ports {
			if port.Name == "metrics" && s.Cluster.Applies("nodelocaldns_prometheus_port") && int(port.ContainerPort) != settings.MetricsPort {
				container.Ports[i].ContainerPort, container.Ports[i].HostPort = int32(settings.MetricsPort), 0
			}
		}
		hasAddress := slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool { return variable.Name == hostAddressVariable })
		if settings.MetricsOnNodeAddress && !hasAddress {
			container.Env = append(container.Env, corev1.EnvVar{Name: hostAddressVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.hostIP"}}})
		}
	}
	return amendment.Plan(s)
}

// hostAddressVariable is the one through which kubespray's cache knows its node's address.
const hostAddressVariable = "MY_HOST_IP"

// scalingRule gives the fields of the autoscaler's rule "linear" by their variables.
func scalingRule(settings *spec.DNSAutoscaler) map[string]json.RawMessage {
	return map[string]json.RawMessage{
		"dns_min_replicas": vars.Nested("min", settings.Least), "dns_prevent_single_point_failure": vars.Nested("preventSinglePointFailure", settings.AtLeastTwo),
		"dns_nodes_per_replica": vars.Nested("nodesPerReplica", settings.NodesPerReplica), "dns_cores_per_replica": vars.Nested("coresPerReplica", settings.CoresPerReplica),
	}
}

func amendAutoscaler(s converge.Scope) step.Plan {
	objects, settings := s.Site.API.Adopted, s.Cluster.DNS.Autoscaler
	deployment := objects.Deployment(autoscalerName)
	switch {
	case !s.Cluster.Run.AllSettings || !s.Cluster.DNS.Managed:
		return nil
	case isOurs(s, autoscalerName) || deployment == nil:
		return dns.PlanAutoscaler(s)
	case settings == nil:
		return step.Plan{{
			Name: autoscalerName, Title: "take the DNS autoscaler out", Requires: []step.Condition{step.APIUp}, Provides: []step.Condition{dns.AutoscalerGone},
			Changes: []step.Change{{Action: step.Delete, What: "Deployment kube-system/" + autoscalerName}},
			Run: func(ctx context.Context, job *step.Job) error {
				return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
					return client.Delete(ctx, kube.Reference("apps/v1", "Deployment", metav1.NamespaceSystem, autoscalerName))
				})
			},
		}}
	}
	amendment := converge.AmendDeployment(autoscalerName, deployment)
	amendment.Image, amendment.Config = settings.Image, objects.ConfigMaps[autoscalerName]
	amendment.Edit = func(pod *corev1.PodSpec) { configfile.Place(pod, settings.Placement) }
	// The autoscaler makes this ConfigMap from its flag --default-params, and from then on reads only the ConfigMap.
	amendment.Amend = func(data map[string]string) error {
		for variable, field := range scalingRule(settings) {
			if patch := configfile.Unmet([]byte(data["linear"]), field); patch != nil && s.Cluster.Applies(variable) {
				if !json.Valid([]byte(data["linear"])) {
					return errors.New("its ConfigMap has no entry named linear, which " + variable + " would change")
				}
				data["linear"] = string(render.Overlay([]byte(data["linear"]), patch))
			}
		}
		return nil
	}
	return amendment.Plan(s)
}
