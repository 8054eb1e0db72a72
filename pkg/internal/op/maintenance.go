package op

import (
	"context"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// maintenance takes hosts out of service in batches, and does some work on each. Each batch is a stage, planned and checked afresh.
type maintenance struct {
	// command names it in the notes on each Node, and goal ends the title of each stage.
	command, goal string
	resolver      func(*observe.Snapshot) *resolve.Resolver
	options       planner.Options
	// pending tells the hosts whose work has yet to be done, since a stage may be planned again.
	pending func(converge.Target) bool
	work    func(converge.Scope) step.Plan
	// stopsAll is set if the work also stops the pods that a drain leaves, as a reboot does.
	stopsAll bool
	// restoring is the record in the backup, if this is part of a restore.
	restoring *facts.Record
}

// applyToTargets is the work that `apply` would do on the nodes themselves.
func applyToTargets(scope converge.Scope) step.Plan { return planner.Nodes(scope, scope.Targets) }

// stages gives one stage for each batch. The outlook of the first lists all batches, after the given words.
func (m maintenance) stages(scope converge.Scope, batches [][]string, words string) []engine.Stage {
	stages := lists.Map(batches, func(names []string) engine.Stage {
		return engine.Stage{Operation: batch{m, names}, Sketch: m.sketch(scope, [][]string{names})}
	})
	if len(stages) > 0 && words != "" {
		stages[0].Outlook = words + describeBatches(batches)
	}
	return stages
}

func (m maintenance) sketch(scope converge.Scope, batches [][]string) (plans []step.Plan) {
	for _, names := range batches {
		own := scope.Only(converge.Named(names...))
		plans = append(plans, sketch(own, planner.Work{Steps: m.work(own), Drain: &planner.Drain{Command: m.command, Batch: upkeep.Batch{Nodes: names}}})...)
	}
	return plans
}

func describeBatches(batches [][]string) string {
	return strings.Join(lists.Map(batches, func(names []string) string { return strings.Join(names, " and ") }), ", then ")
}

// scope resolves those of the hosts that belong to the cluster, with their settings for drains and hooks.
func (m maintenance) scope(c engine.Command, seen *observe.Snapshot, names []string) (converge.Scope, error) {
	resolver := m.resolver(seen)
	scope, err := planner.Resolve(seen, resolver, seen.Joined(names), m.options)
	for _, t := range scope.TargetHosts() {
		if err == nil {
			t.Upkeep, err = resolver.Upkeep(t.Name)
		}
		if err == nil && c.Ask == nil && (t.Upkeep.Before.Confirm || t.Upkeep.After.Confirm) {
			err = &fail.Problem{
				ID: "no-terminal", Cause: "the inventory asks for a confirmation at each node, and there is no terminal",
				Next: "Add -e upgrade_node_confirm=false -e upgrade_node_post_upgrade_confirm=false.",
			}
		}
	}
	return scope, fail.Default(fail.Usage, err)
}

// forecast finds what draining these batches would do, and adds what speaks against it to the proposal.
func (m maintenance) forecast(ctx context.Context, c engine.Command, proposal *engine.Proposal, batches [][]string) (*facts.Workloads, error) {
	drains := make([][]probe.Drain, len(batches))
	for i, names := range batches {
		for _, t := range lists.Filter(proposal.Scope.Targets, converge.Named(names...)) {
			if t.Object() != nil && t.Object().Ready && !upkeep.Serviced(t, m.command) {
				drains[i] = append(drains[i], probe.Drain{
					Node: t.Name, Selector: t.Upkeep.Drain.Selector, InPlace: !upkeep.Drains(t), Reboots: m.stopsAll,
				})
			}
		}
	}
	client, err := proposal.Seen.Access.Client(ctx)
	if err != nil {
		return nil, err
	}
	found, err := probe.Drains(ctx, client, drains...)
	if err != nil {
		return nil, err
	}
	noteStops(proposal, found, m.stopsAll)
	for _, name := range slices.Concat(batches...) {
		proposal.Add(preflight.Drain(found, name, c.Waived))
	}
	return found, nil
}

// batch is the stage for the hosts that are out of service together.
type batch struct {
	maintenance
	names []string
}

func (b batch) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	request := observe.Request{Hosts: b.names, Restoring: b.restoring}
	if c.Inventory.IncludesCore(b.names) {
		request.Hosts = c.Inventory.WithCore(b.names)
	}
	seen, err := c.SurveyRunning(ctx, request)
	if err != nil {
		return nil, err
	}
	scope, err := b.scope(c, seen, b.names)
	if err != nil {
		return nil, err
	}
	proposal := engine.NewProposal(seen, scope)
	proposal.Title = strings.Join(b.names, " and ") + b.goal
	proposal.Add(seen.RequireReached(lists.In(b.names)))
	for _, name := range lists.Except(lists.Filter(b.names, seen.Reached), seen.Joined(b.names)) {
		proposal.Refuse(notJoined(name))
	}
	if len(proposal.Refusals) > 0 {
		return proposal, nil
	}

	scope = scope.Only(b.pending)
	drain := planner.Drain{Command: b.command, Batch: upkeep.Batch{Nodes: converge.Names(scope.Targets)}}
	if drain.Workloads, err = b.forecast(ctx, c, proposal, [][]string{drain.Nodes}); err != nil {
		return nil, err
	}
	proposal.Plan(scope, planner.Work{Steps: b.work(scope), Drain: &drain})
	return proposal, nil
}

func notJoined(name string) error {
	return &fail.Problem{ID: "not-joined", Host: name, Cause: "it is no working part of this cluster", Next: "`kubejet plan` says what is wrong with it."}
}
