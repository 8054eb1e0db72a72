package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/placed"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file is what `node remove` does for control planes and etcd's hosts, beyond what it does for any node.

func (s *Session) isControlPlane(site *facts.Site, name string) bool {
	return slices.Contains(s.Inventory.ControlPlanes(), name) || site.Node(name) != nil && site.Node(name).ControlPlane
}

func (s *Session) isCore(site *facts.Site, name string) bool {
	_, isListed := site.Etcd.Of(name, netip.Addr{})
	return isListed || s.isControlPlane(site, name) || site.HostEtcd && slices.Contains(s.core(), name)
}

// planDepartures has everything stop relying on these hosts, and then takes them out of etcd.
func (s *Session) planDepartures(proposal *Proposal, resolver *resolve.Resolver, planes []string) {
	scope, site := proposal.Scope, proposal.Scope.Site
	var departures []etcd.Departure
	var drained []step.Mark
	var leaving []netip.Addr
	for _, name := range planes {
		own, access := s.addresses(site, resolver, name)
		if leaving = append(leaving, own, access); site.Foreign() {
			if problem := preflight.Indispensable(scope.Cluster.API, name, own, access); problem != nil {
				proposal.Refuse(problem)
			}
		}
		scope.Cluster.API.Servers = slices.DeleteFunc(scope.Cluster.API.Servers, func(server netip.AddrPort) bool { return server.Addr() == access })
		if member, isListed := site.Etcd.Of(name, own); isListed {
			departures = append(departures, etcd.Departure{Node: name, Member: member})
			scope.Cluster.Etcd.Servers = slices.DeleteFunc(scope.Cluster.Etcd.Servers, func(server netip.Addr) bool { return server == member.Address })
		}
		drained = append(drained, step.Drained.On(name))
	}
	// Those that are down go first, since they only weigh on the quorum.
	weight := func(each etcd.Departure) int { return map[bool]int{true: 1}[site.EtcdHealthy(each.Member)] }
	slices.SortStableFunc(departures, func(a, b etcd.Departure) int { return cmp.Compare(weight(a), weight(b)) })
	var members facts.EtcdMembers
	for _, each := range departures {
		members = append(members, each.Member)
	}
	proposal.Add(preflight.Departures(site, members))
	serves := func(t converge.Target) bool { return !t.Fresh() && t.Seen.Health.API }
	votes := func(t converge.Target) bool { return !t.EtcdFresh() && t.Seen.Health.Etcd }
	if len(proposal.Refusals) == 0 && (!slices.ContainsFunc(scope.ControlPlanes(), serves) || len(departures) > 0 && !slices.ContainsFunc(scope.EtcdHosts(), votes)) {
		proposal.Refuse(preflight.LastControlPlane(planes[0]))
	}
	if len(proposal.Refusals) == 0 && site.HostEtcd {
		proposal.Plan = append(proposal.Plan, kubeadm.PlanEtcdServers(scope)...)
		if etcdServersStale(scope) && !site.Foreign() {
			proposal.Plan = append(proposal.Plan, kubeadm.PlanConfig(scope)...)
		}
	}
	rerouting := slices.Concat(apiproxy.PlanServers(scope, drained, true), kubeadm.PlanClusterInfo(scope, planes))
	if len(proposal.Refusals) == 0 && site.Foreign() {
		rerouting = slices.Concat(rerouting, kubeadm.PlanStoredConfig(scope, planes), kubelet.PlanRerouting(scope, leaving), placed.Plan(scope, true))
	}
	// While the API servers that stay restart, the one that leaves may be the only one that answers.
	rerouting.Require(step.EtcdServersTold)
	proposal.Plan = slices.Concat(proposal.Plan, rerouting, etcd.PlanDepartures(scope, departures))
	if !slices.ContainsFunc(planes, func(name string) bool { return s.isControlPlane(site, name) }) {
		return
	}
	warnOfMissedProxies(scope, proposal, planes)
	if balancer := siteBalancer(scope.Cluster.API); balancer != nil {
		proposal.Afterword = append(proposal.Afterword, fmt.Sprintf("Take %s out of the balancer at %s.", strings.Join(planes, " and "), balancer.Name))
	}
}

// planHandOvers takes the backups off the hosts that leave.
func (s *Session) planHandOvers(ctx context.Context, proposal *Proposal, planes []string) error {
	scope := proposal.Scope
	for _, name := range planes {
		t := converge.Target{Node: &spec.Node{Machine: s.machines[name]}, Seen: scope.Site.Hosts[name], Cluster: scope.Cluster}
		if t.Seen == nil || len(scope.ControlPlanes()) == 0 || preflight.Stranger(scope.Site, name) != nil {
			continue
		}
		kept, err := etcd.FindKept(ctx, s.hosts[name], t)
		if err != nil {
			return err
		}
		proposal.Plan = append(proposal.Plan, etcd.PlanHandOver(t, kept, scope.Leader().Name)...)
	}
	return nil
}

// siteBalancer is the balancer that the site keeps by hand, or nil.
func siteBalancer(api spec.API) *spec.Balancer {
	if api.Balancer == nil || api.VIP != nil && api.VIP.APIAddress == api.Balancer.Direct().Host ||
		slices.Contains(api.Servers, netip.AddrPortFrom(api.Balancer.Address, uint16(api.Balancer.Port))) {
		return nil
	}
	return api.Balancer
}

// addresses go by the cluster's word for a node's own, since the inventory may have moved on.
func (s *Session) addresses(site *facts.Site, resolver *resolve.Resolver, name string) (own, access netip.Addr) {
	listed := resolver.Bystander(&spec.Machine{Name: name})
	if own = listed.Address; site.Node(name) != nil {
		own = cmp.Or(site.Node(name).Address, own)
	}
	return own, cmp.Or(listed.AccessAddress, own)
}

// warnOfMissedProxies names each worker that will not hear of a change to the control planes.
func warnOfMissedProxies(scope converge.Scope, proposal *Proposal, except []string) {
	site := scope.Site
	if scope.Cluster.API.Proxy == nil || site.API == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(site.API.Nodes)) {
		if site.Hosts[name] == nil && !site.Node(name).ControlPlane && !slices.Contains(except, name) {
			proposal.Warnings = slices.DeleteFunc(proposal.Warnings, func(p *fail.Problem) bool { return p.Host == name && p.ID != "routes-stale" })
			proposal.Warnings = append(proposal.Warnings, apiproxy.StaleProxy(name, cmp.Or(site.Unreachable[name], errors.New("it was not looked at"))))
		}
	}
}
