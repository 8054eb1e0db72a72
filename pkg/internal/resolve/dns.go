package resolve

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// podDNS is the part of spec.DNS that a node has to know.
func (r *reader) podDNS() spec.DNS {
	if r.Text("dns_mode") == "coredns_dual" {
		r.Invalid("dns_mode", "is coredns_dual, and kubejet installs one set of CoreDNS pods", "Set it to coredns. Its pods are spread over the nodes.")
	}
	mode := r.Choice("dns_mode", "coredns", "manual", "none")
	dns := spec.DNS{
		Domain: r.Matching("dns_domain", vars.DNSName, "cluster.local"), Managed: mode == "coredns",
		Upstreams: r.servers("upstream_dns_servers", r.List("upstream_dns_servers")), Forward: r.Flag("kubejet_dns_forward"),
	}
	if mode == "manual" {
		dns.Manual = []string{r.Address("manual_dns_server").String()}
		if r.Text("manual_dns_server") == "" {
			r.Invalid("dns_mode", "is manual, and manual_dns_server is not set", "Give the server's address there.")
		}
	}
	if mode != "none" && r.Flag("enable_nodelocaldns") {
		dns.Cache = &spec.DNSCache{Image: r.Image("nodelocaldns"), Address: r.Address("nodelocaldns_ip")}
	}
	return dns
}

// dnsServers adds the settings of what runs in the cluster.
func (r *reader) dnsServers(dns *spec.DNS) {
	dns.Hosts, dns.OldDomains = r.hostLines("dns_etchosts"), r.zoneNames("old_dns_domains", r.List("old_dns_domains"))
	options := r.Table("dns_upstream_forward_extra_opts")
	for _, option := range slices.Sorted(maps.Keys(options)) {
		dns.ForwardOptions = append(dns.ForwardOptions, r.corefileLine("dns_upstream_forward_extra_opts", option+" "+options[option]))
	}
	if cache := dns.Cache; cache != nil {
		cache.Placement = r.Placement("nodelocaldns_ds_nodeselector", "", "nodelocaldns_cpu_requests", "nodelocaldns_memory_requests", "", "nodelocaldns_memory_limit")
		cache.HealthPort, cache.MetricsPort = r.Port("nodelocaldns_health_port"), r.Port("nodelocaldns_prometheus_port")
		cache.MetricsOnNodeAddress = r.Flag("nodelocaldns_bind_metrics_host_ip")
		cache.Zones, cache.Plugins = r.zones("nodelocaldns_external_zones", 30), r.corefileLines("nodelocaldns_additional_configs")
	}
	if !dns.Managed {
		return
	}
	dns.CoreDNS = r.coreDNS()
	if r.Flag("enable_dns_autoscaler") {
		dns.CoreDNS.Replicas, dns.Autoscaler = 0, &spec.DNSAutoscaler{
			Placement: r.Placement("dns_autoscaler_deployment_nodeselector", "dns_autoscaler_extra_tolerations", "dns_autoscaler_cpu_requests", "dns_autoscaler_memory_requests", "", ""),
			Image:     r.Image("dnsautoscaler"), Least: r.Number("dns_min_replicas", 1, 1<<16), AtLeastTwo: r.Flag("dns_prevent_single_point_failure"),
			NodesPerReplica: r.Number("dns_nodes_per_replica", 1, 1<<30), CoresPerReplica: r.Number("dns_cores_per_replica", 1, 1<<30),
		}
	}
}

