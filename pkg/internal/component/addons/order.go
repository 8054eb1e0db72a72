package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file finds what each unit has to come after.

// edge is one thing that a node of a graph waits for.
type edge[T comparable] struct {
	to  T
	why string
}

// findCycle gives the edges of one cycle, or nil.
func findCycle[T comparable](starts []T, edges func(T) []edge[T]) []edge[T] {
	done := map[T]bool{}
	var path []edge[T]
	var visit func(edge[T]) []edge[T]
	visit = func(next edge[T]) []edge[T] {
		if i := slices.IndexFunc(path, func(e edge[T]) bool { return e.to == next.to }); i >= 0 {
			return append(slices.Clone(path[i+1:]), next)
		} else if done[next.to] {
			return nil
		}
		path = append(path, next)
		for _, further := range edges(next.to) {
			if cycle := visit(further); cycle != nil {
				return cycle
			}
		}
		path, done[next.to] = path[:len(path)-1], true
		return nil
	}
	for _, start := range starts {
		if cycle := visit(edge[T]{to: start}); cycle != nil {
			return cycle
		}
	}
	return nil
}

// CheckOrder refuses a cycle of dependsOn, and two add-ons that would be one release. It needs no chart and no cluster.
func CheckOrder(wanted spec.Addons) (errs error) {
	known, releases := map[spec.AddonID]spec.Addon{}, map[spec.AddonID]spec.Addon{}
	var ids []spec.AddonID
	for _, addon := range wanted.Releases {
		stored := spec.AddonID{Namespace: addon.Namespace, Name: addon.Release.Name}
		if other := cmp.Or(known[addon.AddonID].Where, releases[stored].Where); other != "" {
			errs = errors.Join(errs, &fail.Problem{
				Kind: fail.Usage, ID: "addon-invalid", Where: addon.Where, Cause: fmt.Sprintf("the add-on %s has the name or the releaseName of that in %s", addon.AddonID, other),
				Next: "Keep one of them, or rename one.",
			})
		}
		known[addon.AddonID], releases[stored], ids = addon, addon, append(ids, addon.AddonID)
	}
	cycle := findCycle(ids, func(id spec.AddonID) (edges []edge[spec.AddonID]) {
		for _, other := range known[id].DependsOn {
			edges = append(edges, edge[spec.AddonID]{to: other})
		}
		return edges
	})
	if cycle == nil {
		return errs
	}
	first := cycle[len(cycle)-1].to
	chain := []string{first.String()}
	for _, each := range cycle {
		chain = append(chain, each.to.String())
	}
	return errors.Join(errs, &fail.Problem{
		Kind: fail.Usage, ID: "addon-cycle", Where: known[first].Where, Cause: "these add-ons depend on each other, so none can start",
		Detail: strings.Join(chain, " -> "), Next: "Remove one of these entries of dependsOn.",
	})
}

// checkDependencies makes sure that each which the run does not install is in the cluster.
func (f *Findings) checkDependencies(ctx context.Context, r *release) (errs error) {
	for _, id := range r.DependsOn {
		if f.listing || r.Suspend {
			break
		}
		cause, next := "which is neither in the inventory nor in the cluster", "Add it, or correct the name. An entry with no namespace means "+r.Namespace+"."
		if other := f.find(id); other != nil && (other.state != Suspended || other.history.Last.Deployed()) {
			continue
		} else if other != nil {
			cause, next = "which is suspended and not installed", "Remove its suspend, or suspend this one too."
		} else if installed, err := f.installed(ctx, id); err != nil || installed {
			errs = errors.Join(errs, err)
			continue
		} else if near := f.first(func(near *release) bool { return near.Name == id.Name }); near != nil {
			next = fmt.Sprintf("If that is %s, add `namespace: %s` to the entry.", near, near.Namespace)
		}
		errs = errors.Join(errs, r.invalid("addon-dependency", fmt.Sprintf("depends on %s, %s", id, cause), f.chainTo(r)+" -> "+id.String(), next))
	}
	return errs
}

// chainTo is one line of add-ons that end up waiting for this one.
func (f *Findings) chainTo(r *release) string {
	chain := []string{r.String()}
	for {
		i := slices.IndexFunc(f.releases, func(other *release) bool {
			return slices.Contains(other.DependsOn, r.AddonID) && !slices.Contains(chain, other.String())
		})
		if i < 0 {
			return strings.Join(chain, " -> ")
		}
		r = f.releases[i]
		chain = append([]string{r.String()}, chain...)
	}
}

// installed looks for a release of that name, whether kubejet, Flux or the helm command made it.
func (f *Findings) installed(ctx context.Context, id spec.AddonID) (bool, error) {
	if object, err := f.fluxObject(ctx, id); f.Client == nil || err != nil || object != nil {
		return object != nil, err
	}
	record, _ := f.recorded(id)
	history, err := helm.Release{Client: f.Client, Name: cmp.Or(record.Release, id.Name), Storage: id.Namespace}.History()
	return history.Last.Deployed(), err
}

// definer is the release that brings an object's kind, and maker the one that renders a namespace. Each may be nil.
func (f *Findings) definer(object *kube.Object) *release {
	return f.first(func(r *release) bool { return r.revises() && r.kinds.Has(object) })
}

func (f *Findings) maker(namespace string) *release {
	return f.first(func(r *release) bool {
		return r.revises() && lookUp(r.objects, ref{kind: "Namespace", name: namespace}) != nil
	})
}

// link gives each pending unit its needs and its namespaces. Beside dependsOn, it has to follow what brings its kinds and namespaces.
func (f *Findings) link() (errs error) {
	for _, u := range f.units() {
		if !u.pending() {
			continue
		}
		r, objects := u.release, u.objects
		var namespaces []string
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
			objects, namespaces = slices.Concat(objects, r.extras), []string{r.Namespace}
		}
		for _, object := range objects {
			errs, namespaces = errors.Join(errs, f.linkKind(u, object)), append(namespaces, object.GetNamespace())
		}
		if r != nil && (r.CreateNamespace || r.unrendered != nil) {
			namespaces = append(namespaces, r.Release.Namespace)
		}
		for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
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
	// An operator may define it once it runs.
	case u.release == nil && slices.ContainsFunc(f.releases, (*release).revises):
		for _, r := range f.releases {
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
		return other.revises() && (other.Namespace == namespace || other.CreateNamespace && other.Release.Namespace == namespace)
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
