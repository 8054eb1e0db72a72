package ops

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file chooses hosts by name. It does no I/O.

// except are the names that are not among the others, in their order.
func except(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

// unique are the names sorted, each once.
func unique(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// listed are those of the names that the inventory has.
func (s *Session) listed(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.Inventory.Has(name) })
}

func (s *Session) unlistedNames(site *facts.Site) []string {
	if site.API == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(site.API.Nodes)), s.Inventory.Has)
}

func (s *Session) etcdHosts(site *facts.Site) []string { return s.Inventory.EtcdHosts(site.HostEtcd) }

// core are the control planes and the hosts of etcd, of whichever kind it turns out to be.
func (s *Session) core() []string {
	planes := s.Inventory.ControlPlanes()
	return append(planes, except(s.Inventory.EtcdHosts(true), planes)...)
}

// withCore is the named hosts and the core, each once.
func (s *Session) withCore(names []string) []string {
	core := s.core()
	return append(core, except(names, core)...)
}

func (s *Session) concernsCore(names []string) bool {
	return slices.ContainsFunc(s.core(), func(name string) bool { return slices.Contains(names, name) })
}

// concerned are the hosts that a change to the named ones concerns. Every host has routes to them with the bridge network, and every
// worker's proxy lists the control planes.
func (s *Session) concerned(names []string) []string {
	if s.Inventory.Plugin() == spec.Bridge || s.concernsCore(names) {
		return s.Inventory.Names()
	}
	return names
}

// ownControlPlanes are those that were reached and are no strangers, the ones whose API server answers first.
func (s *Session) ownControlPlanes(site *facts.Site) []string {
	var healthy, others []string
	planes := s.Inventory.ControlPlanes()
	for _, name := range s.leaving {
		if !s.Inventory.Has(name) && s.isControlPlane(site, name) {
			planes = append(planes, name)
		}
	}
	for _, name := range planes {
		switch seen := site.Hosts[name]; {
		case seen == nil || seen.Cluster() != "" && seen.Cluster() != facts.Fingerprint(site.CA):
		case seen.Health.API && !slices.Contains(s.leaving, name):
			healthy = append(healthy, name)
		default:
			others = append(others, name)
		}
	}
	return append(healthy, others...)
}

// joined are those of the hosts that were reached and have become part of this cluster.
func (s *Session) joined(site *facts.Site, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		seen := site.Hosts[name]
		if seen == nil || preflight.Stranger(site, name) != nil {
			return true
		}
		if machine := s.machines[name]; machine.Dedicated() {
			return !hasStartedMember(machine, seen)
		}
		return !seen.Joined()
	})
}

// hasStartedMember reports whether the member on a host that only runs etcd is past its first start.
func hasStartedMember(machine *spec.Machine, seen *facts.Host) bool {
	return seen.Present[machine.EtcdDir+"/member"] && seen.Text(spec.EtcdStart) == ""
}

// isMember reports whether the cluster knows the name, as a Node or in etcd.
func isMember(site *facts.Site, name string) bool {
	_, isListed := site.Etcd.Of(name, netip.Addr{})
	return site.Node(name) != nil || isListed
}

func namesOf(targets []converge.Target) (names []string) {
	for _, t := range targets {
		names = append(names, t.Name)
	}
	return names
}
