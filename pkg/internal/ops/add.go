package ops

import (
	"context"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// AddNodes proposes to join the named hosts at the cluster's version. It leaves the rest of the cluster as it is.
func (s *Session) AddNodes(ctx context.Context, names []string) (*Proposal, error) {
	if err := s.requireListed(names); err != nil {
		return nil, err
	}
	site, err := s.surveyCluster(ctx, s.concerned(names))
	if err != nil {
		return nil, err
	}
	proposal := &Proposal{Identity: site.Identity()}
	proposal.Add(unreachable(site, func(name string) bool { return slices.Contains(names, name) }))
	for _, part := range []string{"kubeadm-config", "bootstrap"} {
		if _, applied := site.API.Parts[part]; !applied {
			return nil, &fail.Problem{ID: "install-unfinished", Cause: "the cluster's install was interrupted", Next: "Finish it with `kubejet apply`, which adds these hosts too."}
		}
	}
	if err := s.proposeJoin(proposal, site, names); err != nil {
		return nil, err
	}
	for _, t := range proposal.Scope.Targets {
		if !t.Fresh() && !t.Seen.Owed[spec.CheckOwed] && t.Working() && len(proposal.Plan.On(t.Name)) > 0 {
			proposal.Warnings = append(proposal.Warnings, &fail.Problem{
				ID: "already-member", Host: t.Name, Cause: "it has joined already, and differs from the inventory; the plan mends that",
			})
		}
	}
	return proposal, nil
}

func (s *Session) proposeJoin(proposal *Proposal, site *facts.Site, names []string) error {
	resolver, purpose := s.Inventory.Resolver(site, true), resolve.Joining
	if s.concernsCore(names) {
		resolver, purpose = resolver.WithControlPlanes(), resolve.Growing
	}
	return s.propose(proposal, site, resolver, names, purpose)
}
