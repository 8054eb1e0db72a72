package op

import (
	"context"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/route"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file has the stages of an upgrade that take a cluster off Docker or CRI-O. They change no version of Kubernetes or etcd.

// etcdDockerExit makes plain services of the members that run in Docker.
type etcdDockerExit struct{}

func (etcdDockerExit) steps(scope converge.Scope) step.Plan {
	scope.Cluster.Etcd.LeavingDocker = true
	return etcd.PlanService(scope, adopt.For(scope.Site).Etcd)
}

func (e etcdDockerExit) prepare(_ context.Context, p *preparation) (string, error) {
	leaving := func(name string) bool { return bareTarget(p.seen, nil, name).EtcdLeavesDocker() }
	if !slices.ContainsFunc(p.seen.Joined(p.Inventory.Core()), leaving) {
		return "", nil
	}
	scope, err := resolveAt(p.Command, p.seen, route.Step{Version: p.seen.Version}, "", p.Inventory.Core())
	if err != nil {
		return "", err
	}
	for _, t := range scope.TargetHosts() {
		p.Refuse(adopt.EventsEtcd(scope.Site, t.Name, t.Address, t.AccessAddress))
	}
	p.changesCore, p.Later = true, append(p.Later, e.steps(scope)...)
	p.sketch = sketch(scope, planner.Work{Steps: e.steps(scope), Unchecked: true})
	return "take etcd out of Docker, one member at a time", nil
}

func (e etcdDockerExit) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, err := lookAtCore(ctx, c, route.Step{}, "")
	if err != nil {
		return nil, err
	}
	proposal.Title = "etcd out of Docker"
	proposal.Plan(proposal.Scope, planner.Work{Steps: e.steps(proposal.Scope), Unchecked: true})
	return proposal, nil
}

// runtimeMove drains the nodes whose container_manager is not what they run, in batches, and gives them that runtime.
type runtimeMove struct {
	// names are the hosts of --limit.
	names []string
}

func planRuntimeMoves(scope converge.Scope) step.Plan {
	return converge.EachOf(scope.Targets, adopt.PlanMove)
}

func (runtimeMove) maintenance(c engine.Command) maintenance {
	return maintenance{
		command: upgradeCommand, goal: " to another runtime", options: optionsOf(c), work: planRuntimeMoves, stopsAll: true,
		resolver: func(seen *observe.Snapshot) *resolve.Resolver {
			return resolverAt(seen, route.Step{Version: seen.Version}, "")
		},
		// A node that an earlier run has moved may have yet to be checked and opened.
		pending: func(t converge.Target) bool {
			return t.ChangesRuntime() || t.Note(spec.UpkeepNote) == upgradeCommand && !upkeep.Serviced(t, upgradeCommand)
		},
	}
}

func (m runtimeMove) prepare(ctx context.Context, p *preparation) (string, error) {
	changes := func(name string) bool { return bareTarget(p.seen, nil, name).ChangesRuntime() }
	if !slices.ContainsFunc(p.seen.Joined(m.names), changes) {
		return "", nil
	}
	drains := m.maintenance(p.Command)
	scope, err := drains.scope(p.Command, p.seen, m.names)
	if err != nil {
		return "", err
	}
	moving, words := lists.Filter(scope.Targets, drains.pending), "drain each node, move it back to its former runtime and check it: "
	for _, t := range moving {
		p.Add(preflight.RuntimeMove(t, p.Waived))
		if !t.ReturnsToRuntime() {
			p.need(t, []spec.Artifact{t.Programs.Containerd, t.Programs.Runc, t.Programs.Crictl}, nil)
			words = "drain each node, move it to containerd and check it: "
		}
		p.changesCore = p.changesCore || t.ControlPlane
	}
	batches := planner.Batches(scope, moving)
	p.Scope, p.Later, p.drainsForecast = scope, append(p.Later, planRuntimeMoves(scope)...), true
	p.sketch = drains.sketch(scope, batches)
	p.Warn(adopt.MoveWarnings(scope)...)
	_, err = drains.forecast(ctx, p.Command, p.Proposal, batches)
	return words + describeBatches(batches), err
}

func (m runtimeMove) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, err := c.SurveyRunning(ctx, observe.Request{Hosts: c.Inventory.WithCore(m.names)})
	if err != nil {
		return nil, err
	}
	drains := m.maintenance(c)
	scope, err := drains.scope(c, seen, m.names)
	proposal := engine.NewProposal(seen, scope)
	if err == nil {
		proposal.Then = drains.stages(scope, planner.Batches(scope, lists.Filter(scope.Targets, drains.pending)), "")
	}
	return proposal, err
}

// runtimeRepair finishes the move of a control plane without which there is no API. That node has been drained already.
type runtimeRepair struct{}

func (runtimeRepair) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, err := c.Survey(ctx, observe.Request{Hosts: c.Inventory.Core()})
	if err != nil {
		return nil, err
	}
	midway := lists.Filter(seen.ControlPlanes(), func(name string) bool { return seen.Hosts[name].BetweenRuntimes() })
	scope, err := resolveAt(c, seen, route.Step{Version: seen.Version}, "", midway)
	if err != nil {
		return nil, err
	}
	proposal := engine.NewProposal(seen, scope)
	proposal.Title = "finish the change of runtime"
	proposal.Plan(scope, planner.Work{Steps: planRuntimeMoves(scope), Unchecked: true})
	return proposal, nil
}
