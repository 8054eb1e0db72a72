package flannel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

var amendable = []string{"flannel_vxlan_vni", "flannel_vxlan_port", "flannel_vxlan_direct_routing", "flannel_interface", "flannel_interface_regexp"}

// amend puts the explicit settings into a flannel that another tool installed.
func amend(s converge.Scope) step.Plan {
	objects := s.Site.API.Adopted
	// Kubespray makes one DaemonSet for each architecture. One that has pods goes first, and changes the ConfigMap that all share.
	sets := lists.Filter(objects.DaemonSets, func(set appsv1.DaemonSet) bool { return strings.HasPrefix(set.Name, "kube-flannel") })
	if used := lists.Filter(sets, func(set appsv1.DaemonSet) bool { return set.Status.DesiredNumberScheduled > 0 }); len(used) > 0 {
		sets = used
	} else if len(sets) == 0 {
		return nil
	}
	first := amendmentOf(s, partName, &sets[0])
	if s.Cluster.Run.AllSettings {
		first.Config = objects.ConfigMaps[configMap]
	}
	first.Provides = append(first.Provides, firstUpdated)
	plan := first.Plan(s)
	firstChanges := len(plan) > 0
	for _, set := range sets[1:] {
		other := amendmentOf(s, set.Name, &set)
		other.Requires, other.Shared, other.SharedChanges = append(other.Requires, firstUpdated), first.Config, firstChanges
		plan = append(plan, other.Plan(s)...)
	}
	return append(converge.PlanDefinitions(s, sets[0].Namespace), plan...)
}

var firstUpdated = step.Condition{State: "flannel's first DaemonSet updated"}

func amendmentOf(s converge.Scope, name string, set *appsv1.DaemonSet) converge.Amendment {
	cluster := s.Cluster
	o := cluster.Network.Options.(options)
	amendment := converge.AmendDaemonSet(name, set)
	amendment.Provides = []step.Condition{step.NetworkApplied}
	amendment.Edit = func(pod *corev1.PodSpec) {
		for _, flag := range [][2]string{{"iface", o.link}, {"iface-regex", o.linkExpression}} {
			if flag[1] != "" && cluster.Run.AllSettings {
				configfile.SetFlag(&pod.Containers[0], flag[0], flag[1])
			}
		}
	}
	amendment.Amend = func(data map[string]string) error {
		var has struct{ Backend backend }
		err := json.Unmarshal([]byte(data["net-conf.json"]), &has)
		if err != nil && cluster.Applies("flannel_vxlan_vni", "flannel_vxlan_port", "flannel_vxlan_direct_routing") {
			return fmt.Errorf("its net-conf.json: %w", err)
		}
		if has.Backend.Type != "vxlan" {
			return nil
		}
		changes := map[string]any{}
		// flannel's own defaults are 1 and 8472.
		if cluster.Applies("flannel_vxlan_vni") && o.backend.VNI != cmp.Or(has.Backend.VNI, 1) {
			changes["VNI"] = o.backend.VNI
		}
		if cluster.Applies("flannel_vxlan_port") && o.backend.Port != cmp.Or(has.Backend.Port, 8472) {
			changes["Port"] = o.backend.Port
		}
		if cluster.Applies("flannel_vxlan_direct_routing") && o.backend.DirectRouting != has.Backend.DirectRouting {
			changes["DirectRouting"] = o.backend.DirectRouting
		}
		if len(changes) > 0 {
			data["net-conf.json"] = string(render.Overlay([]byte(data["net-conf.json"]), vars.Nested("Backend", changes)))
		}
		return nil
	}
	roles := map[string]string{"flannel": "flannel", "flannel-cni-plugin": "flannel_init"}
	return amendment.WithNetworkImages(s, roles)
}
