package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var networkChecks = []check{
	{id: "node-address", members: true, test: nodeAddress},
	{id: "port-in-use", test: portsInUse},
	{id: "service-route", test: serviceRoute},
	{id: "range-overlap", test: rangeOverlap},
	{id: "bridge-segment", test: bridgeSegment},
	{id: "resolvers", test: resolvers},
	{id: "firewalld", warning: true, test: firewalld},
}

func nodeAddress(t converge.Target) *finding {
	if _, has := t.Seen.LinkOf(t.Address); has && !t.Address.IsLoopback() {
		return nil
	}
	var own []string
	for _, address := range t.Seen.Addresses {
		if ip := address.Prefix.Addr(); ip.Is4() && ip.IsGlobalUnicast() {
			own = append(own, ip.String())
		}
	}
	next := "Set ip for this host to the one that the other nodes can reach: " + strings.Join(own, ", ") + "."
	if !t.Address.IsValid() || t.Address.IsLoopback() {
		return &finding{"it is not clear which of its addresses the node should have", next}
	}
	return &finding{"it does not have the address " + t.Address.String(), next}
}

// portsInUse is for a host on which no kubelet of ours has started yet.
func portsInUse(t converge.Target) *finding {
	if t.Seen.Stage != facts.Untouched && t.Seen.Stage != facts.Prepared {
		return nil
	}
	ports := []int{t.Cluster.API.Port, 10248, 10250, 10256}
	if t.ControlPlane {
		ports = append(ports, 2379, 2380, 2381, 10257, 10259)
	} else if t.Cluster.API.ProxyHealthPort != 0 {
		ports = append(ports, t.Cluster.API.ProxyHealthPort)
	}
	var taken []string
	for _, port := range ports {
		// A kubelet with no config restarts for ever, and may be caught listening.
		if program, listens := t.Seen.Listening[port]; listens && program != "kubelet" {
			taken = append(taken, fmt.Sprintf("%s listens on port %d", program, port))
		}
	}
	if len(taken) == 0 {
		return nil
	}
	return &finding{strings.Join(taken, ", and ") + ", which the node needs", "Stop that program, or move it to another port."}
}

// serviceRoute exists because the kernel looks up a route before kube-proxy's rules rewrite the address.
func serviceRoute(t converge.Target) *finding {
	services := t.Cluster.Network.Services
	if slices.ContainsFunc(t.Seen.Routes, func(r facts.Route) bool { return r.To.Bits() <= services.Bits() && r.To.Overlaps(services) }) {
		return nil
	}
	link, _ := t.Seen.LinkOf(t.Address)
	return &finding{
		fmt.Sprintf("it has no default route and none for the Service range %s, so it could reach no Service", services),
		fmt.Sprintf("Add `%s dev %s` to the routes in its network settings. No gateway is needed.", services, cmp.Or(link.Link, "LINK")),
	}
}

func rangeOverlap(t converge.Target) *finding {
	network := t.Cluster.Network
	for _, own := range []struct {
		variable string
		prefix   netip.Prefix
	}{{"kube_pods_subnet", network.Pods}, {"kube_service_addresses", network.Services}} {
		if what := overlap(t, own.prefix); what != "" {
			return &finding{
				fmt.Sprintf("%s %s overlaps %s, which the host would no longer reach", own.variable, own.prefix, what),
				"For a new cluster, choose a range that the site does not use. For a running one, renumber the host's network.",
			}
		}
	}
	return nil
}

func overlap(t converge.Target, own netip.Prefix) string {
	clusterLink := func(link string) bool {
		return link == "cni0" || link == "kube-ipvs0" || strings.HasPrefix(link, "flannel")
	}
	for _, address := range t.Seen.Addresses {
		if !clusterLink(address.Link) && own.Overlaps(address.Prefix) {
			return fmt.Sprintf("the network %s of its link %s", address.Prefix.Masked(), address.Link)
		}
	}
	// An interrupted join has the cluster's routes already. A wider route, such as one for 10.0.0.0/8, proves no use of this range.
	for _, route := range t.Seen.Routes {
		if t.Seen.Stage == facts.Untouched && route.To.Bits() > own.Bits() && own.Overlaps(route.To) && !clusterLink(route.Link) {
			return "its route to " + route.To.String()
		}
	}
	if i := slices.IndexFunc(t.Seen.Resolvers, own.Contains); i >= 0 {
		return "its name server " + t.Seen.Resolvers[i].String()
	}
	return ""
}

func bridgeSegment(t converge.Target) *finding {
	link, has := t.Seen.LinkOf(t.Address)
	if t.Cluster.Network.Plugin != spec.Bridge || !has || t.ControlPlane && len(t.Cluster.API.Servers) == 1 {
		return nil
	}
	for _, server := range t.Cluster.API.Servers {
		// With an access_ip the control plane's own address is not among the servers, and nothing can be said.
		if t.Address == t.AccessAddress && !link.Prefix.Contains(server.Addr()) {
			return &finding{
				fmt.Sprintf("the bridge network needs all nodes on one segment, and the control plane %s is not in this host's %s", server.Addr(), link.Prefix.Masked()),
				"Move the host to that segment, or use kube_network_plugin: flannel for a new cluster.",
			}
		}
	}
	return nil
}

// resolvers matters on every node, since CoreDNS forwards to those of whichever node it lands on.
func resolvers(t converge.Target) *finding {
	usable := len(t.Seen.Resolvers) > 0 && !slices.ContainsFunc(t.Seen.Resolvers, netip.Addr.IsLoopback)
	if dns := t.Cluster.DNS; usable || !dns.Forward || len(dns.Upstreams) > 0 || t.Kubelet.ResolvConf != t.Seen.ResolvConf {
		return nil
	}
	return &finding{
		"its /etc/resolv.conf names no name server that a pod could reach, so CoreDNS would crash here",
		"List the site's name servers in upstream_dns_servers. If it has none, set kubejet_dns_forward: false.",
	}
}

func firewalld(t converge.Target) *finding {
	if !t.Seen.Units["firewalld.service"].Active {
		return nil
	}
	network := t.Cluster.Network
	ports := "10250/tcp"
	if t.ControlPlane {
		ports += fmt.Sprintf(", %d/tcp, 2379-2380/tcp", t.Cluster.API.Port)
	}
	if network.Plugin == spec.Flannel {
		ports += fmt.Sprintf(", %d/udp", network.Flannel.Port)
	}
	return &finding{
		"firewalld is on, and kubejet does not change it",
		fmt.Sprintf("It must allow %s from the other nodes, and have %s and %s as sources of the zone trusted.", ports, network.Pods, network.Services),
	}
}
