package addons

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// This file works out which other units each unit must wait for.

// definer returns the release of this run that defines an object's kind, and maker the one that renders a namespace. Either may return nil.
func (f *Findings) definer(object *kube.Object) *release {
	return f.first(func(r *release) bool { return r.revises() && r.kinds.Has(object) })
}

func (f *Findings) maker(namespace string) *release {
	return f.first(func(r *release) bool {
		return r.revises() && lookUp(r.objects, ref{kind: "Namespace", name: namespace}) != nil
	})
}

// link sets the needs and the namespaces of each pending unit.
// A unit waits for its dependsOn, and for the units that create its kinds and namespaces.
func (f *Findings) link() (errs error) {
	for _, u := range f.units() {
		if !u.pending() {
			continue
		}
		r, objects := u.release, u.objects
		var namespaces []string
		if f.linkLayer(u); u.checks != nil {
			continue
		}
		if r != nil {
			u.follow(f.groups[0], "")
			for _, id := range r.DependsOn {
				if other := f.find(id); other != nil {
					u.follow(&other.unit, "depends on")
				}
			}
			if !r.revises() {
				continue
			}
			for _, source := range r.ValuesFrom {
				for _, group := range f.groups {
					if lookUp(group.objects, ref{"", source.Kind, r.Namespace, source.Name}) != nil {
						u.follow(group, "takes values from")
					}
				}
			}
			objects, namespaces = slices.Concat(objects, r.extras), []string{r.at(nil).Storage}
		}
		for _, object := range objects {
			errs, namespaces = errors.Join(errs, f.linkKind(u, object)), append(namespaces, object.GetNamespace())
			if r == nil {
				for _, injector := range f.injectors(object, u.layer) {
					u.follow(&injector.unit, "has pods that are changed by the webhook of")
				}
			}
		}
		if r != nil && (r.CreateNamespace || r.unrendered != nil) {
			namespaces = append(namespaces, r.Release.Namespace)
		}
		for _, namespace := range lists.Unique(namespaces) {
			errs = errors.Join(errs, f.linkNamespace(u, namespace))
		}
	}
	return fail.Join(fail.Distinct(fail.List(errs)))
}

func (u *unit) follow(other *unit, why string) {
	if other != u && other.pending() && !slices.ContainsFunc(u.needs, func(n need) bool { return n.unit == other }) {
		u.needs = append(u.needs, need{other, why})
	}
}

func (f *Findings) linkKind(u *unit, object *kube.Object) error {
	definer := f.definer(object)
	switch {
	case definer != nil && (u.release == nil || !f.served.Has(object)):
		u.follow(&definer.unit, "has a "+object.GetKind()+", a kind that comes with")
	case f.served.Has(object) || f.plainKinds.Has(object) || f.Client == nil && kube.BuiltIn(object):
	case u.release != nil && f.awaitsOthers(u.release):
	// An operator that this release depends on may define the kind once it runs.
	case u.release == nil && slices.ContainsFunc(f.releases, (*release).revises):
		for _, r := range lists.Reject(f.releases, func(r *release) bool { return f.comesAfter(r, u.layer) }) {
			u.follow(&r.unit, "has a kind that no chart shows, so it comes after")
		}
	default:
		return f.lacking(u, object, fmt.Sprintf("has a %s, and the cluster knows no such kind in %s", object.GetKind(), object.GetAPIVersion()),
			"Add the add-on that defines it, or correct the apiVersion.")
	}
	return nil
}

func (f *Findings) linkNamespace(u *unit, namespace string) error {
	r, maker := u.release, f.maker(namespace)
	switch {
	case namespace == "" || f.namespaces[namespace] || lookUp(f.plain, ref{kind: "Namespace", name: namespace}) != nil:
	case maker != nil && maker != r:
		u.follow(&maker.unit, "needs the namespace "+namespace+" of")
	case f.first(func(other *release) bool {
		return other.revises() && (other.at(nil).Storage == namespace || other.CreateNamespace && other.Release.Namespace == namespace)
	}) != nil:
		u.namespaces = append(u.namespaces, namespace)
	case maker != nil || r != nil && slices.ContainsFunc(f.before(r), func(other *release) bool { return other.unrendered != nil }):
	default:
		var example *kube.Object
		if i := slices.IndexFunc(u.objects, func(object *kube.Object) bool { return object.GetNamespace() == namespace }); i >= 0 {
			example = u.objects[i]
		}
		return f.lacking(u, example, "needs the namespace "+namespace+", which nothing creates",
			"Put a Namespace into the folder or, for a HelmRelease's targetNamespace, set install.createNamespace: true.")
	}
	return nil
}

func (f *Findings) lacking(u *unit, object *kube.Object, cause, next string) error {
	if u.release != nil {
		return u.release.invalid("addon-dependency", cause, "", next)
	}
	return &fail.Problem{Kind: fail.Usage, ID: "addon-dependency", Where: f.where[object], Cause: "this file " + cause, Next: next}
}
