package op

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/component/encryption"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/teardown"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// restoreStart starts etcd and the control planes on the backup's data.
type restoreStart struct{ Restore }

func (r restoreStart) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, err := r.look(ctx, c, c.Inventory.Core())
	if err != nil {
		return nil, err
	}
	scope, err := r.resolve(proposal.Seen, coreHosts(proposal.Seen), optionsOf(c))
	if err != nil {
		return nil, err
	}
	proposal.Scope, proposal.Title = scope, "start the control planes"
	steps := slices.Concat(
		planner.Nodes(scope, targetControlPlanes(scope)),
		planner.Etcd(scope), etcd.PlanTurns(scope, targetControlPlanes(scope)), encryption.Plan(scope, false),
		step.Plan{etcd.PlanLeases(), teardown.Prune(c.Inventory.ControlPlanes(), scope.Cluster.Drain)}, etcd.PlanRestoreEnded(scope, r.From.Checksum))
	proposal.Plan(scope, planner.Work{Steps: steps, Unchecked: true})
	return proposal, nil
}

func (r Restore) surveyAll(ctx context.Context, c engine.Command) (*observe.Snapshot, error) {
	return c.SurveyRunning(ctx, observe.Request{Hosts: c.Inventory.Names(), Restoring: &r.From.Record})
}

// restoreKubelets drains the nodes that an upgrade has taken past the backup's version, and gives them their old kubelet.
type restoreKubelets struct{ Restore }

func (r restoreKubelets) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, err := r.surveyAll(ctx, c)
	if err != nil {
		return nil, err
	}
	takeBack := maintenance{
		command: "etcd restore", resolver: r.resolver, options: optionsOf(c), pending: needsNewPrograms, work: applyToTargets, restoring: &r.From.Record,
	}
	scope, err := takeBack.scope(c, seen, r.nodesAhead(seen, c.Inventory.Names()))
	proposal := engine.NewProposal(seen, scope)
	if err != nil || len(scope.Targets) == 0 {
		return proposal, err
	}
	proposal.Title, proposal.Then = "point the workers at the control planes", takeBack.stages(scope, planner.Batches(scope, scope.Targets), "")
	// The proxies come first, since no pod ends on a node that reaches no control plane.
	scope = scope.Only(converge.Named())
	proposal.Plan(scope, planner.Work{Steps: apiproxy.PlanServers(scope, adopt.For(seen.Site).Proxy, nil, false), Unchecked: true})
	return proposal, nil
}

// restoreFinish is `apply` at the backup's version, and checks every node.
type restoreFinish struct{ Restore }

func (r restoreFinish) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, err := r.surveyAll(ctx, c)
	if err != nil {
		return nil, err
	}
	// A kubelet of another minor must not be replaced without a drain.
	targets := lists.Reject(seen.Joined(c.Inventory.Names()), func(name string) bool {
		version, err := spec.ParseVersion(seen.Hosts[name].Programs["kubelet"].Version)
		return err == nil && version.Minor != r.From.Version.Minor || outlivesCA(seen, name)
	})
	options := optionsOf(c)
	options.CheckAll = true
	scope, err := r.resolve(seen, targets, options)
	if err != nil {
		return nil, err
	}
	proposal := engine.NewProposal(seen, scope)
	proposal.Title = "update and check the nodes"
	proposal.Warn(seen.LeftOut()...)
	warnOfMissedProxies(scope, proposal, nil)
	work := planner.Everything(scope, true)
	proposal.Plan(scope, work)

	proposal.Incomplete = seen.NotReached(c.Inventory.Names(), "Once it is back, run `kubejet apply`.")
	for _, name := range r.nodesAhead(seen, c.Inventory.Names()) {
		proposal.Incomplete = errors.Join(proposal.Incomplete, &fail.Problem{
			Kind: fail.Pending, ID: "host-left-out", Host: name, Cause: "its kubelet is newer than the restored cluster, and it was away for its drain",
			Next: "Remove it and add it again.",
		})
	}
	for _, name := range lists.Filter(c.Inventory.Names(), func(name string) bool { return outlivesCA(seen, name) }) {
		proposal.Incomplete = errors.Join(proposal.Incomplete, &fail.Problem{
			Kind: fail.Pending, ID: "host-left-out", Host: name, Cause: "it has the CA of a later rotation, whose key was lost with the control planes, so they got the backup's old one",
			Next: "Remove it and add it again. Then run `kubejet certs rotate-ca`, since the credentials from before that rotation work again.",
		})
	}
	for _, t := range lists.Filter(scope.Targets, func(t converge.Target) bool { return t.Object() == nil }) {
		proposal.Afterword = append(proposal.Afterword,
			t.Name+" joined after the backup was taken. Remove it and add it again, since its pod range may have changed.")
	}
	for _, name := range seen.Unlisted() {
		proposal.Afterword = append(proposal.Afterword,
			fmt.Sprintf("%s is in the backup and not in the inventory. If it is gone, run `kubejet node remove %[1]s --dead`.", name))
	}
	return proposal, nil
}
