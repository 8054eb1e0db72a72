package op

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file is what `node remove` does for control planes and etcd's hosts, beyond what it does for any node.

// planDepartures has everything stop relying on these hosts, and then takes them out of etcd.
// It also takes them off the lists of servers in the proposal's scope.
func planDepartures(proposal *engine.Proposal, resolver *resolve.Resolver, leaving []string) step.Plan {
	scope, seen := proposal.Scope, proposal.Seen
	api, etcdCluster := &scope.Cluster.API, &scope.Cluster.Etcd
	var departures []etcd.Departure
	var addresses []netip.Addr
	for _, name := range leaving {
		own, access := addressesOf(seen, resolver, name)
		addresses = append(addresses, own, access)
		proposal.Refuse(adopt.Indispensable(scope, name, own, access))
		proposal.Refuse(adopt.EventsEtcd(seen.Site, name, own, access))
		api.Servers = lists.Reject(api.Servers, func(server netip.AddrPort) bool { return server.Addr() == access })
		if member, inEtcd := seen.Etcd.Of(name, own); inEtcd {
			departures = append(departures, etcd.Departure{Node: name, Member: member})
			etcdCluster.Servers = lists.Except(etcdCluster.Servers, []netip.Addr{member.Address})
		}
	}
	// Those that are down go first, since they only weigh on the quorum.
	healthy := func(each etcd.Departure) bool { return seen.EtcdHealthy(each.Member) }
	departures = append(lists.Reject(departures, healthy), lists.Filter(departures, healthy)...)
	proposal.Add(preflight.Departures(seen.Site, lists.Map(departures, func(each etcd.Departure) facts.EtcdMember { return each.Member })))
	if len(proposal.Refusals) == 0 && !othersCarryOn(scope, departures) {
		proposal.Refuse(preflight.LastControlPlane(leaving[0]))
	}

	if slices.ContainsFunc(leaving, seen.IsControlPlane) {
		warnOfMissedProxies(scope, proposal, leaving)
		if balancer := siteBalancer(*api); balancer != nil {
			proposal.Afterword = append(proposal.Afterword, fmt.Sprintf("Take %s out of the balancer at %s.", strings.Join(leaving, " and "), balancer.Name))
		}
	}
	if len(proposal.Refusals) > 0 {
		return nil
	}

	layouts := adopt.For(seen.Site)
	drained := lists.Map(leaving, step.Drained.On)
	rerouting := slices.Concat(
		apiproxy.PlanServers(scope, layouts.Proxy, drained, true), kubeadm.PlanClusterInfo(scope, leaving), layouts.Rerouting(scope, leaving, addresses))
	// While the API servers that stay restart, the one that leaves may be the only one that answers.
	rerouting.Require(step.EtcdServersTold)
	return slices.Concat(kubeadm.PlanEtcdServers(scope, layouts.ControlPlane), rerouting, etcd.PlanDepartures(scope, departures))
}

// othersCarryOn reports whether the hosts that stay have a working API server and, if members leave, a working member.
func othersCarryOn(scope converge.Scope, departures []etcd.Departure) bool {
	serves := slices.ContainsFunc(scope.ControlPlanes(), func(t converge.Target) bool { return !t.Fresh() && t.Seen.Health.API })
	votes := slices.ContainsFunc(scope.EtcdHosts(), func(t converge.Target) bool { return !t.EtcdFresh() && t.Seen.Health.Etcd })
	return serves && (votes || len(departures) == 0)
}

// planHandOvers takes the backups off the hosts that leave.
func planHandOvers(ctx context.Context, proposal *engine.Proposal, leaving []string) (plan step.Plan, err error) {
	scope, seen := proposal.Scope, proposal.Seen
	for _, name := range lists.Filter(leaving, seen.Reached) {
		if len(scope.ControlPlanes()) == 0 || preflight.Untouchable(seen.Site, name) != nil {
			continue
		}
		t := bareTarget(seen, scope.Cluster, name)
		kept, err := etcd.FindKept(ctx, seen.Runners[name], t)
		if err != nil {
			return nil, err
		}
		plan = append(plan, etcd.PlanHandOver(t, kept, scope.Leader().Name)...)
	}
	return plan, nil
}

// siteBalancer is the balancer that the site keeps by hand, or nil.
func siteBalancer(api spec.API) *spec.Balancer {
	if api.Balancer == nil || api.VIP != nil && api.VIP.APIAddress == api.Balancer.Direct().Host ||
		slices.Contains(api.Servers, netip.AddrPortFrom(api.Balancer.Address, uint16(api.Balancer.Port))) {
		return nil
	}
	return api.Balancer
}

// addressesOf goes by the cluster's word for a node's own, since the inventory may have moved on.
func addressesOf(seen *observe.Snapshot, resolver *resolve.Resolver, name string) (own, access netip.Addr) {
	listed := resolver.MinimalNode(&spec.Machine{Name: name})
	if own = listed.Address; seen.Node(name) != nil {
		own = cmp.Or(seen.Node(name).Address, own)
	}
	return own, cmp.Or(listed.AccessAddress, own)
}
