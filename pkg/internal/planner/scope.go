package planner

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/addons"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Options are what the command adds to the inventory.
type Options struct {
	spec.RunOptions
	// Bundled is set when all files and images come from bundles.
	Bundled bool
	// AddonImages are those of the add-ons that this command installs.
	AddonImages []string
	// AddressesOnly resolves only the addresses of the targets, as for the other hosts, so that a broken setting does not block the command.
	AddressesOnly bool
	// InMaintenance lets a node that `node drain` has taken out of service be a target. Otherwise it is passed over.
	InMaintenance bool
}

// Resolve pairs each host that was reached with what is wanted of it: all settings for the targets, and the addresses for the others.
// The scope is usable even with an error, for operations that need few settings.
func Resolve(seen *observe.Snapshot, resolver *resolve.Resolver, targets []string, options Options) (converge.Scope, error) {
	resolver = resolver.Applying(options.AllSettings)
	cluster, err := resolver.Cluster()
	errs := []error{err}
	options.applyTo(cluster, seen.Site)
	// Without a known version of Kubernetes no other default can be worked out.
	resolvable := len(cluster.Versions) > 0

	scope := converge.Scope{Cluster: cluster, Site: seen.Site}
	var nodes []*spec.Node
	for _, name := range lists.Filter(seen.Inventory.Names(), seen.Reached) {
		t := converge.Target{Seen: seen.Hosts[name], Cluster: cluster, Site: seen.Site, CRI: adopt.For(seen.Site).Runtime}
		machine := seen.Machines[name]
		isTarget := resolvable && slices.Contains(targets, name) && (options.InMaintenance || !seen.InMaintenance(name))
		if !isTarget && preflight.Untouchable(seen.Site, name) != nil {
			continue
		}
		// An API server has to be told when the members of etcd change.
		followsEtcd := resolvable && seen.HostEtcd && machine.ControlPlane && !resolver.ForWorkers()
		if isTarget && !options.AddressesOnly || followsEtcd {
			t.Node, err = resolver.Node(cluster, machine)
			errs = append(errs, err)
		} else {
			t.Node = resolver.MinimalNode(machine)
		}
		nodes = append(nodes, t.Node)
		if isTarget || seen.Founding || !t.Seen.Blank() {
			scope.Add(t, isTarget)
		}
	}
	linkReferences(scope, resolver)
	addJoiningServers(scope)
	return scope, errors.Join(append(errs, seen.Inventory.CheckAddresses(nodes))...)
}

func (o Options) applyTo(cluster *spec.Cluster, site *facts.Site) {
	cluster.Run = o.RunOptions
	if o.Bundled {
		cluster.Delivery = spec.Bundled
	}
	// Nodes that cannot pull have to be sent the add-ons' images too.
	if cluster.Delivery != spec.Pulled {
		names := slices.Clone(o.AddonImages)
		for _, addon := range site.Addons() {
			names = append(names, addon.Images...)
		}
		cluster.Images.Addons = addons.Images(names)
	}
}

// linkReferences gives each node its reference node, if it has one. A new host's reference node is resolved in full, so that settings which only
// the reference node has can be told from the cluster's.
func linkReferences(scope converge.Scope, resolver *resolve.Resolver) {
	byName := map[string]converge.Target{}
	for _, t := range scope.All() {
		byName[t.Name] = t
	}
	for _, list := range [][]converge.Target{scope.Targets, scope.Others} {
		for i, t := range list {
			reference, has := byName[scope.Site.References[t.Name]]
			if !has {
				continue
			}
			if t.Fresh() && len(scope.Cluster.Versions) > 0 {
				reference.Node, _ = resolver.Node(scope.Cluster, reference.Machine) // errors in its settings must not block the new host
			}
			list[i].Reference = &reference
		}
	}
}

// addJoiningServers lists the control planes and members of etcd as they will be once the targets have joined.
func addJoiningServers(scope converge.Scope) {
	api, etcd := &scope.Cluster.API, &scope.Cluster.Etcd
	for _, t := range scope.JoiningControlPlanes() {
		api.Servers = slices.Compact(slices.SortedFunc(slices.Values(append(api.Servers, api.At(t.AccessAddress))), netip.AddrPort.Compare))
	}
	for _, t := range scope.JoiningMembers() {
		if etcd.OnHost {
			etcd.Servers = slices.Compact(slices.SortedFunc(slices.Values(append(etcd.Servers, t.Address)), netip.Addr.Compare))
		}
	}
}
