package op

import (
	"context"
	"fmt"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/route"
)

// networkUpgrade lets the pod network catch up with control planes that have outgrown it, and that will go on without the nodes.
type networkUpgrade struct {
	to   route.Step
	etcd string
	// names are the hosts of --limit.
	names []string
}

func (u networkUpgrade) prepare(_ context.Context, p *preparation) (string, error) {
	scope, err := resolveAt(p.Command, p.seen, u.to, u.etcd, u.names)
	if err != nil {
		return "", err
	}
	steps, network := earlyNetwork(scope), scope.Cluster.Network
	if len(steps) == 0 || network.Manifest.Version == p.network {
		return "", nil
	}
	p.network = network.Manifest.Version
	for _, t := range scope.Targets {
		p.need(t, nil, lists.Filter(t.Cluster.ImagesOf(t.Node), lists.In(network.Images())))
	}
	p.needsAll, p.Later = true, append(p.Later, steps...)
	p.sketch = sketch(scope, planner.Work{Steps: steps, Unchecked: true})
	return fmt.Sprintf("update %s to %s, which supports Kubernetes %s", network.Plugin, network.Manifest.Version, u.to.Version.Line()), nil
}

func (u networkUpgrade) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, scope, err := lookAtNodes(ctx, c, u.to, u.names)
	if err != nil {
		return nil, err
	}
	proposal := engine.NewProposal(seen, scope)
	proposal.Title = "the pod network to " + scope.Cluster.Network.Manifest.Version
	proposal.Plan(scope, planner.Work{Steps: earlyNetwork(scope), Unchecked: true})
	return proposal, nil
}
