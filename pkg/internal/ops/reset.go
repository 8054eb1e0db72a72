package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/teardown"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Reset proposes to take the cluster off its hosts. It needs no API, since a broken cluster is the usual reason.
func (s *Session) Reset(ctx context.Context) (*Proposal, error) {
	targets, err := s.Inventory.Limit(s.Limit)
	if err != nil {
		return nil, err
	}
	site, err := s.survey(ctx, targets)
	if err != nil {
		return nil, err
	}
	planes := s.Inventory.ControlPlanes()
	if problem := preflight.Ownership(site, planes); problem != nil {
		return nil, problem
	}
	if len(except(planes, targets)) > 0 {
		return nil, &fail.Problem{
			Kind: fail.Usage, ID: "limit-reset", Cause: "--limit leaves out a control plane, and reset is for a whole cluster",
			Next: "Use `kubejet node remove` for single nodes.",
		}
	}
	adoptLeftovers(site, targets)
	scope, _ := s.scope(site, s.Inventory.Resolver(site, true), nil)
	proposal := &Proposal{Identity: cmp.Or(site.Identity(), "unfinished"), Scope: scope, minority: true, destroys: true}
	proposal.Add(unreachable(site, func(name string) bool { return slices.Contains(targets, name) && len(site.Hosts) == 0 }))
	proposal.Incomplete = notReached(site, targets, "It still holds its part of the cluster. Run the same command when it is back.")
	proposal.Refuse(s.unlistedCore(ctx, site))
	for _, name := range s.unlistedNames(site) {
		proposal.Afterword = append(proposal.Afterword, name+" is not in the inventory, and still holds its part of the cluster. List it and run the same command, or reinstall it.")
	}
	var workersCleaned []step.Mark
	for _, name := range slices.Backward(targets) {
		seen := site.Hosts[name]
		if seen == nil {
			continue
		}
		if problem := preflight.Stranger(site, name); problem != nil {
			problem.Next = "Check its address in the inventory, or leave it out with --limit '!" + name + "'."
			proposal.Refuse(problem)
		} else if problem := preflight.Unvouched(site, name); problem != nil {
			proposal.Refuse(problem)
		}
		clean := teardown.Clean(converge.Target{Node: &spec.Node{Machine: s.machines[name]}, Seen: seen})
		proposal.Afterword = append(proposal.Afterword, s.backupsLeft(ctx, scope, name)...)
		// The control planes go last, so that an interrupted reset still finds the cluster's identity.
		if !slices.Contains(planes, name) {
			workersCleaned = append(workersCleaned, step.Cleaned.On(name))
		} else if len(clean) > 0 {
			clean[0].Needs = workersCleaned
		}
		proposal.Plan = append(proposal.Plan, clean...)
	}
	return proposal, nil
}

// adoptLeftovers lets the workers name the cluster when the control planes are gone already.
func adoptLeftovers(site *facts.Site, targets []string) {
	for _, name := range targets {
		if seen := site.Hosts[name]; site.CA == nil && seen != nil && seen.Stage != facts.Untouched && seen.Cluster() != "" {
			site.CA = seen.Files[spec.CACert].Content
		}
	}
}

// backupsLeft names the backups on a host. A reset leaves them, since they are the only way back from it.
func (s *Session) backupsLeft(ctx context.Context, scope converge.Scope, name string) (notes []string) {
	if !s.machines[name].ControlPlane {
		return nil
	}
	kept, _ := etcd.FindKept(ctx, s.hosts[name], converge.Target{Seen: scope.Site.Hosts[name], Cluster: scope.Cluster}) // it is only for a note
	for _, each := range kept {
		notes = append(notes, fmt.Sprintf("%s keeps its backups in %s. They hold the cluster's keys and Secrets: delete them once they are not needed.", name, each.Dir))
	}
	return notes
}
