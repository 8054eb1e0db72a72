package op

import (
	"context"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
)

// AddNodes joins hosts at the cluster's version, and leaves the rest of the cluster as it is.
type AddNodes struct{ Names []string }

// Propose reads the cluster and the named hosts, and plans their join in one stage.
func (a AddNodes) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	if err := c.Inventory.RequireListed(a.Names); err != nil {
		return nil, err
	}
	seen, err := c.SurveyRunning(ctx, observe.Request{Hosts: c.Inventory.Affected(a.Names)})
	if err != nil {
		return nil, err
	}
	if !seen.API.Has(facts.KubeadmConfigPart) || !seen.API.Has(facts.BootstrapPart) {
		return nil, &fail.Problem{
			ID: "install-unfinished", Cause: "the cluster's install was interrupted", Next: "Finish it with `kubejet apply`, which adds these hosts too.",
		}
	}
	proposal, err := a.plan(c, seen)
	if err != nil {
		return nil, err
	}
	for _, t := range proposal.Scope.Targets {
		if t.Working() && !t.Unchecked() && len(proposal.Steps().On(t.Name)) > 0 {
			proposal.Warn(&fail.Problem{
				ID: "already-member", Host: t.Name, Cause: "it has joined already, and differs from the inventory; the plan mends that",
			})
		}
	}
	return proposal, nil
}

func (a AddNodes) plan(c engine.Command, seen *observe.Snapshot) (*engine.Proposal, error) {
	v := convergence{Command: c, seen: seen, targets: a.Names, resolver: c.Inventory.Resolver(seen.Site, true), purpose: resolve.Joining, options: optionsOf(c)}
	if c.Inventory.IncludesCore(a.Names) {
		v.resolver, v.purpose = v.resolver.WithControlPlanes(), resolve.Growing
	}
	return v.propose(seen.RequireReached(lists.In(a.Names)))
}
