package ops

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file is the end of a restore, with the control planes up again.

const restoreCommand = "etcd restore"

// bringAlong is `apply` at the backup's version, and checks every node.
func (r restore) bringAlong(ctx context.Context) (*Proposal, error) {
	site, err := r.surveyCluster(ctx, r.Inventory.Names())
	if err != nil {
		return nil, err
	}
	ahead := r.nodesAhead(site, r.Inventory.Names())
	// A kubelet that an upgrade had yet to reach is not to be replaced without a drain, and neither is one that has to go back.
	targets := slices.DeleteFunc(except(r.joined(site, r.Inventory.Names()), ahead), func(name string) bool {
		version, err := spec.ParseVersion(site.Hosts[name].Programs["kubelet"].Version)
		return err == nil && version.Minor < r.from.Version.Minor
	})
	scope, err := r.resolve(site, targets)
	if err != nil {
		return nil, err
	}
	proposal := &Proposal{Identity: site.Identity(), Scope: scope, Title: "bring the nodes along"}
	proposal.Warnings = leftOut(site)
	warnOfMissedProxies(scope, proposal, nil)
	if len(ahead) > 0 {
		return r.takeBack(proposal, ahead)
	}
	for _, t := range scope.Targets {
		if t.Seen.Owed[spec.CheckOwed] = true; t.Object() == nil {
			proposal.Afterword = append(proposal.Afterword, t.Name+" joined after the backup was taken. Remove it and add it again, since its pod range may have changed.")
		}
	}
	proposal.Plan = planNodes(scope, true)
	proposal.Incomplete = notReached(site, r.Inventory.Names(), "Once it is back, run `kubejet apply`.")
	for _, name := range r.unlistedNames(site) {
		proposal.Afterword = append(proposal.Afterword, fmt.Sprintf("%s is in the backup and not in the inventory. If it is gone, run `kubejet node remove %[1]s --dead`.", name))
	}
	return proposal, nil
}

// takeBack drains the nodes that an upgrade has taken past the backup's version, and gives them their old kubelet.
// Their proxies come first, since no pod ends on a node that reaches no control plane.
func (r restore) takeBack(proposal *Proposal, ahead []string) (*Proposal, error) {
	back := round{
		Session: r.Session, command: restoreCommand, awaits: needsNewPrograms, work: applyToTargets,
		resolve: func(site *facts.Site, names []string) (converge.Scope, *resolve.Resolver, error) {
			resolver := r.resolver(site)
			scope, err := r.scope(site, resolver, names)
			return scope, resolver, err
		},
	}
	scope, err := back.scope(proposal.Scope.Site, ahead)
	if err != nil {
		return nil, err
	}
	proposal.Title, proposal.Plan = "point the workers at the control planes", apiproxy.PlanServers(scope.Only(func(converge.Target) bool { return false }), nil, false)
	proposal.Next = back.from(turns(scope, scope.Targets), r.bringAlong)
	return proposal, nil
}
