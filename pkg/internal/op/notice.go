package op

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file helps the operations to say beforehand what their later stages will do, and what that means.

// sketch is a later stage's work, in the order that the planner would give it now.
func sketch(scope converge.Scope, work planner.Work) []step.Plan {
	plan, _ := planner.Build(scope, work) // what speaks against a stage is found when it is planned for real
	return []step.Plan{plan}
}

// sketchChecks is the sketch of a stage that only checks the nodes.
func sketchChecks(scope converge.Scope) []step.Plan {
	scope.Cluster = new(*scope.Cluster)
	scope.Cluster.Run.CheckAll = true
	return sketch(scope, planner.Work{})
}

// sketchRestarts is for a stage that cannot be planned before the earlier ones have run. It restarts one thing on these hosts, one after the other.
func sketchRestarts(what string, kind step.Disruption, names []string) []step.Plan {
	return lists.Map(names, func(name string) step.Plan { return step.Plan{{Host: name, Restarts: what, Disrupts: kind}} })
}

// noteStops adds the applications that cannot stay up to the summary. Pods with no owner stay on a drained node, and stop if it does.
func noteStops(proposal *engine.Proposal, workloads *facts.Workloads, nodesStop bool) {
	for _, note := range workloads.Stopping {
		proposal.Notice.Stops = append(proposal.Notice.Stops, note.Text)
	}
	for _, note := range workloads.Ownerless {
		if nodesStop {
			proposal.Notice.Stops = append(proposal.Notice.Stops, note.Text+": it has no owner")
		}
	}
}

// roles describes hosts, as in "3 control planes and 2 workers".
func roles(hosts []converge.Target) string {
	var counts []string
	for _, role := range []string{"control plane", "etcd host", "worker"} {
		if number := len(lists.Filter(hosts, func(t converge.Target) bool { return mainRole(t) == role })); number > 0 {
			counts = append(counts, english.Plural(number, role, ""))
		}
	}
	return english.WordSeries(counts, "and")
}

func mainRole(t converge.Target) string {
	switch {
	case t.ControlPlane:
		return "control plane"
	case t.Dedicated():
		return "etcd host"
	}
	return "worker"
}

// convergenceNotice is that of apply, node add and doctor --fix.
func convergenceNotice(scope converge.Scope, plan step.Plan) engine.Notice {
	cluster := scope.Cluster
	if scope.Site.Founding {
		return engine.Notice{WayBack: "`kubejet reset` removes the cluster.", Goals: []string{
			fmt.Sprintf("install Kubernetes %s on %s", cluster.Version, roles(scope.TargetHosts())),
			fmt.Sprintf("pod network: %s, %s", cluster.Network.Plugin, cluster.Fixed()["kube_pods_subnet"]),
		}}
	}
	notice := engine.Notice{WayBack: "Put the old values into the inventory, and run `kubejet apply`. A restart that fails is undone by itself."}
	if scope.Site.API == nil {
		notice.WayBack = mendsOnly
	}
	for _, t := range scope.Targets {
		if scope.Site.API != nil && !t.Fresh() && t.Object() == nil {
			notice.Stops = append(notice.Stops, "the pods on "+t.Name+", whose Node was deleted: this run deletes them, and their owners make new ones")
		}
	}
	joining := lists.Filter(scope.TargetHosts(), func(t converge.Target) bool { return t.Seen.Blank() })
	if len(joining) == 0 {
		return notice
	}
	names := converge.Names(joining)
	notice.Goals = []string{fmt.Sprintf("add %s (%s), with Kubernetes %s", roles(joining), lists.Brief(names, "hosts"), cluster.Version)}
	if !slices.ContainsFunc(plan, func(each step.Step) bool { return each.Restarts != "" }) {
		notice.WayBack = "`kubejet node remove NAME` takes a host out again."
	}
	return notice
}

// singleReplicas stop wherever pods are moved or restarted and nothing has been foreseen.
const singleReplicas = "any that has one replica, until it has started again"

const mendsOnly = "None is needed: this only puts back what the inventory asks for, and deletes none of the cluster's data."
