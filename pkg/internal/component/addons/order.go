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
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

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
		stored := spec.AddonID{Namespace: cmp.Or(addon.Storage, addon.Namespace), Name: addon.Release.Name}
		if other := cmp.Or(known[addon.AddonID].Where, releases[stored].Where); other != "" {
			errs = errors.Join(errs, &fail.Problem{
				Kind: fail.Usage, ID: "addon-invalid", Where: addon.Where, Cause: fmt.Sprintf("the add-on %s has the name or the releaseName of that in %s", addon.AddonID, other),
				Next: "Keep one of them, or rename one.",
			})
		}
		known[addon.AddonID], releases[stored], ids = addon, addon, append(ids, addon.AddonID)
	}
	cycle := findCycle(ids, func(id spec.AddonID) (edges []edge[spec.AddonID]) {
		for _, other := range slices.Concat(known[id].DependsOn, known[id].After) {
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

// checkDependencies checks that each dependency of the release is either installed by this run or already in the cluster.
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

// chainTo returns one chain of add-ons that depend on r, directly or not, in the form "a -> b -> r".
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
	history, err := helm.Release{Client: f.Client, Name: cmp.Or(record.Release, id.Name), Storage: cmp.Or(record.Storage, id.Namespace)}.History()
	return history.Last.Deployed(), err
}
