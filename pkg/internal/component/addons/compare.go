package addons

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file compares one release with the cluster, to find its State.

func (f *Findings) study(ctx context.Context, r *release) (err error) {
	if f.Client != nil {
		if r.history, err = r.at(f.Client).History(); err != nil {
			return err
		}
	}
	if r.state, err = f.leftAlone(ctx, r); err != nil || r.state != "" {
		return err
	}
	if r.Builtin != nil && r.Builtin.Problem != nil {
		return r.Builtin.Problem
	}
	if err := errors.Join(f.checkHistory(r), f.keepLeft(ctx, r)); err != nil {
		return err
	}
	values, err := r.values(func(wanted *kube.Object) (*kube.Object, error) { return f.upcoming(ctx, r, wanted) })
	if _, missing := errors.AsType[missingValues](err); missing && f.awaitsOthers(r) {
		r.unrendered = err
	} else if err != nil {
		return r.valuesProblem(err)
	}
	// An unchanged release is recognised without fetching its chart, so that `apply` can repair a node while the chart repository is down.
	if r.Chart.Remote() && (r.Chart.File.URL != "" || artifact.ExactVersion(r.Chart.Version)) && !f.listing {
		r.source = r.Chart.Version
	} else if err := f.load(ctx, r); err != nil {
		return err
	}
	if last := r.history.Last; r.handing == nil && last.Deployed() && last.Digest == r.digest() && r.unrendered == nil && sameValues(last.Values, values) && r.sameChart(last) {
		return f.findDrift(ctx, r)
	}
	if r.chart == nil {
		if err := f.load(ctx, r); err != nil {
			return err
		}
	}
	return f.preview(ctx, r, values)
}

// leftAlone returns the state that keeps kubejet from touching the release (Suspended, WithFlux or Unowned), or "" if there is none.
func (f *Findings) leftAlone(ctx context.Context, r *release) (State, error) {
	if r.Suspend {
		return Suspended, nil
	}
	if object, err := f.fluxObject(ctx, r.AddonID); err != nil || object != nil {
		f.warn(&fail.Problem{ID: "addon-left-alone", Cause: fmt.Sprintf("Flux manages the add-on %s, so kubejet leaves it alone", r), Next: "Remove it from the inventory."})
		return WithFlux, err
	}
	_, ours := f.recorded(r.AddonID)
	_, midway := f.Parts[handOverPart(r.AddonID)]
	switch ours = ours || r.history.Last.Digest != ""; {
	case r.Builtin == nil || ours && !midway:
		return "", nil
	case f.HandOver:
		r.handing = &handOver{}
		return "", nil
	case midway:
		f.warn(&fail.Problem{ID: "addon-left-alone", Cause: fmt.Sprintf("the add-on %s is half handed over", r), Next: "Run the same `kubejet addon adopt` again."})
		return Unowned, nil
	}
	if object, err := stored(ctx, f.Client, reference(r.Builtin.Sign)); err != nil || object != nil {
		return Unowned, err
	}
	return "", nil
}

func (f *Findings) fluxObject(ctx context.Context, id spec.AddonID) (*kube.Object, error) {
	for kind := range f.served {
		if kind.Group == "helm.toolkit.fluxcd.io" && kind.Kind == "HelmRelease" {
			return stored(ctx, f.Client, kube.Reference(kind.GroupVersion().String(), kind.Kind, id.Namespace, id.Name))
		}
	}
	return nil, nil
}

func (f *Findings) checkHistory(r *release) error {
	last := r.history.Last
	remove := fmt.Sprintf("Put the old setting back, or run `kubejet addon remove %s` first.", r)
	if record, has := f.recorded(r.AddonID); has && record.Release != r.Release.Name {
		return r.invalid("addon-moved", fmt.Sprintf("is installed as the release %s, which cannot be renamed to %s", record.Release, r.Release.Name), "", remove)
	} else if has && record.Storage != r.Storage {
		return r.invalid("addon-moved", "has another storageNamespace than it was installed with", "", remove)
	}
	switch {
	case last.Revision > 0 && last.Namespace != r.Release.Namespace:
		return r.invalid("addon-moved", fmt.Sprintf("is installed in the namespace %s, and cannot move to %s", last.Namespace, r.Release.Namespace), "", remove)
	case last.Unfinished() && last.Digest == "" && time.Since(last.Began) < r.action(r.history).Timeout:
		return &fail.Problem{
			ID: "addon-busy", Cause: fmt.Sprintf("someone else's helm has been working on the release %s since %s", r.Release.Name, last.Began.UTC().Format(time.TimeOnly+" UTC")),
			Next: "Wait for it to end, then run the same command again.",
		}
	}
	return nil
}

