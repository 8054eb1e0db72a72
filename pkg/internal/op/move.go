package op

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/address"
	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file is what `apply` does first when hosts have new addresses.

// findMoves are the hosts of a snapshot whose address is to change, and those whose move an earlier run has begun.
func findMoves(seen *observe.Snapshot) (moves facts.Moves) {
	if seen.Founding {
		return nil
	}
	members, resolver := seen.Joined(seen.Inventory.Names()), seen.Inventory.Resolver(seen.Site, true)
	wanted := func(name string) netip.Addr { return resolver.MinimalNode(seen.Machines[name]).Address }
	for _, name := range members {
		if former, differs := seen.FormerAddress(name, wanted(name)); differs {
			moves = append(moves, facts.Move{Host: name, From: former, To: wanted(name)})
		}
	}
	for _, name := range members {
		for _, noted := range seen.Hosts[name].NotedMoves() {
			// The host may have been moved on or back since, or its old address given to another.
			if seen.Reached(noted.Host) {
				noted.To = wanted(noted.Host)
			}
			reused := slices.ContainsFunc(members, func(other string) bool { return other != noted.Host && !seen.Hosts[other].Lacks(noted.From) })
			if _, listed := moves.Of(noted.Host); !listed && !reused && noted.From != noted.To {
				moves = append(moves, noted)
			}
		}
	}
	slices.SortFunc(moves, func(a, b facts.Move) int { return cmp.Compare(a.Host, b.Host) })
	return moves
}

// moveHosts is the stage that has the hosts run with their new addresses. It needs no API.
type moveHosts struct{ then Apply }

func lookAtMoves(ctx context.Context, c engine.Command) (*engine.Proposal, facts.Moves, error) {
	seen, err := c.SurveyInstalled(ctx, observe.Request{Hosts: c.Inventory.Names()})
	if err != nil {
		return nil, nil, err
	}
	scope, err := everyMemberAsRunning(c, seen)
	return engine.NewProposal(seen, scope), findMoves(seen), err
}

func (m moveHosts) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, moves, err := lookAtMoves(ctx, c)
	if err != nil {
		return nil, err
	}
	seen, scope := proposal.Seen, proposal.Scope
	// With the API down, a member that is left out may be the one that the quorum needs.
	proposal.Add(seen.RequireReached(func(name string) bool { return seen.API == nil && slices.Contains(coreHosts(seen), name) },
		"If its address has changed too, put that into the inventory."))
	proposal.Add(preflight.Moves(scope, moves))
	proposal.Refuse(preflight.MidRotation(seen.Site))
	if len(proposal.Refusals) == 0 {
		for _, findings := range lists.InParallel(c.Forks, scope.TargetHosts(), func(t converge.Target) preflight.Findings { return checkMove(ctx, c, proposal, t, moves) }) {
			proposal.Add(findings)
		}
	}
	proposal.Title = "new addresses for " + strings.Join(lists.Map(moves, func(move facts.Move) string { return move.Host }), ", ")
	proposal.Notice = engine.Notice{
		WayBack: "Give the hosts their old addresses, put those into the inventory, and run `kubejet apply`.",
	}
	for _, move := range moves {
		proposal.Notice.AddMove(move.Host+":", move.From, move.To)
	}
	proposal.Plan(scope, planner.Work{Steps: planMoves(scope, moves), Unchecked: true})
	proposal.Then = []engine.Stage{
		{Operation: followMoves{}, Outlook: "put the new addresses into the cluster's objects, and restart the pod network's agents that have the old ones",
			Sketch: []step.Plan{address.PlanCluster(scope, moves)}},
		{Operation: m.then, Outlook: "apply the rest of the inventory, as any `apply` does, and check the nodes", Sketch: sketchChecks(scope)},
	}
	return proposal, nil
}

// checkMove asks what no snapshot shows: whether the host has the key that its old address had, and whether anything of the cluster's is still there.
func checkMove(ctx context.Context, c engine.Command, proposal *engine.Proposal, t converge.Target, moves facts.Moves) (findings preflight.Findings) {
	seen := proposal.Seen
	move, moved := moves.Of(t.Name)
	if !moved {
		return findings
	}
	findings.Refuse(adopt.EventsEtcd(seen.Site, t.Name, move.From))
	switch same, known := c.SameHostKey(ctx, t.Machine, move.From); {
	case !known:
		findings.Warn(&fail.Problem{
			ID: "host-key-unknown", Host: t.Name, Cause: fmt.Sprintf("this workstation has no SSH host key for %s, so it goes by the host's credentials alone", move.From),
		})
	case !same:
		findings.Refuse(preflight.NotTheSameHost(move, "its SSH host key is another"))
	}
	from := lists.Map(lists.Unique([]string{t.Name, seen.ControlPlanes()[0]}), func(name string) remote.Runner { return seen.Runners[name] })
	findings.Refuse(preflight.OldAddressAnswers(ctx, proposal.Scope, t, move, from))
	return findings
}

func planMoves(s converge.Scope, moves facts.Moves) step.Plan {
	layout := adopt.For(s.Site).ControlPlane
	planHost := func(t converge.Target) step.Plan {
		edit := address.Edit{Target: t, Moves: moves}
		steps := slices.Concat(
			edit.Plan(s), etcd.PlanRestart(t, edit.Reason(spec.EtcdRestart)), kubelet.PlanRestart(t, edit.Reason(spec.KubeletRestart)),
			apiproxy.PlanReload(t, edit.Reason(spec.ProxyReload)))
		if move, moved := moves.Of(t.Name); moved {
			steps = append(steps, etcd.PlanMove(s, t, move)...)
		}
		steps = append(steps, kubeadm.PlanRestart(t, layout, edit.Reason(spec.ControlPlaneRestart), false)...)
		// A host that is cut off has nothing to lose, and waits for no wave.
		if !t.Seen.Health.API {
			steps.InOwnOrder()
		}
		return steps
	}
	steps := append(etcd.InTurns(s, planHost), converge.EachOf(lists.Reject(s.TargetHosts(), converge.Target.RunsEtcd), planHost)...)
	if !steps.Achieves(step.Renewed) && s.Site.API != nil {
		return steps
	}
	steps.Require(etcd.Prepared)
	return append(etcd.PlanBeforeMoves(s, moves), steps...)
}

// followMoves is the stage that has the cluster's objects and pods follow.
type followMoves struct{}

func (followMoves) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, moves, err := lookAtMoves(ctx, c)
	if err == nil {
		err = proposal.Seen.RequireRunning()
	}
	if err != nil {
		return nil, err
	}
	scope := proposal.Scope
	steps := converge.EachOf(scope.TargetHosts(), func(t converge.Target) step.Plan { return etcd.PlanAfterMoves(t, address.Followed) })
	proposal.Title = "the cluster's objects and pods"
	proposal.Plan(scope, planner.Work{Steps: append(steps, address.PlanCluster(scope, moves)...), Unchecked: true})
	return proposal, nil
}
