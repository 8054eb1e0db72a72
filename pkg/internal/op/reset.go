package op

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/teardown"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/networks"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Reset takes the cluster off its hosts. It needs no API, since a broken cluster is the usual reason.
type Reset struct{}

// Propose is the whole of it.
func (Reset) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	targets, err := c.Inventory.Limit(c.Limit)
	if err != nil {
		return nil, err
	}
	seen, err := c.Survey(ctx, observe.Request{Hosts: targets})
	if err = cmp.Or(err, seen.RequireOwnership()); err != nil {
		return nil, err
	}
	if len(lists.Except(c.Inventory.ControlPlanes(), targets)) > 0 {
		return nil, &fail.Problem{
			Kind: fail.Usage, ID: "limit-reset", Cause: "--limit leaves out a control plane, and reset is for a whole cluster",
			Next: "Use `kubejet node remove` for single nodes.",
		}
	}
	seen = withWorkersCA(seen, targets)
	scope, _ := asRunning(c, seen) // a broken setting must not stand in the way of a reset

	proposal := engine.NewProposal(seen, scope)
	proposal.Identity = cmp.Or(proposal.Identity, "unfinished")
	proposal.Minority, proposal.Destroys = true, true
	proposal.Notice = engine.Notice{
		Goals: []string{"remove the whole cluster from " + lists.Brief(targets, "hosts")}, Stops: []string{"all, for good"},
		Irreversible: []string{"all objects and Secrets of the cluster are deleted"}, WayBack: "Only `kubejet etcd restore FILE`, if you have a backup.",
	}
	proposal.Warn(c.Inventory.Misspellings(targets)...)
	proposal.Add(seen.RequireReached(func(name string) bool { return slices.Contains(targets, name) && len(seen.Hosts) == 0 }))
	proposal.Incomplete = seen.NotReached(targets, "It still holds its part of the cluster. Run the same command when it is back.")
	proposal.Refuse(unlistedCore(ctx, c, seen))
	for _, name := range seen.Unlisted() {
		proposal.Afterword = append(proposal.Afterword,
			name+" is not in the inventory, and still holds its part of the cluster. List it and run the same command, or reinstall it.")
	}

	var workers, controlPlanes step.Plan
	for _, name := range slices.Backward(lists.Filter(targets, seen.Reached)) {
		proposal.Refuse(mayWipe(seen, name))
		t := bareTarget(seen, scope.Cluster, name)
		if t.ControlPlane {
			controlPlanes = append(controlPlanes, teardown.Clean(t, networks.Traces())...)
			proposal.Afterword = append(proposal.Afterword, backupsLeft(ctx, seen.Runners[name], t)...)
		} else {
			workers = append(workers, teardown.Clean(t, networks.Traces())...)
		}
	}
	for i := range controlPlanes {
		controlPlanes[i].Disrupts = step.WholeControlPlane
	}
	// The control planes go last, so that an interrupted reset still finds the cluster's identity.
	controlPlanes.Require(lists.Map(workers, func(each step.Step) step.Condition { return step.Cleaned.On(each.Host) })...)
	proposal.Plan(scope, planner.Work{Steps: append(workers, controlPlanes...), Unchecked: true})
	return proposal, nil
}

// withWorkersCA lets the workers name the cluster when the control planes are gone already.
func withWorkersCA(seen *observe.Snapshot, targets []string) *observe.Snapshot {
	worker, found := lists.Find(lists.Filter(targets, seen.Reached), func(name string) bool {
		return seen.Hosts[name].Stage != facts.Untouched && seen.Hosts[name].Cluster() != ""
	})
	if seen.CA != nil || !found {
		return seen
	}
	return seen.Assuming(func(site *facts.Site) { site.CA = site.Hosts[worker].Files[spec.CACert].Content })
}

// mayWipe is the refusal for a host that may hold another cluster, or nil.
func mayWipe(seen *observe.Snapshot, name string) error {
	if problem := preflight.Untouchable(seen.Site, name); problem != nil {
		problem.Next = "Check its address in the inventory, or leave it out with --limit '!" + name + "'."
		return problem
	}
	if problem := preflight.Unvouched(seen.Site, name); problem != nil {
		return problem
	}
	return nil
}

// backupsLeft names the backups on a host. A reset leaves them, since they are the only way back from it.
func backupsLeft(ctx context.Context, host remote.Runner, t converge.Target) []string {
	kept, _ := etcd.FindKept(ctx, host, t) // it is only for a note
	return lists.Map(kept, func(each etcd.Kept) string {
		return fmt.Sprintf("%s keeps its backups in %s. They hold the cluster's keys and Secrets: delete them once they are not needed.", t.Name, each.Dir)
	})
}
