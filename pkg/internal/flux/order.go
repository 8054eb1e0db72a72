package flux

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file works out what each layer waits for. Flux starts a layer once those that it depends on are ready.
// A layer is ready when it is applied and, if it has wait or healthChecks, when those pass.

type ordering struct {
	*folder
	releases []spec.Addon
	starts   map[*layer]*spec.Layer
	// path holds the layers whose start is being worked out, to find a cycle.
	path []*layer
}

func (f *folder) orderLayers(addons *spec.Addons) {
	o := &ordering{folder: f, releases: addons.Releases, starts: map[*layer]*spec.Layer{}}
	for _, l := range f.layers {
		if l == f.bootstrap {
			continue
		}
		start := o.start(l)
		addons.Layers = append(addons.Layers, *start)
		for i, release := range addons.Releases {
			if release.Layer == l.name() {
				addons.Releases[i].After = start.Releases
			}
		}
		f.warnOfExpressions(l.doc, l.CheckExpressions, l.DependsOn)
	}
}

// start is the layer with all that comes before it.
func (o *ordering) start(l *layer) *spec.Layer {
	if i := slices.Index(o.path, l); i >= 0 {
		names := lists.Map(append(slices.Clone(o.path[i:]), l), func(each *layer) string { return each.name().String() })
		o.problems = append(o.problems, &fail.Problem{
			Kind: fail.Usage, ID: "addon-cycle", Where: l.doc.where, Cause: "these Kustomizations wait for each other, so none can start",
			Detail: strings.Join(names, " -> "), Next: "Remove one of these entries of dependsOn.",
		})
		return &spec.Layer{}
	} else if known := o.starts[l]; known != nil {
		return known
	}
	o.path = append(o.path, l)
	defer func() { o.path = o.path[:len(o.path)-1] }()

	start := &spec.Layer{AddonID: l.name(), Where: l.doc.where, Timeout: cmp.Or(l.Timeout, &metav1.Duration{Duration: spec.DefaultAction.Timeout}).Duration}
	start.ChecksAll = l.Wait && !l.suspended()
	for _, check := range l.Checks {
		if !l.Wait && !l.suspended() && !strings.Contains(check.APIVersion, ".toolkit.fluxcd.io") && check.Kind != helmRelease && check.Kind != "Kustomization" {
			start.Checks = append(start.Checks, spec.ObjectName{APIVersion: cmp.Or(check.APIVersion, "apps/v1"), Kind: check.Kind, Namespace: check.Namespace, Name: check.Name})
		}
	}
	if parent := l.doc.layer; parent != nil {
		o.afterApplied(start, parent)
	}
	for _, each := range l.DependsOn {
		id := spec.AddonID{Namespace: cmp.Or(each.Namespace, l.name().Namespace), Name: each.Name}
		switch other := o.layerNamed(id); {
		case other != nil && other != o.bootstrap:
			o.afterReady(start, other)
		// The folder itself comes before every layer.
		case other == nil && id.Name != fluxSystem && len(o.problems) == 0:
			o.lacks(l.doc, "depends on "+id.String()+", which is no Kustomization of the folder", "Add it, or correct the name and the namespace.")
		}
	}
	o.starts[l] = start
	return start
}

func (o *ordering) afterApplied(start *spec.Layer, other *layer) {
	before := o.start(other)
	start.Applied = union(start.Applied, append(slices.Clone(before.Applied), other.name()))
	start.Ready, start.Releases = union(start.Ready, before.Ready), union(start.Releases, before.Releases)
}

func (o *ordering) afterReady(start *spec.Layer, other *layer) {
	if slices.Contains(start.Ready, other.name()) {
		return
	}
	o.afterApplied(start, other)
	start.Ready = append(start.Ready, other.name())
	awaits := func(kind string, id, in spec.AddonID) bool {
		if other.Wait {
			return in == other.name()
		}
		return slices.ContainsFunc(other.Checks, func(check healthCheck) bool {
			return check.Kind == kind && check.Name == id.Name && cmp.Or(check.Namespace, id.Namespace) == id.Namespace
		})
	}
	for _, release := range o.releases {
		if awaits(helmRelease, release.AddonID, release.Layer) {
			start.Releases = union(start.Releases, []spec.AddonID{release.AddonID})
		}
	}
	for _, inner := range o.layers {
		if inner != o.bootstrap && awaits("Kustomization", inner.name(), inner.doc.layer.name()) {
			o.afterReady(start, inner)
		}
	}
}

func union(ids, more []spec.AddonID) []spec.AddonID {
	return slices.Concat(ids, lists.Except(more, ids))
}
