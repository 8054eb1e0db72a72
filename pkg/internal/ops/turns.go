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
	// awaits tells the hosts that have yet to have their turn, for one that is planned again.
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

// checkDrains names the budgets that would stop a drain of these hosts. Before the first, one that allows nothing just now counts too.
func (r round) checkDrains(ctx context.Context, proposal *Proposal, hosts []converge.Target, first bool) error {
	selectors := map[string]string{}
	for _, t := range hosts {
		if upkeep.Drains(t) {
			selectors[t.Name] = t.Upkeep.Drain.Selector
		}
		// Our own cordon may be what keeps a replica from starting.
		first = first && t.Note(spec.UpkeepNote) == ""
	}
	client, err := r.api.Client(ctx)
	if err != nil {
		return err
	}
	found, err := probe.Drains(ctx, client, selectors, first)
	if err != nil {
		return err
	}
	for _, t := range hosts {
		findings := preflight.Budgets(found.Blocked, []string{t.Name})
		if t.Upkeep.Drain.Fallback != nil || t.Upkeep.GoOnUndrained {
			findings = preflight.Findings{Warnings: findings.Refusals}
		}
		proposal.Add(findings)
		proposal.Add(preflight.Ownerless(found.AtRisk, t.Name))
	}
	return nil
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
		proposal.Plan = r.plan(scope, r.work(scope, proposal), proposal.Next == nil)
		return proposal, r.checkDrains(ctx, proposal, scope.Targets, false)
	}
}

// plan puts the work between the drain and the check. After the last turn of all, the same command would begin anew,
// so what comes after the uncordon then only warns.
func (r round) plan(scope converge.Scope, work step.Plan, last bool) step.Plan {
	for i, each := range work {
		if each.Opens = false; each.Host != "" {
			each.Needs = append(slices.Clone(each.Needs), step.Drained.On(each.Host))
			each.Gives = append(slices.Clone(each.Gives), step.Changed.On(each.Host))
		}
		work[i] = each
	}
	var closing, opening step.Plan
	var reopened []string
	for _, t := range scope.TargetHosts() {
		closing, opening = append(closing, upkeep.Close(t, r.command)...), append(opening, upkeep.Open(t, r.command)...)
		if !t.Dedicated() && !t.Upkeep.StayCordoned {
			reopened = append(reopened, t.Name)
		}
	}
	plan := withChecks(scope, append(closing, work...), false)
	// The check's own pods must not be there for the drain or the restart.
	for i := len(closing) + len(work); i < len(plan); i++ {
		if plan[i].After = append(slices.Clone(plan[i].After), step.Changed); plan[i].Cleanup {
			plan[i].Needs = nil
		}
	}
	if plan = append(plan, opening...); len(reopened) > 0 {
		plan = append(plan, upkeep.Reopen(reopened))
	}
	for i, each := range plan {
		plan[i].Optional = each.Optional || last && (each.Cleanup || each.Name == "end")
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
				ID: "upkeep-unfinished", Host: name, Cause: "`kubejet " + command + "` stopped midway on it, and it may still be cordoned", Next: "Run that command again.",
			})
		}
	}
	return warnings
}
