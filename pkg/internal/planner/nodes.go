package planner

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/addons"
	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/component/encryption"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/component/kubevip"
	"github.com/kubejet/kubejet/pkg/internal/component/nodes"
	"github.com/kubejet/kubejet/pkg/internal/component/timers"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/networks"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file asks each component for its steps.

// Everything is the one comparison of wanted with seen that apply, plan, status and node add share.
// With wholeCluster it covers the cluster's own objects too.
func Everything(s converge.Scope, wholeCluster bool) Work {
	layouts := adopt.For(s.Site)
	etcdChanges := len(s.EtcdTargets()) > 0
	plan := slices.Concat(Nodes(s, s.Targets), kubelet.PlanUnits(s), etcd.PlanJoins(s), encryption.Plan(s, wholeCluster))
	if s.Cluster.Etcd.OnHost && etcdChanges {
		plan = append(plan, kubeadm.PlanEtcdServers(s, layouts.ControlPlane)...)
	}
	if wholeCluster {
		plan = slices.Concat(plan, layouts.KubeadmObjects(s), kubeadm.PlanClusterInfo(s, nil), layouts.KubeProxy(s), layouts.DNS(s), converge.PlanOwnPods(s))
	} else {
		plan = append(plan, layouts.AfterJoins(s)...)
	}
	plan = append(plan, layouts.NetworkFiles(s, etcdChanges)...)
	if s.ControlPlanesChange() {
		plan = append(plan, apiproxy.PlanServers(s, layouts.Proxy, s.JoinedControlPlanes(), false)...)
	}
	plan = slices.Concat(plan, networks.Plan(s, wholeCluster), Etcd(s))
	return Work{Steps: plan, WholeCluster: wholeCluster, EndsRestore: true}
}

// Nodes is the steps that bring these nodes themselves into line.
func Nodes(s converge.Scope, targets []converge.Target) step.Plan {
	layouts, joined := adopt.For(s.Site), s.JoinedControlPlanes()
	ca := kubeadm.Authority(s)
	return converge.EachOf(targets, func(t converge.Target) step.Plan {
		prepare := slices.Concat(
			hostprep.PlanPackages(t), hostprep.Plan(t), hostprep.PlanInotify(t), hostprep.PlanNFTHint(t), hostprep.PlanVolumeFolders(t),
			t.CRI.Plan(t), layouts.LikeReference(s, t))
		joining := kubelet.Joining{CA: ca, Taints: nodes.JoinTaints(t)}
		start := slices.Concat(
			apiproxy.Plan(t, layouts.Proxy, joined), kubelet.Plan(t, layouts.Kubelet, joining),
			kubeadm.Plan(s, t, layouts.ControlPlane), kubeadm.PlanJoin(s, t, ca), kubeadm.PlanHandJoined(t),
			kubevip.Plan(t), nodes.Plan(t), timers.Plan(t), addons.PlanHelm(t))
		if needsImages(t, start) {
			prepare = append(prepare, t.CRI.PlanPulls(t, t.Cluster.ImagesOf(t.Node))...)
		}
		return controlPlanesFirst(s, t, slices.Concat(prepare, t.CRI.PlanTrial(t), start))
	})
}

// controlPlanesFirst has a new cluster's workers leave the mirror to the control planes, for whose start they would have to wait anyway.
func controlPlanesFirst(s converge.Scope, t converge.Target, plan step.Plan) step.Plan {
	if !s.Site.Founding || t.ControlPlane || !t.Fresh() || s.Cluster.Delivery != spec.Pulled {
		return plan
	}
	served := lists.Map(lists.Filter(s.ControlPlanes(), converge.Target.Fresh), func(plane converge.Target) step.Condition { return step.ImagesPulled.On(plane.Name) })
	for i, each := range plan {
		if each.Fetches() && !each.Achieves(step.BaseToolsPresent) {
			plan[i].After = slices.Concat(each.After, served)
		}
	}
	return plan
}

// needsImages reports whether to plan the node's image pulls. It is false for a member whose kubelet can pull and that starts no pod in this
// run, since a missing image is not drift there.
func needsImages(t converge.Target, start step.Plan) bool {
	startsPod := slices.ContainsFunc(start, func(each step.Step) bool { return each.Restarts != "" && each.Disrupts != step.Kubelet })
	return t.Fresh() || t.Cluster.Delivery != spec.Pulled || startsPod || t.CRI.AwaitsImages(t)
}

// Etcd is the steps for etcd as a service of the host, and for the hosts that run nothing else.
func Etcd(s converge.Scope) step.Plan {
	return append(converge.EachOf(s.Dedicated, hostprep.PlanDedicated), etcd.PlanService(s, adopt.For(s.Site).Etcd)...)
}
