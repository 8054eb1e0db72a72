package cilium

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file puts the explicit settings into a Cilium that another tool installed.

// configKeys gives the key of the ConfigMap cilium-config for each variable that needs no more than that.
var configKeys = map[string]string{
	"cilium_agent_health_port": "agent-health-port", "cilium_auto_direct_node_routes": "auto-direct-node-routes",
	"cilium_bpf_map_dynamic_size_ratio": "bpf-map-dynamic-size-ratio", "cilium_cluster_id": "cluster-id", "cilium_cluster_name": "cluster-name",
	"cilium_cni_exclusive": "cni-exclusive", "cilium_cni_log_file": "cni-log-file", "cilium_debug": "debug",
	"cilium_dns_proxy_enable_transparent_mode": "dnsproxy-enable-transparent-mode", "cilium_enable_bandwidth_manager": "enable-bandwidth-manager",
	"cilium_enable_bandwidth_manager_bbr": "enable-bbr", "cilium_enable_bpf_masquerade": "enable-bpf-masquerade", "cilium_enable_host_firewall": "enable-host-firewall",
	"cilium_enable_host_legacy_routing": "enable-host-legacy-routing", "cilium_enable_ipv4_masquerade": "enable-ipv4-masquerade",
	"cilium_enable_ipv6_masquerade": "enable-ipv6-masquerade", "cilium_loadbalancer_mode": "bpf-lb-mode", "cilium_monitor_aggregation": "monitor-aggregation",
	"cilium_mtu": "mtu", "cilium_native_routing_cidr": "ipv4-native-routing-cidr", "cilium_native_routing_cidr_ipv6": "ipv6-native-routing-cidr",
	"cilium_policy_audit_mode": "policy-audit-mode", "cilium_preallocate_bpf_maps": "preallocate-bpf-maps",
}

// whenAbsent are the values that the agent has for a key that is left out, where that is not false or 0.
var whenAbsent = map[string]string{"enable-ipv4-masquerade": "true", "enable-ipv6-masquerade": "true", "bpf-lb-mode": "snat", "cluster-name": "default", "agent-health-port": "9879"}

// explicit is what the inventory sets of a running Cilium.
type explicit struct {
	config                  map[string]string
	agent                   spec.Placement
	agentArgs, operatorArgs []string
	operators               int
}

func readExplicit(r *vars.Reader) explicit {
	e := explicit{
		config: map[string]string{}, agent: r.Placement("", "", "cilium_cpu_requests", "cilium_memory_requests", "cilium_cpu_limit", "cilium_memory_limit"),
		agentArgs: r.List("cilium_agent_extra_args"), operatorArgs: r.List("cilium_operator_extra_args"), operators: r.Number(r.IfDefined("cilium_operator_replicas"), 0, 1<<16),
	}
	values := r.ExplicitFlags("cilium")
	for variable, key := range configKeys {
		if value, set := values[vars.Passed()["cilium"][variable]]; set {
			e.config[key] = value
		}
	}
	if r.Defined("cilium_enable_prometheus") {
		e.config["prometheus-serve-addr"] = map[bool]string{true: ":" + cmp.Or(r.Text("cilium_agent_scrape_port"), "9962")}[r.Flag("cilium_enable_prometheus")]
	}
	maps.Copy(e.config, r.Table("cilium_config_extra_vars"))
	return e
}

func amend(s converge.Scope) step.Plan {
	objects, e := s.Site.API.Adopted, s.Cluster.Network.Options.(options).explicit
	set := objects.DaemonSet(spec.Cilium)
	if set == nil || !s.Cluster.Run.AllSettings {
		return nil
	}
	agent := converge.AmendDaemonSet(spec.Cilium, set)
	agent.Provides, agent.Config = []step.Condition{step.NetworkApplied}, objects.ConfigMaps["cilium-config"]
	agent.Edit = func(pod *corev1.PodSpec) {
		configfile.Place(pod, e.agent)
		container := &pod.Containers[0]
		container.Args = append(container.Args, lists.Except(e.agentArgs, container.Args)...)
		if port, err := strconv.Atoi(e.config["agent-health-port"]); err == nil {
			configfile.SetProbePorts(container, port)
		}
	}
	agent.Amend = func(data map[string]string) error {
		for key, value := range e.config {
			has := cmp.Or(data[key], whenAbsent[key])
			if !configfile.Same(has, value) && (has != "" || value != "false" && value != "0") {
				data[key] = value
			}
		}
		return nil
	}
	plan := agent.Plan(s)
	if deployment := objects.Deployment("cilium-operator"); deployment != nil {
		operator := converge.AmendDeployment(deployment.Name, deployment)
		operator.Edit = func(pod *corev1.PodSpec) {
			pod.Containers[0].Args = append(pod.Containers[0].Args, lists.Except(e.operatorArgs, pod.Containers[0].Args)...)
		}
		plan = slices.Concat(plan, operator.Plan(s), converge.PlanReplicas(deployment, e.operators))
	}
	return plan
}
