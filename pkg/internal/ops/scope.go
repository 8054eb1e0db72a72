package ops

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/netcheck"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// scope resolves the targets in full, and of the other hosts of this cluster that were reached only the addresses.
// The scope is usable even with an error, for operations that need few settings.
func (s *Session) scope(site *facts.Site, resolver *resolve.Resolver, targets []string) (converge.Scope, error) {
	cluster, err := resolver.Cluster()
	if s.Store != nil && len(s.Store.Bundles) > 0 {
		cluster.Delivery = spec.Bundled
	}
	if cluster.Delivery != spec.Pulled {
		cluster.Images.Addons = s.addonImages(site)
	}
	cluster.Run = spec.RunOptions{
		KeepEdits: !s.undoesEdits && !slices.Contains(s.Waived, converge.HandEditID), SkipNetworkCheck: slices.Contains(s.Waived, netcheck.ID),
		SkipWorkloads: slices.Contains(s.Waived, upkeep.WorkloadsUnready),
	}
	scope := converge.Scope{Cluster: cluster, Site: site}
	errs, wanted := []error{err}, map[string]bool{}
	for _, name := range targets {
		wanted[name] = true
	}
	var nodes []*spec.Node
	for _, name := range s.Inventory.Names() {
		t := converge.Target{Seen: site.Hosts[name], Cluster: cluster, Site: site}
		if t.Seen == nil {
			continue
		}
		machine, targets, others := s.machines[name], &scope.Targets, &scope.Others
		if machine.Dedicated() {
			targets, others = &scope.Dedicated, &scope.DedicatedOthers
		}
		switch {
		case wanted[name] && len(cluster.Versions) > 0:
			t.Node, err = resolver.Node(cluster, machine)
			*targets, errs = append(*targets, t), append(errs, err)
		case preflight.Stranger(site, name) == nil:
			// Its API server has to be told when the members of etcd change.
			if t.Node = resolver.Bystander(machine); site.HostEtcd && machine.ControlPlane && !resolver.ForWorkers() && len(cluster.Versions) > 0 {
				t.Node, err = resolver.Node(cluster, machine)
				errs = append(errs, err)
			}
			if site.Founding || !t.Seen.Blank() {
				*others = append(*others, t)
			}
		default:
			continue
		}
		nodes = append(nodes, t.Node)
	}
	if site.Foreign() {
		withPeers(scope, resolver)
	}
	for _, t := range scope.JoiningPlanes() {
		if server := cluster.API.At(t.AccessAddress); !slices.Contains(cluster.API.Servers, server) {
			cluster.API.Servers = slices.SortedFunc(slices.Values(append(cluster.API.Servers, server)), netip.AddrPort.Compare)
		}
	}
	for _, t := range scope.JoiningMembers() {
		if site.HostEtcd && !slices.Contains(cluster.Etcd.Servers, t.Address) {
			cluster.Etcd.Servers = slices.SortedFunc(slices.Values(append(cluster.Etcd.Servers, t.Address)), netip.Addr.Compare)
		}
	}
	return scope, errors.Join(append(errs, s.Inventory.CheckAddresses(nodes))...)
}

func isPlane(t converge.Target) bool { return t.ControlPlane }

// targetsPlane reports whether a control plane is among the targets.
func targetsPlane(scope converge.Scope) bool { return slices.ContainsFunc(scope.Targets, isPlane) }
