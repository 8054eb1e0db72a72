// Package supply works out the files and images that a site needs from outside, and puts them into bundles and onto mirrors.
package supply

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/component/addons"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/route"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file lists what an install or an upgrade needs from outside, along the route that `upgrade` takes. It does no I/O.

// Order says what a bundle or a mirror is to serve.
type Order struct {
	// From is the running version and To the goal, each a version, a minor or "".
	From, To string
	// Architectures are the CPU architectures to serve. If empty, they are taken from the site's description, or else are amd64.
	Architectures []string
	// Public ignores the inventory's mirrors.
	Public bool
	// UsualBuild leaves containerd's static build out, unless a host is known to need it.
	UsualBuild bool
	// Site is what is known of the cluster, from a description or from a look at it.
	Site resolve.Site
}

// Artifacts are all that an order needs.
type Artifacts struct {
	From, To      spec.Version
	Architectures []string
	Items         []resolve.Item
	// Checksums are the site's catalogue, which travels with the items.
	Checksums catalogue.Checksums

	charts    []addons.Fetched
	unfetched []unfetched
}

type loading struct {
	Artifacts
	inv    *resolve.Inventory
	sorts  []resolve.Sort
	public bool
}

// List returns the artifacts that an order needs, using only the inventory.
func List(inv *resolve.Inventory, order Order) (Artifacts, error) {
	site := order.Site
	waypoints, err := inv.Waypoints()
	sorts, sortsErr := sortsOf(order)
	if err = errors.Join(err, sortsErr); err != nil {
		return Artifacts{}, fail.Default(fail.Usage, err)
	}
	l := &loading{inv: inv, sorts: sorts, public: order.Public}
	l.Checksums = inv.Catalogue()
	cluster, _, err := inv.Artifacts(resolve.Selection{Sort: sorts[0], Defaults: site.Running, Public: order.Public})
	if err != nil {
		return Artifacts{}, fail.Default(fail.Usage, err)
	}
	if l.To, err = route.Release("--to", order.To, cluster.Version, waypoints); err != nil {
		return Artifacts{}, err
	}
	described, _ := spec.ParseVersion(site.Running["kube_version"]) // an ordinary inventory has none
	if l.From, err = route.Release("--from", order.From, described, waypoints); err != nil {
		return Artifacts{}, err
	}
	if l.From == (spec.Version{}) && order.To != "" && cluster.Version.Compare(l.To) < 0 {
		l.From = cluster.Version
	}
	if l.From.Compare(l.To) > 0 {
		return Artifacts{}, &fail.Problem{
			Kind: fail.Usage, ID: "usage", Cause: fmt.Sprintf("the cluster runs %s, and cannot go back to %s", l.From, l.To), Next: "Set kube_version to the version that you want, and give the running version with --from.",
		}
	}
	if l.From != described {
		site.Running, site.OldestNode = nil, ""
	}
	err = l.along(site, waypoints)
	return l.Artifacts, fail.Default(fail.Usage, fail.Join(fail.Distinct(fail.List(err))))
}

// sortsOf returns the kinds of host to supply. If nothing is known of the hosts, it includes both the usual and the static build of containerd.
func sortsOf(order Order) (sorts []resolve.Sort, err error) {
	site, asked := order.Site, order.Architectures
	if len(asked) == 0 && len(site.Sorts) > 0 {
		return site.Sorts, nil
	} else if len(asked) == 0 {
		asked = []string{"amd64"}
	}
	for _, written := range asked {
		arch := facts.System{Machine: strings.TrimPrefix(written, "linux/")}.Arch()
		if arch != "amd64" && arch != "arm64" {
			return nil, &fail.Problem{ID: "usage", Cause: fmt.Sprintf("--arch is %q", written), Next: "Use amd64, arm64 or both."}
		}
		if sorts = append(sorts, resolve.Sort{Arch: arch}); !order.UsualBuild {
			sorts = append(sorts, resolve.Sort{Arch: arch, Static: true})
		}
	}
	return sorts, nil
}

