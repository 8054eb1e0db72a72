package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/networks"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var networkChecks = []check{
	{id: "node-address", members: true, test: nodeAddress},
	{id: "address-ambiguous", test: ambiguousAddress},
	{id: "ipv6", members: true, test: ipv6},
	{id: "port-in-use", test: portsInUse},
	{id: "service-route", test: serviceRoute},
	{id: "range-overlap", test: rangeOverlap},
	{id: "bridge-segment", test: bridgeSegment},
	{id: "vip-in-use", members: true, subject: facts.Manifests, test: vipInUse},
	{id: "dns-cache-placement", members: true, subject: facts.ClusterDNS, test: cachePlacement},
	{id: "resolvers", members: true, subject: facts.ClusterDNS, test: resolvers},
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
	if len(own) == 0 {
		next = "Give the host an IPv4 address that the other nodes can reach, and set ip to that."
	}
	if !t.Address.IsValid() || t.Address.IsLoopback() {
		return &finding{"it is not clear which of its addresses the node should have", next}
	}
	return &finding{"it does not have the address " + t.Address.String(), next}
}

// ambiguousAddress finds a host whose guessed node address is on another link than its SSH address. This is typical of a VM whose default route
// leads through NAT.
func ambiguousAddress(t converge.Target) *finding {
	dialled, _ := netip.ParseAddr(t.Login.Address)
	own, hasOwn := t.Seen.LinkOf(t.Address)
	other, hasOther := t.Seen.LinkOf(dialled)
	if !t.AddressGuessed || !hasOwn || !hasOther || dialled.IsLoopback() || other.Link == own.Link {
		return nil
	}
	return &finding{
		fmt.Sprintf("it is reached at %s on %s, its default route has %s on %s, and the inventory does not say which the node should use", dialled, other.Link, t.Address, own.Link),
		"Set ip for this host to the one that the other nodes can reach.",
	}
}

func ipv6(t converge.Target) *finding {
	network := t.Cluster.Network
	if !network.DualStack() {
		return nil
	}
	link, has := t.Seen.LinkOf(t.Address6)
	if !has {
		return &finding{"the cluster has IPv6, and this host has no such address, or not the one in ip6", "Give it a static IPv6 address, and set ip6 to that."}
	}
	if setting := "net/ipv6/conf/" + t.Seen.AdvertisedLink + "/accept_ra"; t.Seen.AdvertisedLink != "" &&
		!slices.ContainsFunc(slices.Collect(maps.Keys(t.Sysctls)), func(key string) bool { return spec.SysctlPath(key) == setting }) {
		return &finding{
			"its IPv6 default route comes from router advertisements, which its kernel ignores once it forwards for pods",
			fmt.Sprintf("Add {name: %s, value: 2} to additional_sysctl.", setting),
		}
	}
	if routed(t, network.Services6) {
		return nil
	}
	return unrouted(network.Services6, link)
}

// portsInUse finds other programs on the ports that the node needs. It checks only hosts on which kubeadm has not run yet.
func portsInUse(t converge.Target) *finding {
	if !t.Seen.Stage.BeforeKubeadm() {
		return nil
	}
	api, ports := t.Cluster.API, []int{10248, spec.KubeletPort, 10256}
	switch {
	case t.Dedicated():
		ports = nil
	case t.ControlPlane:
		ports = append(ports, api.Port, 10257, 10259)
	case api.Proxy != nil:
		ports = append(ports, api.Port, api.Proxy.HealthPort)
	}
	if t.RunsEtcd() && t.EtcdFresh() && !t.EtcdBegun() {
		ports = append(ports, spec.EtcdClientPort, spec.EtcdPeerPort, 2381)
	}
	var taken []string
	for _, port := range ports {
		// Ignore a kubelet with no config, which restarts for ever and listens briefly each time, and the listeners of another run's port trial.
		if program, listens := t.Seen.Listening[port]; listens && program != "kubelet" && program != "systemd-socket-" {
			taken = append(taken, fmt.Sprintf("%s listens on port %d", program, port))
		}
	}
	if len(taken) == 0 {
		return nil
	}
	return &finding{strings.Join(taken, ", and ") + ", which the node needs", "Stop that program, or move it to another port."}
}

// serviceRoute checks that the host has a route for the Service range. The kernel looks up a route before kube-proxy's rules rewrite the
// address.
func serviceRoute(t converge.Target) *finding {
	if routed(t, t.Cluster.Network.Services) {
		return nil
	}
	link, _ := t.Seen.LinkOf(t.Address)
	return unrouted(t.Cluster.Network.Services, link)
}

func routed(t converge.Target, services netip.Prefix) bool {
	return slices.ContainsFunc(t.Seen.Routes, func(r facts.Route) bool { return r.To.Bits() <= services.Bits() && r.To.Overlaps(services) })
}

