package addons

import (
	"context"
	"errors"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file orders the units by Flux's Kustomizations, and waits for a layer's objects where it asks for that.

func (f *Findings) layer(id spec.AddonID) spec.Layer {
	found, _ := lists.Find(f.Wanted.Layers, func(layer spec.Layer) bool { return layer.AddonID == id })
	return found
}

// comesAfter reports whether a release waits for the plain objects of this layer, by its own layer or through another release.
func (f *Findings) comesAfter(r *release, layer spec.AddonID) bool {
	return slices.ContainsFunc(append(f.before(r), r), func(each *release) bool { return slices.Contains(f.layer(each.Layer).Applied, layer) })
}

// injectors are the releases of this run whose webhooks change pods, if the object has any. A pod made before them would lack its sidecar.
func (f *Findings) injectors(object *kube.Object, layer spec.AddonID) []*release {
	if !slices.Contains([]string{"Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job"}, object.GetKind()) {
		return nil
	}
	return lists.Filter(f.releases, func(r *release) bool {
		return r.revises() && slices.ContainsFunc(r.objects, changesPods) && !f.comesAfter(r, layer)
	})
}

func changesPods(object *kube.Object) bool {
	if object.GetKind() != "MutatingWebhookConfiguration" {
		return false
	}
	// Some controllers fill their rules in once they run.
	resources := render.Texts(object.Object["webhooks"], func(key string) bool { return key == "resources" })
	return len(resources) == 0 || slices.Contains(resources, "pods") || slices.Contains(resources, "*")
}

// compareLayers adds a unit for each layer whose checks have yet to pass.
func (f *Findings) compareLayers(ctx context.Context) (errs error) {
	for _, layer := range f.Wanted.Layers {
		objects := lists.Map(layer.Checks, reference)
		if layer.ChecksAll {
			objects = lists.Filter(f.plain, func(object *kube.Object) bool { return f.layerOf[object] == layer.AddonID && !comesFirst(object) })
		}
		if len(objects) == 0 {
			continue
		}
		wait := &unit{name: "ready:" + layer.String(), layer: layer.AddonID, checks: &layer}
		unready := make([]bool, len(objects))
		errs = errors.Join(errs, each(objects, func(i int, object *kube.Object) (err error) {
			var live *kube.Object
			if f.served.Has(object) {
				live, err = stored(ctx, f.Client, object)
			}
			lacks, _ := readiness(live, true)
			unready[i] = lacks != ""
			return err
		}))
		changes := slices.ContainsFunc(f.units(), func(u *unit) bool { return u.layer == layer.AddonID && u.pending() })
		if changes || slices.Contains(unready, true) {
			wait.awaited, wait.changes = objects, []step.Change{{Action: step.Update, What: "nothing, but the layers after it wait until its objects are ready"}}
		}
		f.waits = append(f.waits, wait)
	}
	return errs
}

// linkLayer has a unit wait for all that its layer does, and for what comes earlier in the layer itself.
func (f *Findings) linkLayer(u *unit) {
	layer := f.layer(u.layer)
	for _, group := range f.groups {
		switch {
		case slices.Contains(layer.Applied, group.layer):
			u.follow(group, "is in a layer that comes after")
		case group.layer == u.layer && (u.checks != nil || group.name == groupName(u.layer)):
			u.follow(group, "")
		}
	}
	for _, wait := range f.waits {
		if slices.Contains(layer.Ready, wait.layer) {
			u.follow(wait, "is in a layer that waits for")
		}
	}
	for _, r := range f.releases {
		// A check may be for an object of a release, whose time is its own.
		if slices.Contains(layer.Releases, r.AddonID) || u.checks != nil && r.Layer == u.layer && !r.Suspend {
			u.follow(&r.unit, "is in a layer that waits for")
		}
	}
}

func awaitLayer(ctx context.Context, job *step.Job, u *unit) error {
	err := waits{ctx, job, nil}.Ready(u.awaited, true, u.checks.Timeout)
	if !step.Failed(ctx, err) {
		return err
	}
	return &fail.Problem{
		ID: "addon-failed", Where: u.checks.Where, Cause: "the objects of the Kustomization " + u.layer.String() + " do not get ready", Detail: err.Error(),
		Next: "Correct what the lines above name, or give it a longer timeout. Then run the same command again.",
	}
}
