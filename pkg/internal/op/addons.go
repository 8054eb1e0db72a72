package op

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/component/addons"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// addonSubject has what could be read of the inventory's add-ons, even with an error. Its Client is nil where there is no API.
func addonSubject(ctx context.Context, seen *observe.Snapshot) (addons.Subject, error) {
	wanted, err := seen.Inventory.Resolver(seen.Site, false).Addons()
	subject := addons.Subject{Wanted: wanted, Recorded: seen.Addons(), Kube: seen.Version}
	if seen.API != nil && len(subject.Recorded)+len(wanted.Releases)+len(wanted.Manifests) > 0 {
		var clientErr error
		subject.Parts = seen.API.Parts
		subject.Client, clientErr = seen.Access.Client(ctx)
		err = errors.Join(err, clientErr)
	}
	return subject, err
}

// toHandOver cuts the subject down to the named add-ons of kubespray's, at the versions that run unless the inventory sets others.
func toHandOver(ctx context.Context, seen *observe.Snapshot, subject addons.Subject, names []string) (addons.Subject, error) {
	running, err := addons.RunningVersions(ctx, subject, names)
	if err != nil {
		return subject, err
	}
	named := lists.In(slices.Collect(maps.Keys(running)))
	maps.DeleteFunc(running, func(_, version string) bool { return version == "" })
	wanted, err := seen.Inventory.Resolver(seen.Site, false).AddonsAt(running)
	subject.Wanted = spec.Addons{Releases: lists.Filter(wanted.Releases, func(addon spec.Addon) bool { return addon.Builtin != nil && named(addon.Builtin.Switch) })}
	subject.Recorded = lists.Filter(subject.Recorded, func(addon facts.Addon) bool { return named(addon.Switch) })
	subject.HandOver = true
	return subject, err
}

// studyAddons fetches the charts as a control plane among the targets would. With names, it studies only the hand-over of those.
func studyAddons(ctx context.Context, c engine.Command, seen *observe.Snapshot, scope converge.Scope, handOver ...string) (*addons.Findings, error) {
	subject, err := addonSubject(ctx, seen)
	if err == nil && len(handOver) > 0 {
		subject, err = toHandOver(ctx, seen, subject, handOver)
	}
	if err != nil {
		return nil, err
	}
	subject.Kube, subject.Sent = scope.Cluster.Version, scope.Cluster.Delivery != spec.Pulled
	subject.Fetch = addons.Fetcher(c.Store, targetControlPlanes(scope)[0].Origin(c.Env(seen)))
	return addons.Study(ctx, subject)
}

// readyForAddons refuses `addon apply` on a cluster that `apply` has yet to finish.
func readyForAddons(proposal *engine.Proposal) error {
	if err := proposal.Seen.RequireRunning(); err != nil {
		return err
	}
	if fresh, found := lists.Find(proposal.Scope.Targets, converge.Target.Fresh); found {
		return &fail.Problem{
			ID: "not-joined", Host: fresh.Name, Cause: "it has yet to join the cluster", Next: "Run `kubejet apply`, which does both, or leave it out with --limit.",
		}
	}
	if !proposal.Scope.TargetsControlPlane() {
		proposal.Refuse(&fail.Problem{
			Kind: fail.Usage, ID: "usage", Cause: "--limit selects no control plane, and add-ons belong to the whole cluster", Next: "Leave it out.",
		})
	}
	return nil
}

// readControlPlanes makes targets of the control planes of a running cluster.
func readControlPlanes(ctx context.Context, c engine.Command) (*observe.Snapshot, converge.Scope, error) {
	seen, err := c.SurveyRunning(ctx, observe.Request{})
	if err != nil {
		return nil, converge.Scope{}, fail.Default(fail.Refused, err)
	}
	scope, err := planner.Resolve(seen, c.Inventory.Resolver(seen.Site, true), seen.ControlPlanes(), optionsOf(c))
	if len(scope.Targets) == 0 {
		return nil, scope, fail.Default(fail.Usage, err)
	}
	return seen, scope, nil
}

// ListAddons reads the cluster. What would stop an apply is only a warning here.
func ListAddons(ctx context.Context, c engine.Command) ([]addons.Row, error) {
	c.Announce("Reading the cluster")
	seen, scope, err := readControlPlanes(ctx, c)
	if err != nil {
		return nil, err
	}
	found, err := studyAddons(ctx, c, seen, scope)
	if found == nil {
		return nil, fail.Default(fail.Refused, err)
	}
	c.Emit.Warn(err)
	return found.Rows()
}

// RemoveAddons uninstalls releases.
type RemoveAddons struct {
	Names          []string
	AcceptDataLoss bool
}

// Propose is the whole of it.
func (r RemoveAddons) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, scope, err := readControlPlanes(ctx, c)
	if err != nil {
		return nil, err
	}
	// A broken file is no reason to keep a release.
	subject, unread := addonSubject(ctx, seen)
	removal, refusal := addons.PlanRemoval(ctx, subject, r.Names, r.AcceptDataLoss)

	proposal := engine.NewProposal(seen, scope)
	proposal.Afterword = removal.Afterword
	proposal.Notice = engine.Notice{Stops: r.Names, WayBack: "Put its files back, and run `kubejet addon apply`. That brings back no data."}
	if r.AcceptDataLoss {
		proposal.Notice.Irreversible = []string{"the data that the warnings above name is deleted"}
	}
	proposal.Warn(append(fail.List(unread), removal.Warnings...)...)
	proposal.Refuse(refusal)
	proposal.Plan(scope, planner.Work{Steps: removal.Plan, Unchecked: true})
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