func (r *reader) coreDNS() spec.CoreDNS {
	server := spec.CoreDNS{
		Placement: r.Placement("coredns_deployment_nodeselector", "dns_extra_tolerations", "dns_cpu_requests", "dns_memory_requests", "dns_cpu_limit", "dns_memory_limit"),
		Replicas:  r.Number("coredns_replicas", 1, 1<<16), Zones: r.zones("coredns_external_zones", 5),
		Plugins:    slices.Concat(r.corefileLines("coredns_additional_configs"), r.corefileLines("coredns_rewrite_block")),
		CacheBlock: r.corefileLines("coredns_default_zone_cache_block"), ErrorOptions: r.corefileLines("coredns_additional_error_config"),
		ExtraDomains:   r.zoneNames("coredns_kubernetes_extra_domains", r.List("coredns_kubernetes_extra_domains")),
		ReverseLookups: r.Flag("enable_coredns_reverse_dns_lookups"),
	}
	for _, option := range r.List("coredns_kubernetes_extra_opts") {
		server.KubernetesOptions = append(server.KubernetesOptions, r.corefileLine("coredns_kubernetes_extra_opts", option))
	}
	if r.Flag("enable_coredns_k8s_endpoint_pod_names") {
		server.KubernetesOptions = append(server.KubernetesOptions, "endpoint_pod_names")
	}
	if r.Flag("enable_coredns_k8s_external") {
		server.Plugins = append(server.Plugins, "k8s_external "+r.Matching("coredns_k8s_external_zone", zoneName, "example.local"))
	}
	return server
}

func (r *reader) servers(name string, servers []string) []string {
	for _, server := range servers {
		_, plainErr := netip.ParseAddr(server)
		if _, err := netip.ParseAddrPort(server); err != nil && plainErr != nil || strings.Contains(server, "%") {
			r.Invalid(name, fmt.Sprintf("lists %q, which is not an address", server), "Write each like 192.0.2.53.")
		}
	}
	return servers
}

// zoneName is a domain, with a port or as a reverse zone's range if need be.
var zoneName = regexp.MustCompile(`^[\w./:-]+$`)

func (r *reader) zoneNames(name string, written []string) []string {
	names := strings.Fields(strings.Join(written, " "))
	for _, zone := range names {
		if !zoneName.MatchString(zone) {
			r.Invalid(name, fmt.Sprintf("names %q, which is not a domain", zone), "Write each like example.org.")
		}
	}
	return names
}

func (r *reader) zones(name string, cacheSeconds int) (zones []spec.Zone) {
	var entries []struct {
		Zones, Nameservers, Rewrite vars.Texts
		Cache                       *vars.Number
	}
	r.Decode(name, "a list of zones, nameservers and cache", &entries)
	for _, entry := range entries {
		zone := spec.Zone{Names: r.zoneNames(name, entry.Zones), Servers: r.servers(name, entry.Nameservers), CacheSeconds: cacheSeconds}
		if len(zone.Names) == 0 || len(zone.Servers) == 0 {
			r.Invalid(name, "has an entry without zones or without nameservers", "Give each entry both.")
		}
		if entry.Cache != nil {
			zone.CacheSeconds = int(*entry.Cache)
		}
		for _, rule := range entry.Rewrite {
			zone.Rewrites = append(zone.Rewrites, r.corefileLine(name, rule))
		}
		zones = append(zones, zone)
	}
	return zones
}

func (r *reader) hostLines(name string) (lines []string) {
	for _, line := range r.Lines(name) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		if address, err := netip.ParseAddr(words[0]); err != nil || address.Zone() != "" || len(words) < 2 {
			r.Invalid(name, fmt.Sprintf("has the line %q", line), "Write each as in /etc/hosts: an address, then its names.")
		}
		lines = append(lines, words[0]+" "+strings.Join(r.zoneNames(name, words[1:]), " "))
	}
	return lines
}

// corefileLines reads a variable in Corefile syntax. It checks that braces balance, since an unclosed block would swallow the rest of the file.
func (r *reader) corefileLines(name string) []string {
	lines := r.Lines(name)
	r.corefileLine(name, strings.Join(lines, " "))
	return lines
}

func (r *reader) corefileLine(name, line string) string {
	if strings.Count(line, "{") != strings.Count(line, "}") {
		r.Invalid(name, "has a { or a } without its partner", "Close each block that it opens.")
	}
	return r.OneLine(name, strings.Join(strings.Fields(line), " "))
}
