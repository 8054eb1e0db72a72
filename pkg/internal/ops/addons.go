package ops

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/component/addons"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// planWithAddons is planApply, and the add-ons wherever that covers the cluster's own objects.
func (s *Session) planWithAddons(ctx context.Context, site *facts.Site, targets []string, only func(step.Step) bool) (*Proposal, error) {
	proposal, err := s.planApply(site, targets, only)
	if err != nil || !site.Founding && site.API == nil || !targetsPlane(proposal.Scope) {
		return proposal, err
	}
	found, err := s.studyAddons(ctx, proposal.Scope)
	if err != nil {
		proposal.Refuse(err)
		return proposal, nil
	}
	plan := found.Plan(proposal.Scope)
	if found.Sent && len(plan) > 0 {
		if len(proposal.Scope.Unserved()) > 0 {
			proposal.Warnings = append(proposal.Warnings, &fail.Problem{
				ID: "images-held-back", Cause: "the add-ons are left as they are, since this run cannot send their images to every node", Next: "Run the command once for all hosts.",
			})
			return proposal, nil
		}
		s.studiedImages = found.Images()
		if proposal, err = s.planApply(site, targets, only); err != nil {
			return nil, err
		}
	}
	proposal.Plan, proposal.Warnings = append(proposal.Plan, plan...), append(proposal.Warnings, found.Warnings...)
	return proposal, nil
}

// addonImages are those that every node has to be sent, since it cannot pull.
func (s *Session) addonImages(site *facts.Site) []spec.Image {
	names := slices.Clone(s.studiedImages)
	for _, addon := range site.Addons() {
		names = append(names, addon.Images...)
	}
	return addons.Images(names)
}

func fetcher(store *artifact.Store, via artifact.Vantage) func(context.Context, spec.Chart) (spec.Artifact, []byte, error) {
	return func(ctx context.Context, chart spec.Chart) (spec.Artifact, []byte, error) {
		file, err := store.Chart(ctx, chart, via)
		if err != nil {
			return file, nil, err
		}
		content, err := store.ReadFile(file)
		return file, content, err
	}
}

// subject has what could be read of the inventory's add-ons, even with an error. Its Client is nil where there is no API.
func (s *Session) subject(ctx context.Context, site *facts.Site) (subject addons.Subject, err error) {
	subject.Recorded, subject.Kube = site.Addons(), site.Version
	if subject.Wanted, err = s.Inventory.Resolver(site, false).Addons(); site.API != nil && len(subject.Recorded)+len(subject.Wanted.Releases)+len(subject.Wanted.Manifests) > 0 {
		var clientErr error
		subject.Client, clientErr = s.api.Client(ctx)
		err = errors.Join(err, clientErr)
	}
	return subject, err
}

func (s *Session) studyAddons(ctx context.Context, scope converge.Scope) (*addons.Findings, error) {
	subject, err := s.subject(ctx, scope.Site)
	if err != nil {
		return nil, err
	}
	from := scope.Targets[slices.IndexFunc(scope.Targets, isPlane)]
	subject.Kube, subject.Sent, subject.Fetch = scope.Cluster.Version, scope.Cluster.Delivery != spec.Pulled, fetcher(s.Store, from.Vantage(s.env()))
	return addons.Study(ctx, subject)
}

// ApplyAddons proposes the add-ons' part of `apply`, with what the nodes need to get their images.
func (s *Session) ApplyAddons(ctx context.Context) (*Proposal, error) {
	proposal, err := s.apply(ctx, func(each step.Step) bool { return each.Name == "registries" || each.Name == "images" })
	if err != nil || proposal.Scope.Site == nil {
		return proposal, err
	}
	scope := proposal.Scope
	if err := s.requireCluster(scope.Site); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(scope.Targets, converge.Target.Fresh); i >= 0 {
		return nil, &fail.Problem{ID: "not-joined", Host: scope.Targets[i].Name, Cause: "it has yet to join the cluster", Next: "Run `kubejet apply`, which does both, or leave it out with --limit."}
	}
	if !targetsPlane(scope) {
		proposal.Refuse(&fail.Problem{Kind: fail.Usage, ID: "usage", Cause: "--limit selects no control plane, and add-ons belong to the whole cluster", Next: "Leave it out."})
	}
	return proposal, nil
}

// planes reads the control planes of a running cluster.
func (s *Session) planes(ctx context.Context) (converge.Scope, error) {
	site, err := s.surveyCluster(ctx, nil)
	if err != nil {
		return converge.Scope{}, fail.Default(fail.Refused, err)
	}
	scope, err := s.scope(site, s.Inventory.Resolver(site, true), s.ownControlPlanes(site))
	if len(scope.Targets) == 0 {
		return scope, fail.Default(fail.Usage, err)
	}
	return scope, nil
}

// ListAddons reads the cluster. What would stop an apply is only a warning here.
func (s *Session) ListAddons(ctx context.Context) ([]addons.Row, error) {
	s.Emit(event.Event{Kind: event.Phase, Text: "Reading the cluster"})
	scope, err := s.planes(ctx)
	if err != nil {
		return nil, err
	}
	found, err := s.studyAddons(ctx, scope)
	if found == nil {
		return nil, fail.Default(fail.Refused, err)
	}
	s.Emit.Warn(err)
	return found.Rows()
}

// RemoveAddons proposes to uninstall releases.
func (s *Session) RemoveAddons(ctx context.Context, names []string, acceptDataLoss bool) (*Proposal, error) {
	scope, err := s.planes(ctx)
	if err != nil {
		return nil, err
	}
	proposal := &Proposal{Identity: scope.Site.Identity(), Scope: scope}
	// A broken file is no reason to keep a release.
	subject, err := s.subject(ctx, scope.Site)
	removal, refusal := addons.PlanRemoval(ctx, subject, names, acceptDataLoss)
	proposal.Plan, proposal.Afterword, proposal.Warnings = removal.Plan, removal.Afterword, slices.Concat(fail.List(err), removal.Warnings)
	proposal.Refuse(refusal)
	return proposal, nil
}

// CheckAddons is what `inventory check` can tell of their order.
func CheckAddons(inv *resolve.Inventory) error {
	wanted, _ := inv.Resolver(&facts.Site{Founding: true}, false).Addons() // the inventory's own check reports it
	return addons.CheckOrder(wanted)
}

// ContentHash changes with the inventory's files, its add-ons' files and their local charts, wherever they are checked out.
func ContentHash(inv *resolve.Inventory) string {
	wanted, _ := inv.Resolver(&facts.Site{Founding: true}, false).Addons() // the inventory's own check reports what cannot be read
	sums := inv.Sums()
	for _, file := range wanted.Files {
		content, _ := os.ReadFile(file)
		sums = append(sums, step.Digest(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))))
	}
	for _, release := range wanted.Releases {
		if release.Chart.Path == "" {
			continue
		}
		if local, err := chart.FromPath(release.Chart.Path); err == nil {
			sums = append(sums, local.Digest())
		}
	}
	slices.Sort(sums)
	return step.Digest(render.JSON(sums))
}
