package ops

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// round takes hosts out of service in turns, for an upgrade or a reboot. Each turn is a stage, planned and checked afresh.
type round struct {
	*Session
	command string
	resolve func(*facts.Site, []string) (converge.Scope, *resolve.Resolver, error)
	// awaits tells the hosts whose work has yet to be done, for a turn that is planned again.
	awaits func(converge.Target) bool
	// work is what is done to the drained targets. It may refuse.
	work func(converge.Scope, *Proposal) step.Plan
}

// turns puts first the hosts that an earlier run left or that are down. Then each control plane and etcd member goes alone,
// then one worker, and then batches of the others.
func turns(scope converge.Scope, hosts []converge.Target) (all [][]string) {
	var alone [2][][]string
	var begun, workers []string
	for _, t := range hosts {
		left := t.Note(spec.UpkeepNote) != "" || !t.Dedicated() && !t.Working() || t.RunsEtcd() && !t.Seen.Health.Etcd
		switch {
		case (t.ControlPlane || t.RunsEtcd()) && left:
			alone[0] = append(alone[0], []string{t.Name})
		case t.ControlPlane || t.RunsEtcd():
			alone[1] = append(alone[1], []string{t.Name})
		case left:
			begun = append(begun, t.Name)
		default:
			workers = append(workers, t.Name)
		}
	}
	size := 0
	for _, node := range scope.Site.API.Nodes {
		if !node.ControlPlane {
			size++
		}
	}
	size = scope.Cluster.Serial.Of(size)
	all = slices.Concat(alone[0], slices.Collect(slices.Chunk(begun, size)), alone[1])
	if len(workers) > 0 {
		all = slices.Concat(all, [][]string{workers[:1]}, slices.Collect(slices.Chunk(workers[1:], size)))
	}
	return all
}

func describeTurns(all [][]string) string {
	var texts []string
	for _, names := range all {
		texts = append(texts, strings.Join(names, " and "))
	}
	return strings.Join(texts, ", then ")
}

// scope resolves the targets with their upkeep settings.
func (r round) scope(site *facts.Site, names []string) (converge.Scope, error) {
	scope, resolver, err := r.resolve(site, names)
	for _, t := range scope.TargetHosts() {
		if err == nil {
			t.Upkeep, err = resolver.Upkeep(t.Name)
		}
		if err == nil && r.Ask == nil && (t.Upkeep.Before.Confirm || t.Upkeep.After.Confirm) {
			err = &fail.Problem{
				ID: "no-terminal", Cause: "the inventory asks for a confirmation at each node, and there is no terminal",
				Next: "Add -e upgrade_node_confirm=false -e upgrade_node_post_upgrade_confirm=false.",
			}
		}
	}
	return scope, fail.Default(fail.Usage, err)
}

// forecast finds what draining these batches would do, and adds what speaks against it to the proposal.
func (r round) forecast(ctx context.Context, proposal *Proposal, scope converge.Scope, all [][]string) (*facts.Workloads, error) {
	batches := make([][]probe.Drain, len(all))
	for i, names := range all {
		for _, t := range scope.Targets {
			if slices.Contains(names, t.Name) && t.Object() != nil && t.Object().Ready && !upkeep.Serviced(t, r.command) {
				batches[i] = append(batches[i], probe.Drain{
					Node: t.Name, Selector: t.Upkeep.Drain.Selector, InPlace: !upkeep.Drains(t), Reboots: r.command == upkeep.RebootCommand,
				})
			}
		}
	}
	client, err := r.api.Client(ctx)
	if err != nil {
		return nil, err
	}
	found, err := probe.Drains(ctx, client, batches...)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Concat(all...) {
		proposal.Add(preflight.Drain(found, name, r.Waived))
	}
	return found, nil
}

