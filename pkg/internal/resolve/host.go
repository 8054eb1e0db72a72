package resolve

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file reads what the inventory asks of a host's own services: its clock, its resolver and the kubelet's unit.

var (
	timeZoneName = regexp.MustCompile(`^[\w+-]+(/[\w+-]+)*$`)
	unitName     = regexp.MustCompile(`^[\w:.@\\-]+$`)
)

func (r *reader) time() spec.Time {
	if !r.Flag("ntp_enabled") {
		return spec.Time{}
	}
	time := spec.Time{Kept: true, SetAtOnce: r.Flag("ntp_force_sync_immediately")}
	if r.Text("ntp_timezone") != "" {
		time.Zone = r.Matching("ntp_timezone", timeZoneName, "Europe/Berlin")
	}
	if !r.Flag("ntp_manage_config") {
		return time
	}
	time.Servers, time.AlwaysStep = lists.NonZero(r.List("ntp_servers")), r.Flag("ntp_tinker_panic")
	if len(time.Servers) == 0 {
		r.Invalid("ntp_servers", "is empty, and ntp_manage_config is true", "List the site's time servers, each like `ntp.example iburst`.")
	}
	for _, rule := range r.List("ntp_restrict") {
		time.NTPLines = append(time.NTPLines, "restrict "+rule)
	}
	if r.Flag("ntp_filter_interface") {
		for _, rule := range r.List("ntp_interfaces") {
			time.NTPLines = append(time.NTPLines, "interface "+rule)
		}
	}
	return time
}

func (r *reader) lookups() (lookups spec.Lookups) {
	// In its other modes kubespray does not touch the host's resolver either.
	if r.Text("resolvconf_mode") != "host_resolvconf" || r.Text("dns_mode") == "none" {
		return lookups
	}
	for _, domain := range r.List("searchdomains") {
		lookups.Domains = append(lookups.Domains, r.hostName("searchdomains", strings.TrimSuffix(domain, ".")))
	}
	for _, written := range r.List("nameservers") {
		server, err := netip.ParseAddr(written)
		if err != nil {
			r.Invalid("nameservers", fmt.Sprintf("lists %q", written), "Write each as an address, like 192.0.2.53.")
			continue
		}
		lookups.Servers = append(lookups.Servers, server)
	}
	return lookups
}

const kubeletHardening = "kubelet_systemd_hardening"

func (s *Resolver) kubeletUnit(r *reader) (unit spec.KubeletUnit) {
	const wants = "kubelet_systemd_wants_dependencies"
	unit.Wants = lists.NonZero(r.List(wants))
	if i := slices.IndexFunc(unit.Wants, func(name string) bool { return !unitName.MatchString(name) }); i >= 0 {
		r.Invalid(wants, fmt.Sprintf("lists %q", unit.Wants[i]), "Write each like rpc-statd.service.")
	}
	if r.Flag(kubeletHardening) {
		unit.Allowed = s.kubeletPeers(r)
	}
	return unit
}

// kubeletPeers are the addresses that a hardened kubelet may talk to.
func (s *Resolver) kubeletPeers(r *reader) []string {
	const name = "kubelet_secure_addresses"
	allowed := strings.Fields(r.Words(name))
	for _, word := range allowed {
		_, addressErr := netip.ParseAddr(word)
		_, rangeErr := netip.ParsePrefix(word)
		if addressErr != nil && rangeErr != nil && !slices.Contains([]string{"any", "localhost", "link-local", "multicast"}, word) {
			r.Invalid(name, fmt.Sprintf("has %q", word), "Write addresses and ranges with blanks between, or the words localhost and link-local.")
		}
	}
	controlPlanes, nodes := s.nodeAddresses()
	if len(allowed) == 0 {
		allowed = slices.Concat([]string{"localhost", "link-local"}, strings.Split(r.Text("kube_pods_subnet"), ","), nodes)
		if r.Flag("ipv6_stack") {
			allowed = append(allowed, r.Text("kube_pods_subnet_ipv6"))
		}
	}
	// A list without these would cut the kubelet off from the API.
	needed := append([]string{"localhost"}, controlPlanes...)
	if api := r.apiPath(); api.Proxy == nil && api.Balancer.Address.IsValid() {
		needed = append(needed, api.Balancer.Address.String())
	}
	return append(allowed, lists.Reject(needed, func(word string) bool { return covers(allowed, word) })...)
}

// covers reports whether the list has the word, or a range that holds it.
func covers(allowed []string, word string) bool {
	address, _ := netip.ParseAddr(word) // no range holds the zero address
	return slices.ContainsFunc(allowed, func(entry string) bool {
		prefix, _ := netip.ParsePrefix(entry)
		return entry == word || prefix.Contains(address)
	})
}

// findNodeAddresses gives the addresses of the control planes, and those of all nodes that the cluster has or is about to get.
func (s *Resolver) findNodeAddresses() (controlPlanes, nodes []string) {
	add := func(controlPlane bool, addresses ...netip.Addr) {
		written := lists.Map(lists.Filter(addresses, netip.Addr.IsValid), netip.Addr.String)
		if nodes = append(nodes, written...); controlPlane {
			controlPlanes = append(controlPlanes, written...)
		}
	}
	if s.site.API != nil {
		for _, node := range s.site.API.Nodes {
			add(node.ControlPlane, node.Address)
			add(false, node.Address6)
		}
	}
	for _, name := range s.inv.names {
		if r := s.reader(name); s.site.Hosts[name] != nil && (s.inv.controlPlanes[name] || s.inv.workers[name]) {
			own, _ := s.addresses(r)
			if add(s.inv.controlPlanes[name], own); r.Flag("ipv6_stack") {
				add(false, s.address6(r))
			}
		}
	}
	return lists.Unique(controlPlanes), lists.Unique(nodes)
}
