package addons

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// groupPlain sorts the plain objects into units. A layer's first unit runs before its releases.
// An object goes into a later one if a release of this run brings its kind, its namespace, or a webhook that changes its pods.
func (f *Findings) groupPlain() {
	f.groups = []*unit{{name: groupName(spec.AddonID{}), absent: map[ref]bool{}}}
	for _, object := range f.plain {
		layer := f.layerOf[object]
		// Any layer may rely on these, and they rely on nothing.
		if comesFirst(object) {
			layer = spec.AddonID{}
		}
		name := groupName(layer)
		after := func(r *release) {
			if r != nil && !strings.Contains(name+":", ":"+r.String()+":") {
				name += ":" + r.String()
			}
		}
		if definer := f.definer(object); definer != nil {
			definer.kinds.Place([]*kube.Object{object}, metav1.NamespaceDefault)
			after(definer)
		} else if !f.served.Has(object) && !f.plainKinds.Has(object) && !kube.BuiltIn(object) {
			name += ":last"
		}
		if !f.namespaces[object.GetNamespace()] {
			after(f.maker(object.GetNamespace()))
		}
		for _, injector := range f.injectors(object, layer) {
			after(injector)
		}
		i := slices.IndexFunc(f.groups, func(group *unit) bool { return group.name == name })
		if i < 0 {
			i, f.groups = len(f.groups), append(f.groups, &unit{name: name, layer: layer, absent: map[ref]bool{}})
		}
		f.groups[i].objects = append(f.groups[i].objects, object)
	}
}

// groupName is that of a layer's first unit.
func groupName(layer spec.AddonID) string {
	if layer == (spec.AddonID{}) {
		return "manifests"
	}
	return "layer:" + layer.String()
}

func comesFirst(object *kube.Object) bool {
	return object.GetKind() == "Namespace" || object.GetKind() == kube.DefinitionKind
}

// comparePlain compares the plain objects with the cluster, and keeps in each group only those that differ.
func (f *Findings) comparePlain(ctx context.Context) (errs error) {
	f.plainStates = map[*kube.Object]State{}
	for _, group := range f.groups {
		changes, problems := make([]step.Change, len(group.objects)), make([]error, len(group.objects))
		errs = errors.Join(errs, each(group.objects, func(i int, object *kube.Object) (err error) {
			var live *kube.Object
			if f.served.Has(object) {
				live, err = stored(ctx, f.Client, object)
			}
			changes[i], problems[i] = f.compareObject(ctx, object, live)
			return err
		}), errors.Join(problems...))
		all := group.objects
		group.objects = nil
		for i, change := range changes {
			f.plainStates[all[i]] = plainState(change, problems[i])
			if change.Action != "" {
				group.objects, group.changes, group.absent[refOf(all[i])] = append(group.objects, all[i]), append(group.changes, change), change.Action == step.Create
			}
		}
	}
	for _, group := range f.groups {
		group.follow(f.groups[0], "")
	}
	return errs
}

func plainState(change step.Change, problem error) State {
	switch {
	case problem != nil:
		return Invalid
	case change.Action == step.Create:
		return Absent
	case change.Action != "":
		return Changed
	}
	return Current
}

func (f *Findings) compareObject(ctx context.Context, object, live *kube.Object) (step.Change, error) {
	change := step.Change{Action: step.Update, What: kube.Describe(object), Digest: step.Digest(render.JSON(object.Object))}
	if live == nil {
		change.Action = step.Create
	} else if strings.EqualFold(object.GetAnnotations()["kustomize.toolkit.fluxcd.io/ssa"], "IfNotPresent") {
		return step.Change{}, nil
	}
	if f.Client == nil || !f.served.Has(object) {
		return change, nil
	}
	next, err := f.Client.ApplyAs(ctx, object, kube.Manager, true)
	switch {
	// Only an error for a built-in kind is final. A custom object may be accepted once this run has changed its CRD or webhook.
	case err != nil && kube.BuiltIn(object) && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || strings.Contains(err.Error(), "typed patch object")):
		problem := &fail.Problem{Kind: fail.Usage, ID: "addon-invalid", Where: f.where[object], Cause: "the cluster refuses " + change.What, Detail: err.Error(), Next: "Correct it."}
		if object.GetKind() == "Secret" {
			problem.Detail, problem.Next = "", "Check that each value is text, in base64 under data, and that its type has not changed."
		}
		return change, problem
	case err != nil || live == nil:
		return change, nil //nolint:nilerr // the real apply reports what is still wrong by then
	}
	var differs bool
	if change.Diff, differs = (secrets{}).diff(kube.Bare(live), kube.Bare(next)); !differs {
		return step.Change{}, nil
	}
	return change, nil
}

func (f *Findings) applyPlain(ctx context.Context, job *step.Job, group *unit) error {
	if err := group.makeNamespaces(ctx, job); err != nil {
		return err
	}
	if images := (&unit{objects: f.plain}).images(); len(images) > 0 {
		if err := saveRecord(ctx, job, facts.Addon{Images: images}); err != nil {
			return err
		}
	}
	for _, first := range []bool{true, false} {
		for _, object := range group.objects {
			if comesFirst(object) != first {
				continue
			}
			if err := apply(ctx, job, object, kube.Manager, spec.DefaultAction.Timeout); err != nil {
				return &fail.Problem{
					ID: "addon-failed", Where: f.where[object], Cause: "the API server rejects " + kube.Describe(object), Detail: err.Error(), Err: err,
					Next: "Correct what the lines above name, then run the same command again.",
				}
			}
		}
	}
	return nil
}
