package op

import (
	"context"
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Repair runs those of apply's steps that mend the doctor's findings, and leaves other drift alone.
type Repair struct{ doctor.Repairs }

// Propose is the whole of it.
func (r Repair) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	faulty := lists.Filter(slices.Collect(maps.Keys(r.Repairs)), c.Inventory.Has)
	seen, err := c.SurveyInstalled(ctx, observe.Request{Hosts: c.Inventory.Affected(c.Inventory.WithCore(faulty))})
	if err != nil {
		return nil, err
	}
	return r.plan(c, seen)
}

func (r Repair) plan(c engine.Command, seen *observe.Snapshot) (*engine.Proposal, error) {
	// The cluster's own objects are planned only with the control planes among the targets.
	targets := seen.Joined(lists.Filter(c.Inventory.Names(), func(name string) bool {
		return r.Repairs[name] != nil || r.Repairs[""] != nil && slices.Contains(c.Inventory.ControlPlanes(), name)
	}))
	var found preflight.Findings
	if seen.API == nil {
		repairable, err := withAPIDown(seen)
		found.Refuse(err)
		targets = lists.Filter(targets, lists.In(repairable))
	}
	found.Refuse(seen.RequireMendableEtcd())

	// A node that registers again gets another pod range, to which the other nodes need a route.
	newRange := seen.API != nil && slices.ContainsFunc(targets, func(name string) bool { return seen.Node(name) == nil && !seen.Machines[name].Dedicated() })
	v := convergence{
		Command: c, seen: seen, targets: targets, resolver: c.Inventory.Resolver(seen.Site, true), purpose: resolve.Joining, options: optionsOf(c),
		only: func(each step.Step) bool {
			// A node that was joined by hand lacks more than its fault shows.
			host := seen.Hosts[each.Host]
			needsAll := host != nil && r.Repairs[each.Host] != nil && (host.JoinedByHand() || each.Resumes)
			return needsAll || each.Achieves(r.Repairs[each.Host]...) || newRange && each.Achieves(step.RoutesSet)
		},
	}
	v.options.KeepEdits = false
	if c.Inventory.IncludesCore(targets) {
		v.resolver, v.purpose = v.resolver.WithControlPlanes(), resolve.Applying
	}
	proposal, err := v.propose(found)
	if err == nil {
		proposal.Notice.WayBack = mendsOnly
		// A member that has lost its data has no step in a repair, and would otherwise go unmentioned.
		proposal.Refuse(fail.Join(preflight.Joins(proposal.Scope, proposal.Scope.JoiningMembers())))
	}
	return proposal, err
}
