package planner

import (
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Batches part the hosts of a rolling maintenance into the groups that are out of service together.
// Hosts that are down, or that an earlier run left midway, go first.
// Then each control plane and member of etcd goes alone, then one worker, and then the others in batches of `serial`.
func Batches(s converge.Scope, hosts []converge.Target) [][]string {
	isCore := func(t converge.Target) bool { return t.ControlPlane || t.RunsEtcd() }
	goesFirst := func(t converge.Target) bool {
		return t.Note(spec.UpkeepNote) != "" || !t.Dedicated() && !t.Working() || t.RunsEtcd() && !t.Seen.Health.Etcd
	}
	inGroupsOf := func(size int, hosts []converge.Target) [][]string {
		return slices.Collect(slices.Chunk(converge.Names(hosts), size))
	}

	first, rest := lists.Filter(hosts, goesFirst), lists.Reject(hosts, goesFirst)
	workers := lists.Reject(rest, isCore)
	allWorkers := lists.Reject(slices.Collect(maps.Values(s.Site.API.Nodes)), func(node *facts.Node) bool { return node.ControlPlane })
	size, canary := s.Cluster.Serial.Of(len(allWorkers)), min(1, len(workers))
	return slices.Concat(
		inGroupsOf(1, lists.Filter(first, isCore)), inGroupsOf(size, lists.Reject(first, isCore)),
		inGroupsOf(1, lists.Filter(rest, isCore)), inGroupsOf(1, workers[:canary]), inGroupsOf(size, workers[canary:]))
}

// Drain takes a batch of hosts out of service.
type Drain struct {
	upkeep.Batch
	// Command is the name of the command that drains, for the annotations on each Node.
	Command string
}

// aroundDrain plans the drain, the work, the network check and the return to service, with the whole batch as one wave. The plan first waits for
// the workloads of any node that an earlier run left behind.
func aroundDrain(s converge.Scope, work step.Plan, drain Drain) (plan step.Plan, findings preflight.Findings) {
	closing := upkeep.AwaitEarlier(s, drain.Nodes)
	var opening step.Plan
	var toReopen []string
	for _, t := range s.TargetHosts() {
		stops := slices.ContainsFunc(work.On(t.Name), func(each step.Step) bool { return each.Disrupts == step.Host })
		findings.Add(preflight.CanSpare(s, t, stops))
		closing = append(closing, upkeep.TakeOutOfService(t, drain.Command, drain.Batch)...)
		opening = append(opening, upkeep.ReturnToService(t, drain.Command)...)
		if !t.Dedicated() && !t.Upkeep.StayCordoned {
			toReopen = append(toReopen, t.Name)
		}
	}
	work = afterDrain(work)
	work = append(work, checksAfterDrain(s, slices.Concat(closing, work), drain)...)
	suspects := &upkeep.Suspects{}
	suspects.Watch(work)
	plan = slices.Concat(closing, work, opening)
	if len(toReopen) > 0 {
		plan = append(plan, upkeep.Reopen(toReopen, suspects))
	}
	return plan, findings
}

func afterDrain(work step.Plan) step.Plan {
	return lists.Map(work, func(each step.Step) step.Step {
		// The drain has already disturbed the node, so --stop-after must not stop at this step.
		each.Opens = false
		if each.Host != "" {
			each.Requires = append(slices.Clone(each.Requires), step.Drained.On(each.Host))
			each.Provides = append(slices.Clone(each.Provides), step.Changed.On(each.Host))
		}
		return each
	})
}

func checksAfterDrain(s converge.Scope, before step.Plan, drain Drain) step.Plan {
	plan := checks(s, before)
	plan = append(plan, tidy(s, slices.Concat(before, plan), false)...)
	for i := range plan {
		check := &plan[i]
		// The check's own pods must not be there for the drain or the restart.
		check.After = append(slices.Clone(check.After), step.Changed)
		switch {
		case check.Cleanup:
			check.Requires, check.Optional = nil, true
		case check.Host != "":
			check.Requires, check.Finishes = append(slices.Clone(check.Requires), step.Changed.On(check.Host)), true
		case len(drain.Nodes) == 1:
			// After a failed drain there is nothing to check, and the node is reopened sooner.
			check.Requires = append(slices.Clone(check.Requires), step.Drained)
		}
	}
	return plan
}
