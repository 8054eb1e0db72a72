package op

import (
	"context"
	"fmt"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/route"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file has the two commands that take a node out of service for a while, and back.

// DrainNode empties a node, and has all other commands pass over it until ReturnNode.
type DrainNode struct {
	Name, Reason string
	// By names the operator.
	By string
}

// lookAtNode reads a node with the control planes and etcd's hosts, on which it depends whether the cluster can do without it.
func lookAtNode(ctx context.Context, c engine.Command, name string, m maintenance) (*engine.Proposal, error) {
	names := []string{name}
	if err := c.Inventory.RequireListed(names); err != nil {
		return nil, err
	}
	seen, err := c.SurveyRunning(ctx, observe.Request{Hosts: c.Inventory.WithCore(names)})
	if err != nil {
		return nil, err
	}
	if seen.Node(name) == nil {
		return nil, &fail.Problem{
			ID: "not-joined", Host: name, Cause: "the cluster has no Node of that name, so it runs no pods",
			Next: "A host that only runs etcd needs no drain: see that `kubejet etcd status` is well, and switch it off.",
		}
	}
	scope, err := m.scope(c, seen, names)
	proposal := engine.NewProposal(seen, scope)
	proposal.Add(seen.RequireReached(lists.In(names)))
	proposal.Add(preflight.Membership(scope))
	if seen.Reached(name) && len(scope.Targets) == 0 && err == nil {
		proposal.Refuse(&fail.Problem{
			ID: "name-taken", Host: name, Cause: "the host at its address is not that node", Next: "If it was reinstalled, take it back with `kubejet node replace " + name + "`.",
		})
	}
	return proposal, err
}

// Propose is the whole of it.
func (d DrainNode) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	options := optionsOf(c)
	options.AddressesOnly, options.InMaintenance = true, true
	draining := maintenance{
		command: upkeep.DrainCommand, options: options, stopsAll: true,
		resolver: func(seen *observe.Snapshot) *resolve.Resolver { return c.Inventory.Resolver(seen.Site, true) },
	}
	proposal, err := lookAtNode(ctx, c, d.Name, draining)
	if err != nil {
		return nil, err
	}
	why := facts.Maintenance{Reason: d.Reason, By: d.By, Since: time.Now().UTC().Truncate(time.Second)}
	if seen := proposal.Seen; !seen.Reached(d.Name) && !seen.Node(d.Name).Ready {
		return d.alreadyOff(engine.NewProposal(seen, proposal.Scope), why), nil
	}
	if len(proposal.Refusals) > 0 || d.noted(proposal.Seen) {
		return proposal, nil
	}
	scope, t := proposal.Scope, proposal.Scope.Targets[0]
	proposal.Notice = d.notice()
	batch := upkeep.Batch{Nodes: []string{d.Name}}
	if batch.Workloads, err = draining.forecast(ctx, c, proposal, [][]string{batch.Nodes}); err != nil {
		return nil, err
	}
	proposal.Add(preflight.CanLeave(scope, t))
	// The user has asked for a drain, whatever the inventory says of those in an upgrade.
	t.Upkeep.SkipDrain, t.Upkeep.GoOnUndrained = false, false
	steps := upkeep.SendAway(t, batch, why)
	proposal.Plan(scope, planner.Work{Steps: append(steps, upkeep.Reopen(batch.Nodes, nil)), Unchecked: true})
	proposal.Afterword = []string{fmt.Sprintf("%s can be switched off now. Once it is back, run `kubejet node return %[1]s`.", d.Name)}
	return proposal, nil
}

func (d DrainNode) notice() engine.Notice {
	return engine.Notice{Goals: []string{d.Name + ": in service -> in maintenance"}, WayBack: "`kubejet node return " + d.Name + "`"}
}

func (d DrainNode) noted(seen *observe.Snapshot) bool {
	away := seen.Maintenance(d.Name)
	return away != nil && away.Reason == d.Reason
}

// alreadyOff only takes the note, since no pod runs there that could be moved.
func (d DrainNode) alreadyOff(proposal *engine.Proposal, why facts.Maintenance) *engine.Proposal {
	if !d.noted(proposal.Seen) {
		proposal.Notice = d.notice()
		proposal.Plan(proposal.Scope, planner.Work{Steps: step.Plan{upkeep.NoteAway(proposal.Seen.Site, d.Name, why)}, Unchecked: true})
		proposal.Afterword = []string{fmt.Sprintf("%s was off already. Kubernetes starts its pods elsewhere after five minutes, but those of a StatefulSet wait for it. "+
			"Once it is back, run `kubejet node return %[1]s`.", d.Name)}
	}
	return proposal
}

// ReturnNode gives a node all that the cluster got while it was in maintenance, checks it, and lets pods come again.
type ReturnNode struct{ Name string }

func (ReturnNode) maintenance(c engine.Command) maintenance {
	options := optionsOf(c)
	options.InMaintenance, options.AllSettings = true, true
	return maintenance{
		command: upkeep.ReturnCommand, options: options, work: applyToTargets,
		// The node is drained, and so can take the kubelet of an upgrade that it has missed.
		resolver: func(seen *observe.Snapshot) *resolve.Resolver {
			return resolverAt(seen, route.Step{Version: seen.Version}, "")
		},
		pending: func(converge.Target) bool { return true },
	}
}

// Propose renews certificates that have run out meanwhile, if any have. The catching up and the return follow.
func (r ReturnNode) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	catchingUp := r.maintenance(c)
	proposal, err := lookAtNode(ctx, c, r.Name, catchingUp)
	if err != nil || len(proposal.Refusals) > 0 || !proposal.Seen.InMaintenance(r.Name) {
		return proposal, err
	}
	scope, t := proposal.Scope, proposal.Scope.Targets[0]
	proposal.Add(preflight.Hosts(scope, c.Waived))
	proposal.Add(preflight.Effect(scope, nil, c.Waived))
	notice := engine.Notice{Goals: []string{r.Name + ": in maintenance -> in service"}, WayBack: "`kubejet node drain " + r.Name + " --reason TEXT`"}
	catchUp, end := batch{catchingUp, []string{r.Name}}, engine.Stage{Operation: endOfMaintenance(r), Outlook: "let pods come to " + r.Name + " again"}
	if lapsing, has := t.Seen.MostUrgent(t.Now()); has && !lapsing.CA && scope.Site.CAKeyHeld() {
		proposal.Plan(scope, planner.Work{Steps: planRenewals(scope, false), Unchecked: true})
		proposal.Then = []engine.Stage{{Operation: catchUp, Outlook: "give it what it has missed, and check it", Sketch: catchingUp.sketch(scope, [][]string{{r.Name}})}, end}
		proposal.Notice = notice
		return proposal, nil
	}
	first, err := catchUp.Propose(ctx, c)
	if err == nil {
		first.Add(proposal.Findings)
		first.Then, first.Notice = []engine.Stage{end}, notice
	}
	return first, err
}

// endOfMaintenance is the stage that follows once the node has passed its check.
type endOfMaintenance ReturnNode

func (e endOfMaintenance) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, err := lookAtNode(ctx, c, e.Name, ReturnNode(e).maintenance(c))
	if err != nil {
		return nil, err
	}
	if away := proposal.Seen.Maintenance(e.Name); away != nil {
		proposal.Title = e.Name + " back into service"
		proposal.Plan(proposal.Scope, planner.Work{Steps: step.Plan{upkeep.TakeBack(e.Name, *away)}, Unchecked: true})
	}
	return proposal, nil
}