func (l *loading) along(site resolve.Site, waypoints []spec.Version) (errs error) {
	start := cmp.Or(l.From, l.To)
	oldest, _ := spec.ParseVersion(site.OldestNode)            // only a description has it
	etcd, _ := spec.ParseVersion(site.Running["etcd_version"]) // only a description has it
	running := &facts.Site{Record: facts.Record{Versions: site.Running}}
	// If etcd's running version is unknown, assume the oldest patch release of the etcd minor that goes with the starting Kubernetes version.
	low := etcd
	if usual, _ := spec.ParseVersion(catalogue.Release(start.Line())["etcd_version"]); low == (spec.Version{}) && start != l.To {
		low = spec.Version{Major: usual.Major, Minor: usual.Minor}
	}
	// If the running versions are unknown, assume those that go with the starting Kubernetes version.
	assumed := maps.Clone(catalogue.Release(start.Line()))
	if assumed != nil {
		assumed["kube_version"] = start.String()
		maps.Copy(assumed, site.Running)
	}
	for _, to := range route.WithCalico(route.Plan(route.Step{Version: start}, cmp.Or(oldest, start), l.To, waypoints), assumed) {
		versions, pinned := route.Versions(running, to, etcd), route.Pin(to.Version, "", false)
		if to.ControlPlanes && !to.Nodes || to.Network {
			_, err := l.add(versions, pinned, func(item resolve.Item) bool { return isOfControlPlanes(item) || to.Network && isOfCalico(item) })
			errs = errors.Join(errs, err)
		}
		if !to.Nodes {
			continue
		}
		cluster, err := l.add(versions, pinned, func(resolve.Item) bool { return true })
		errs = errors.Join(errs, err)
		// The containerd that goes with the starting version may be unable to reach the goal's in one step.
		if site.Running == nil && to.Last && err == nil {
			_, err := l.add(route.Versions(&facts.Site{Record: facts.Record{Versions: assumed}}, to, etcd), pinned, isContainerd)
			errs = errors.Join(errs, err)
		}
		if err != nil || low == (spec.Version{}) {
			continue
		}
		for _, move := range lists.Except(route.Etcd(low, low, cluster.Etcd.Version), []spec.Version{cluster.Etcd.Version}) {
			_, err := l.add(versions, route.Pin(to.Version, move.Tag(), cluster.Etcd.OnHost), isOfEtcd)
			errs = errors.Join(errs, err)
		}
	}
	return errs
}

func isContainerd(item resolve.Item) bool { return item.File.Name == spec.Containerd }

func isOfCalico(item resolve.Item) bool {
	return strings.HasPrefix(item.File.Name, spec.Calico) || strings.HasPrefix(item.Image.Role, spec.Calico)
}

func isOfEtcd(item resolve.Item) bool {
	return item.File.Name == spec.Etcd || item.Image.Role == spec.Etcd
}

// isOfControlPlanes reports whether an upgrade of the control planes alone needs the item.
func isOfControlPlanes(item resolve.Item) bool {
	_, image := item.Image.Split()
	return item.File.Name == "kubeadm" || item.File.Name == "kubectl" || item.Image.Role == spec.KubeRole && slices.Contains(spec.KubePods, image)
}

func (l *loading) add(defaults, forced map[string]string, keep func(resolve.Item) bool) (cluster *spec.Cluster, errs error) {
	for _, sort := range l.sorts {
		var items []resolve.Item
		var err error
		cluster, items, err = l.inv.Artifacts(resolve.Selection{Sort: sort, Defaults: defaults, Forced: forced, Public: l.public})
		// Ignore an error for containerd's static build if the usual build is listed too: some versions have none, and the hosts may not need it.
		if err != nil && sort.Static && slices.Contains(l.sorts, resolve.Sort{Arch: sort.Arch}) {
			continue
		}
		errs = errors.Join(errs, err)
		for _, item := range items {
			if keep(item) && !slices.ContainsFunc(l.Items, item.Same) {
				l.Items = append(l.Items, item)
			}
			if item.Arch != "" && !slices.Contains(l.Architectures, item.Arch) {
				l.Architectures = slices.Sorted(slices.Values(append(l.Architectures, item.Arch)))
			}
		}
	}
	return cluster, errs
}

// wantedImage is an image with all the architectures that it is needed for.
type wantedImage struct {
	resolve.Item
	archs []string
}

func (c Artifacts) parted() (files []resolve.Item, images []wantedImage) {
	for _, item := range c.Items {
		i := slices.IndexFunc(images, func(other wantedImage) bool { return other.Image == item.Image })
		switch {
		case item.File.Checksum != "":
			files = append(files, item)
		case i < 0:
			images = append(images, wantedImage{item, []string{item.Arch}})
		default:
			images[i].archs = slices.Sorted(slices.Values(append(images[i].archs, item.Arch)))
		}
	}
	return files, images
}
