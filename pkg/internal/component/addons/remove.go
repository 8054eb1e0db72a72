package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Removal uninstalls add-ons that kubejet has installed.
type Removal struct {
	Plan      step.Plan
	Afterword []string
	Warnings  []*fail.Problem
}

// PlanRemoval plans the removal of the named add-ons. A name may be given with or without its namespace. No chart is needed.
func PlanRemoval(ctx context.Context, subject Subject, names []string, acceptDataLoss bool) (removal Removal, errs error) {
	f, err := begin(ctx, subject)
	if err != nil {
		return removal, err
	}
	var leaving []facts.Addon
	for _, name := range names {
		found := lists.Reject(f.Recorded, func(addon facts.Addon) bool {
			return addon.Release == "" || addon.Name != name && addon.String() != name
		})
		switch {
		case len(found) > 1:
			errs = errors.Join(errs, &fail.Problem{Kind: fail.Usage, ID: "usage", Cause: "several add-ons are called " + name, Next: fmt.Sprintf("Name it as %s or %s.", found[0].AddonID, found[1].AddonID)})
		case len(found) == 0:
			// This is only a warning, because an earlier run of the same command may have removed the add-on.
			removal.Warnings = append(removal.Warnings, &fail.Problem{ID: "addon-unknown", Cause: "kubejet has installed no add-on called " + name, Next: "`kubejet addon list` shows their names."})
		case !slices.ContainsFunc(leaving, func(addon facts.Addon) bool { return addon.AddonID == found[0].AddonID }):
			leaving = append(leaving, found[0])
		}
	}
	for _, addon := range leaving {
		planned, err := f.planUninstall(addon, leaving, acceptDataLoss)
		if removal.Plan, errs = append(removal.Plan, planned), errors.Join(errs, err); f.find(addon.AddonID) != nil {
			removal.Afterword = append(removal.Afterword, fmt.Sprintf("%s is still in the inventory (%s), so the next `kubejet apply` would install it again.", addon.AddonID, f.find(addon.AddonID).Where))
		}
	}
	return removal, errs
}

func (f *Findings) planUninstall(addon facts.Addon, leaving []facts.Addon, acceptDataLoss bool) (step.Step, error) {
	gone := func(id spec.AddonID) step.Condition { return step.Condition{State: "addon:" + id.String()} }
	at := helm.Release{Client: f.Client, Name: addon.Release, Storage: cmp.Or(addon.Storage, addon.Namespace)}
	history, errs := at.History()
	objects, err := kube.Decode(history.Last.Manifest)
	if errs = errors.Join(errs, err); len(objects) > 0 {
		kinds, err := f.Client.Kinds()
		kinds.Place(objects, history.Last.Namespace)
		errs = errors.Join(errs, err)
	}
	planned := step.Step{
		Name: gone(addon.AddonID).State, Title: "remove the add-on " + addon.String(), Provides: []step.Condition{gone(addon.AddonID)},
		Changes: []step.Change{{Action: step.Delete, What: "the release " + addon.Release}},
		Run: func(ctx context.Context, job *step.Job) error {
			at.Target, at.Waits = cmp.Or(history.Last.Namespace, addon.Namespace), waits{ctx, job, nil}
			if err := at.Uninstall(spec.DefaultAction); err != nil {
				return err
			}
			return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
				return client.DeletePart(ctx, partName(addon.AddonID), nil)
			})
		},
	}
	var precious []string
	for _, object := range slices.DeleteFunc(objects, helm.Kept) {
		planned.Changes = append(planned.Changes, step.Change{Action: step.Delete, What: kube.Describe(object)})
		if slices.Contains([]string{"PersistentVolumeClaim", "PersistentVolume", "Namespace", kube.DefinitionKind}, object.GetKind()) {
			precious = append(precious, kube.Describe(object))
		}
	}
	if len(precious) > 0 && !acceptDataLoss {
		errs = errors.Join(errs, &fail.Problem{
			ID: "data-at-risk", Cause: fmt.Sprintf("removing %s deletes these, with all that they hold", addon.AddonID), Detail: some(precious),
			Next: "Save what you need, then add --accept-data-loss.",
		})
	}
	var dependents []string
	for _, r := range f.releases {
		_, installed := f.recorded(r.AddonID)
		switch {
		case !installed || r.AddonID == addon.AddonID || !slices.Contains(r.DependsOn, addon.AddonID):
		case !slices.ContainsFunc(leaving, func(other facts.Addon) bool { return other.AddonID == r.AddonID }):
			dependents = append(dependents, r.String())
		case !slices.Contains(f.before(r), r):
			planned.Requires = append(planned.Requires, gone(r.AddonID))
		}
	}
	if len(dependents) > 0 {
		errs = errors.Join(errs, &fail.Problem{
			ID: "addon-needed", Cause: fmt.Sprintf("%s is needed by %s", addon.AddonID, strings.Join(dependents, ", ")), Next: "Name those too, or take it out of their dependsOn.",
		})
	}
	return planned, errs
}