func unrouted(services netip.Prefix, link facts.Address) *finding {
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
	}{
		{"kube_pods_subnet", network.Pods}, {"kube_service_addresses", network.Services},
		{"kube_pods_subnet_ipv6", network.Pods6}, {"kube_service_addresses_ipv6", network.Services6},
	} {
		if what := overlap(t, own.prefix); what != "" {
			return &finding{
				fmt.Sprintf("%s %s overlaps %s, which the host would no longer reach", own.variable, own.prefix, what),
				"For a new cluster, choose a range that the site does not use. For a running one, give the host's network other addresses.",
			}
		}
	}
	return nil
}

// clusterLink reports whether a link is one that kube-proxy or a pod network makes.
func clusterLink(link string) bool {
	traces := networks.Traces()
	_, isTunnel := traces.Tunnels[link]
	return isTunnel || slices.ContainsFunc(strings.Fields("kube-ipvs0"+traces.Links), func(pattern string) bool {
		matches, _ := path.Match(pattern, link) // the patterns are constants
		return matches
	})
}

func overlap(t converge.Target, own netip.Prefix) string {
	for _, address := range t.Seen.Addresses {
		if !clusterLink(address.Link) && own.Overlaps(address.Prefix) {
			return fmt.Sprintf("the network %s of its interface %s", address.Prefix.Masked(), address.Link)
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
	for _, server := range serversOf(t) {
		if address, err := netip.ParseAddr(server.host); err == nil && own.Contains(address) {
			return server.role + " " + server.host
		}
	}
	return ""
}

type server struct{ role, host string }

// serversOf are the other machines that the inventory has a node talk to.
func serversOf(t converge.Target) (servers []server) {
	for _, host := range t.Cluster.SourcesOf(t.Node) {
		servers = append(servers, server{"the mirror", host})
	}
	servers = append(servers, server{"the web proxy", spec.HostIn(cmp.Or(t.HTTPProxy.HTTPS, t.HTTPProxy.HTTP))})
	for _, upstream := range t.Cluster.DNS.Upstreams {
		servers = append(servers, server{"the name server", spec.HostIn(upstream)})
	}
	if t.Login.Bastion != nil {
		servers = append(servers, server{"the bastion", t.Login.Bastion.Address})
	}
	if balancer := t.Cluster.API.Balancer; balancer != nil {
		servers = append(servers, server{"the balancer", balancer.Direct().Host})
	}
	return servers
}

func bridgeSegment(t converge.Target) *finding {
	link, has := t.Seen.LinkOf(t.Address)
	if !t.Cluster.Network.HostRoutes || !has || t.ControlPlane && len(t.Cluster.API.Servers) == 1 {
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

// resolvers checks that the node has name servers that a pod can reach. Every node needs them, since CoreDNS forwards to the name servers of the
// node it runs on.
func resolvers(t converge.Target) *finding {
	servers := slices.Concat(t.Lookups.Servers, t.Seen.Resolvers)
	usable := len(servers) > 0 && !slices.ContainsFunc(servers, netip.Addr.IsLoopback)
	if dns := t.Cluster.DNS; usable || !dns.Managed && dns.Cache == nil || !dns.Forward || len(dns.Upstreams) > 0 || t.Kubelet.ResolvConf != t.Seen.ResolvConf {
		return nil
	}
	return &finding{
		"its /etc/resolv.conf names no name server that a pod could reach, so the cluster's DNS would crash here",
		"List the site's name servers in upstream_dns_servers. If it has none, set kubejet_dns_forward: false.",
	}
}

// vipInUse refuses a change that would make kube-vip give up the address through which all workers reach the API.
func vipInUse(t converge.Target) *finding {
	api := t.Cluster.API
	if api.Proxy != nil || api.Balancer == nil {
		return nil
	}
	address := api.Balancer.Direct().Host
	pod := facts.ParsePod(t.Seen.Text(spec.ManifestDir + "/kube-vip.yml"))
	holds := pod != nil && slices.Contains(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "address", Value: address})
	if !holds || t.VIP != nil && t.VIP.APIAddress == address {
		return nil
	}
	return &finding{
		"its kube-vip holds " + address + ", through which every worker reaches the API, and would give it up",
		"Set the kube_vip_* variables back. Skip this check only if another machine has taken the address over.",
	}
}

func cachePlacement(t converge.Target) *finding {
	if t.Cluster.DNS.Cache == nil {
		return nil
	}
	has := labels.Merge(t.Labels, labels.Set{corev1.LabelOSStable: "linux", corev1.LabelArchStable: t.Seen.Arch(), corev1.LabelHostname: t.Name})
	if t.Object() != nil {
		has = labels.Merge(t.Object().Labels, has)
	}
	if labels.SelectorFromSet(t.Cluster.DNS.Cache.NodeSelector).Matches(has) {
		return nil
	}
	return &finding{"nodelocaldns_ds_nodeselector leaves it out, so its pods would have no DNS", "Remove that variable, or give the node its label."}
}
