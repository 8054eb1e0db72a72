package op

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/teardown"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/networks"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// RemoveNodes drains nodes, takes them out of etcd, cleans their hosts and deletes their Nodes.
type RemoveNodes struct {
	Names          []string
	Dead           bool
	AcceptDataLoss bool
}

// Propose is the whole of it.
func (r RemoveNodes) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, err := surveyLeaving(ctx, c, r.Names)
	if err != nil {
		return nil, err
	}
	return r.plan(ctx, c, seen, nil)
}

func surveyLeaving(ctx context.Context, c engine.Command, names []string) (*observe.Snapshot, error) {
	return c.SurveyRunning(ctx, observe.Request{Hosts: c.Inventory.Affected(lists.Filter(names, c.Inventory.Has)), Leaving: names})
}

// plan adds the removal to the steps that the caller has.
func (r RemoveNodes) plan(ctx context.Context, c engine.Command, seen *observe.Snapshot, steps step.Plan) (*engine.Proposal, error) {
	core := lists.Filter(r.Names, seen.IsCore)
	resolver := c.Inventory.Resolver(seen.Site, true)
	// In these clusters the control planes that stay get new settings.
	if len(core) > 0 && (seen.HostEtcd || !seen.Manages(facts.APIEndpoint)) {
		resolver = resolver.WithControlPlanes()
	}
	// For workers little of the inventory matters, so a broken setting does not stand in the way.
	scope, err := planner.Resolve(seen, resolver, nil, optionsOf(c))
	if err != nil && len(core) > 0 {
		return nil, fail.Default(fail.Usage, err)
	}
	scope = scope.Without(converge.Named(r.Names...))
	proposal := engine.NewProposal(seen, scope)
	proposal.Warn(c.Inventory.Misspellings(r.Names)...)
	proposal.Add(seen.RequireReached(lists.In(r.Names), "If the host is gone for good, add --dead."))
	if r.Dead {
		proposal.Refusals = nil
	}

	proposal.Notice.Goals = []string{"remove " + strings.Join(r.Names, ", ") + " from the cluster"}
	proposal.Notice.WayBack = "`kubejet node add NAME` joins a host again, as an empty node."
	batch, err := r.forecast(ctx, c, proposal)
	if err != nil {
		return nil, err
	}
	for _, name := range r.Names {
		steps = append(steps, r.planLeaving(seen, scope.Cluster, batch, name)...)
		proposal.Afterword = append(proposal.Afterword, afterRemoval(seen, name)...)
	}
	if len(core) > 0 && !r.Dead {
		handOvers, err := planHandOvers(ctx, proposal, core)
		proposal.Refuse(err)
		steps = append(steps, handOvers...)
	}
	if len(core) > 0 {
		steps = append(steps, planDepartures(proposal, resolver, core)...)
	}
	steps = append(steps, networks.PlanRemoval(scope, len(batch.Nodes) > 0)...)
	if len(batch.Nodes) > 0 {
		steps = append(steps, upkeep.Reopen(batch.Nodes, nil))
	}
	proposal.Plan(scope, planner.Work{Steps: steps, Unchecked: true})
	return proposal, nil
}

// forecast finds what would be lost with those of the hosts that have a Node, and adds what speaks against that to the proposal.
func (r RemoveNodes) forecast(ctx context.Context, c engine.Command, proposal *engine.Proposal) (batch upkeep.Batch, err error) {
	seen := proposal.Seen
	batch.Nodes = lists.Filter(r.Names, func(name string) bool { return seen.Node(name) != nil })
	client, err := seen.Access.Client(ctx)
	if err != nil {
		return batch, err
	}
	if batch.Workloads, err = probe.Workloads(ctx, client, seen.API.Nodes, batch.Nodes, r.Dead); err != nil {
		return batch, err
	}
	proposal.Add(preflight.Removal(seen.Site, batch.Workloads, r.Names, r.Dead, r.AcceptDataLoss))
	noteStops(proposal, batch.Workloads, true)
	for _, lost := range batch.AtRisk {
		proposal.Notice.Irreversible = append(proposal.Notice.Irreversible, "lost with "+lost.Node+": "+lost.Text)
	}
	// Pods with no owner are among the data at risk already.
	batch.Ownerless = nil
	for _, name := range r.Names {
		proposal.Add(preflight.Drain(batch.Workloads, name, c.Waived))
	}
	return batch, nil
}

// planLeaving is the steps that any node has.
func (r RemoveNodes) planLeaving(seen *observe.Snapshot, cluster *spec.Cluster, batch upkeep.Batch, name string) (plan step.Plan) {
	t, node := bareTarget(seen, cluster, name), seen.Node(name)
	cleans := t.Seen != nil && !r.Dead
	joined := cleans && t.Seen.Joined()
	if node != nil {
		plan = append(plan, upkeep.Cordon(name, "node remove"))
	}
	if node != nil && joined {
		plan = append(plan, upkeep.Drain(name, batch, batch.Alive[name] || t.Seen.Health.Kubelet && node.Ready, cluster.Drain))
	}
	if cleans {
		plan = slices.Concat(plan, teardown.Retire(t), teardown.Clean(t, networks.Traces()))
	}
	// A kubelet whose Node is gone may register it again at any moment until it is stopped.
	if node != nil || joined {
		plan = append(plan, teardown.Delete(name, cluster.Drain))
	}
	return plan
}

func afterRemoval(seen *observe.Snapshot, name string) (notes []string) {
	switch node := seen.Node(name); {
	case seen.Hosts[name] != nil:
	case node != nil && node.ControlPlane:
		notes = append(notes, name+" was not cleaned: its disk still holds the cluster's CA keys and a copy of all its data. Wipe or destroy it.")
	case seen.IsCore(name):
		notes = append(notes, name+" was not cleaned: its disk still holds a copy of all the cluster's data. Wipe or destroy it.")
	case node != nil:
		notes = append(notes, fmt.Sprintf("%s was not cleaned: its disk still holds the node's credentials, images and volumes. "+
			"Reinstall it before it is switched on, or it rejoins; if it does, run `kubejet node remove %[1]s`.", name))
	}
	if seen.Inventory.Has(name) {
		notes = append(notes, fmt.Sprintf("Take %s out of the inventory, or the next `kubejet apply` adds it again.", name))
	}
	return notes
}