// awaitsOthers reports whether objects that the release needs may be missing only for now: a release that it depends on has yet to be applied or is
// invalid, or there is no cluster to read.
func (f *Findings) awaitsOthers(r *release) bool {
	return f.listing || slices.ContainsFunc(f.before(r), func(other *release) bool { return other.revises() || other.state == Invalid })
}

// upcoming returns an object as it will be when the release is installed: from the plain manifests, from a release that it depends on, or else from
// the cluster. It returns nil if there is no such object.
func (f *Findings) upcoming(ctx context.Context, r *release, wanted *kube.Object) (*kube.Object, error) {
	coming := slices.Clone(f.plain)
	for _, other := range f.before(r) {
		if other.revises() {
			coming = append(coming, other.objects...)
		}
	}
	if object := lookUp(coming, refOf(wanted)); object != nil {
		return object, nil
	}
	return stored(ctx, f.Client, wanted)
}

func (f *Findings) load(ctx context.Context, r *release) (err error) {
	source, content := r.Chart.Path, []byte(r.Chart.Objects)
	if r.Chart.Remote() {
		file, fetched, err := f.Fetch(ctx, r.Chart)
		if err != nil {
			return err
		}
		r.file, content = file, fetched
		source = strings.TrimSpace(r.Chart.Name + " " + r.file.Version)
	}
	switch {
	case r.Chart.Path != "":
		r.chart, err = chart.FromPath(r.Chart.Path)
	case r.Chart.Plain || !r.Chart.Remote():
		r.chart, err = chart.FromManifest(r.Chart.Name, r.Chart.Version, content)
	default:
		r.chart, err = chart.FromArchive(content)
	}
	if err == nil && len(r.Chart.ValuesFiles) > 0 {
		err = r.chart.UseValuesFiles(r.Chart)
	}
	switch {
	case err != nil:
		return r.invalid("addon-chart", "has a chart that Helm cannot load: "+source, err.Error(), "Correct the chart.")
	case !r.Chart.Remote():
		r.source = r.chart.Digest()
	case r.source == "":
		r.source = r.file.Checksum
	}
	return nil
}

// digest leaves out where a chart comes from, so that moving to a mirror or a bundle makes no revision.
func (r *release) digest() string {
	inputs := []any{r.Chart.Name, strings.TrimPrefix(r.source, "v"), r.PostRenderers}
	if len(r.Chart.ValuesFiles) > 0 {
		inputs = append(inputs, r.Chart.ValuesFiles)
	}
	if len(r.left) > 0 {
		inputs = append(inputs, r.left)
	}
	return step.Digest(render.JSON(inputs))
}

// sameChart reports whether the last revision used the wanted chart. It detects a manual `helm upgrade`, which leaves kubejet's digest unchanged.
func (r *release) sameChart(last helm.Stored) bool {
	if r.chart != nil {
		return r.chart.Name == last.Chart && r.chart.Version == last.ChartVersion
	}
	return strings.HasPrefix(r.Chart.Version, "sha256:") || strings.TrimPrefix(r.Chart.Version, "v") == strings.TrimPrefix(last.ChartVersion, "v")
}

func sameValues(a, b json.RawMessage) bool {
	first, errA := chart.Values(a)
	second, errB := chart.Values(b)
	return errA == nil && errB == nil && reflect.DeepEqual(first, second)
}