// from is the operation for the first of these turns. After the last comes then, which may be nil.
func (r round) from(all [][]string, then Operation) Operation {
	if len(all) == 0 {
		return then
	}
	return func(ctx context.Context) (*Proposal, error) {
		names := all[0]
		surveyed := names
		if r.concernsCore(names) {
			surveyed = r.withCore(names)
		}
		site, err := r.surveyCluster(ctx, surveyed)
		if err != nil {
			return nil, err
		}
		scope, err := r.scope(site, names)
		if err != nil {
			return nil, err
		}
		proposal := &Proposal{Identity: site.Identity(), Scope: scope, Title: strings.Join(names, " and "), Next: r.from(all[1:], then)}
		if proposal.Add(unreachable(site, func(name string) bool { return slices.Contains(names, name) })); len(proposal.Refusals) > 0 {
			return proposal, nil
		}
		scope = scope.Only(r.awaits)
		for _, t := range scope.TargetHosts() {
			proposal.Add(preflight.CanSpare(scope, t, r.command == upkeep.RebootCommand))
		}
		batch := upkeep.Batch{Nodes: namesOf(scope.Targets)}
		if batch.Workloads, err = r.forecast(ctx, proposal, scope, [][]string{batch.Nodes}); err != nil {
			return nil, err
		}
		proposal.Plan = r.plan(scope, batch, r.work(scope, proposal))
		return proposal, nil
	}
}

// applyToTargets is the work of a round that does what `apply` would.
func applyToTargets(scope converge.Scope, proposal *Proposal) (plan step.Plan) {
	for _, t := range scope.Targets {
		plan = append(plan, planNode(scope, t, nil)...)
	}
	proposal.Add(preflight.Quorum(scope, plan))
	return plan
}

// plan puts the work between the drain and the check. Before all, it waits for the workloads of any node that an earlier run has left.
func (r round) plan(scope converge.Scope, batch upkeep.Batch, work step.Plan) step.Plan {
	for i, each := range work {
		if each.Opens = false; each.Host != "" {
			each.Needs = append(slices.Clone(each.Needs), step.Drained.On(each.Host))
			each.Gives = append(slices.Clone(each.Gives), step.Changed.On(each.Host))
		}
		work[i] = each
	}
	closing := upkeep.AwaitEarlier(scope, batch.Nodes)
	var opening step.Plan
	var reopened []string
	for _, t := range scope.TargetHosts() {
		closing, opening = append(closing, upkeep.Close(t, r.command, batch)...), append(opening, upkeep.Open(t, r.command)...)
		if !t.Dedicated() && !t.Upkeep.StayCordoned {
			reopened = append(reopened, t.Name)
		}
	}
	plan := withChecks(scope, slices.Concat(closing, work), false)
	for i := len(closing) + len(work); i < len(plan); i++ {
		check := &plan[i]
		// The check's own pods must not be there for the drain or the restart.
		check.After = append(slices.Clone(check.After), step.Changed)
		switch {
		case check.Cleanup:
			check.Needs, check.Optional = nil, true
		case check.Host != "":
			check.Needs, check.Finishes = append(slices.Clone(check.Needs), step.Changed.On(check.Host)), true
		case len(batch.Nodes) == 1:
			// After a failed drain there is nothing to check, and the node is reopened sooner.
			check.Needs = append(slices.Clone(check.Needs), step.Drained)
		}
	}
	suspects := &upkeep.Suspects{}
	suspects.Watch(plan[len(closing):])
	if plan = append(plan, opening...); len(reopened) > 0 {
		plan = append(plan, upkeep.Reopen(reopened, suspects))
	}
	return finish(scope, plan)
}

// unfinishedUpkeep warns of each node that an upgrade or a reboot has left midway.
func unfinishedUpkeep(scope converge.Scope) (warnings []*fail.Problem) {
	if scope.Site.API == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(scope.Site.API.Nodes)) {
		if command := scope.Site.Node(name).Annotations[spec.UpkeepNote]; command != "" {
			warnings = append(warnings, &fail.Problem{
				ID: "upkeep-unfinished", Host: name, Cause: "`kubejet " + command + "` stopped midway on it", Next: "Run that command again.",
			})
		}
	}
	return warnings
}