// preview renders the new revision, and says how it differs from the last.
func (f *Findings) preview(ctx context.Context, r *release, values json.RawMessage) error {
	last := r.history.Last
	head := step.Change{Action: step.Update, What: "the chart " + r.chart.Name + " " + r.chart.Version, Digest: r.revisionDigest(values)}
	switch r.state = Changed; {
	case last.Revision == 0:
		r.state, head.Action = Absent, step.Create
	case !last.Deployed():
		r.state, head.Action, head.What = Unfinished, step.Repair, fmt.Sprintf("%s; revision %d is %s", head.What, last.Revision, last.Status)
	case last.ChartVersion != r.chart.Version:
		head.What += ", now " + last.ChartVersion
	case r.unrendered == nil && !sameValues(last.Values, values):
		head.What = "the values of " + head.What
	}
	r.changes = []step.Change{head}
	kinds := f.served.With(f.plainKinds)
	for _, other := range f.before(r) {
		kinds = kinds.With(other.kinds)
	}
	if r.unrendered == nil || f.listing {
		// A chart that looks up objects in the cluster may fail to render now and succeed later, once the cluster and its dependencies exist.
		if err := r.render(f.Subject, kinds, r.history, values); err != nil && (r.unrendered != nil || r.mayRenderLater(err) && (f.Client == nil || f.awaitsOthers(r) || len(f.plain) > 0)) {
			r.unrendered = cmp.Or(r.unrendered, err)
		} else if err != nil {
			return r.renderProblem(err)
		}
	}
	if r.unrendered != nil {
		why, _, _ := strings.Cut(r.secrets.mask(r.unrendered.Error()), "\n")
		r.changes = append(r.changes, step.Change{Action: step.Create, What: "its objects, which are known only once the add-ons before it are installed: " + why, Shown: true})
		return nil //nolint:nilerr // it is rendered again in its turn, and fails there if it must
	}
	if r.handing != nil {
		return f.previewHandOver(ctx, r)
	}
	if err := r.checkOwners(ctx, f.Client, f.served); err != nil {
		return err
	}
	old, err := r.storedObjects(kinds)
	r.changes = append(r.changes, r.secrets.compare(old, r.objects, last.Revision > 0)...)
	return errors.Join(err, f.previewDefinitions(ctx, r))
}

// previewDefinitions adds the changes to the CRDs of the crds folder, which no revision records.
func (f *Findings) previewDefinitions(ctx context.Context, r *release) error {
	for _, definition := range r.definitions() {
		definition.SetNamespace("")
		live, err := stored(ctx, f.Client, definition)
		switch change := (step.Change{Action: step.Create, What: kube.Describe(definition), Shown: true}); {
		case err != nil:
			return err
		case live == nil:
			r.changes = append(r.changes, change)
		case r.action(r.history).CRDs == spec.ReplaceCRDs:
			change.Action = step.Update
			r.changes = append(r.changes, change)
		}
	}
	return nil
}

func (r *release) storedObjects(kinds kube.Kinds) ([]*kube.Object, error) {
	objects, err := kube.Decode(r.history.Last.Manifest)
	kinds.With(kube.DefinedBy(objects)).Place(objects, r.Release.Namespace)
	return objects, err
}

// findDrift compares the live objects with what the last revision installed.
func (f *Findings) findDrift(ctx context.Context, r *release) (err error) {
	if r.objects, err = r.storedObjects(f.served); err != nil {
		return err
	}
	found := make([]*step.Change, len(r.objects))
	err = each(r.objects, func(i int, object *kube.Object) error {
		live, err := stored(ctx, f.Client, object)
		// A Job or a Pod that has ended may have been cleared away.
		if err != nil || object.GetKind() == "Job" || object.GetKind() == "Pod" || object.GetName() == "" {
			return err
		}
		if r.at(nil).Claim(object); live == nil {
			found[i] = new(converge.Fault(kube.Describe(object) + " is missing"))
			return nil
		}
		if isLeftToItsProgram(object) {
			return nil
		}
		kube.YieldToControllers(object, live)
		if next, err := f.Client.ApplyAs(ctx, object, helm.Manager, true); err != nil {
			f.warn(&fail.Problem{
				ID: "addon-uncompared", Cause: fmt.Sprintf("cannot tell whether %s of the add-on %s has drifted", kube.Describe(object), r),
				Detail: r.secrets.mask(err.Error()), Next: "Correct what the line above names.",
			})
		} else if diff, differs := r.secrets.diff(kube.Bare(live), kube.Bare(next)); differs {
			found[i] = &step.Change{Action: step.Repair, What: kube.Describe(object) + " was edited", Diff: diff}
		}
		return nil
	})
	r.state = Current
	for i, change := range found {
		if change != nil {
			r.state, r.changes, r.drifted = Drifted, append(r.changes, *change), append(r.drifted, r.objects[i])
		}
	}
	if _, has := f.recorded(r.AddonID); !has {
		r.state, r.changes = Drifted, append(r.changes, converge.Fault("kubejet's record of it is missing"))
	}
	return err
}

// isLeftToItsProgram is true for a Secret that the chart makes empty. Its program fills it, and may replace all of it, as the dashboard does.
func isLeftToItsProgram(object *kube.Object) bool {
	entries := func(field string) int {
		found, _ := object.Object[field].(map[string]any)
		return len(found)
	}
	return object.GetKind() == "Secret" && entries("data")+entries("stringData") == 0
}
