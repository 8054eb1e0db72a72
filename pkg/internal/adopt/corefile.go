package adopt

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file edits a Corefile that another tool wrote. It changes only what an explicit variable names.
// An entry that it adds gets a comment, so that the entry goes again when the inventory no longer asks for it.

// addedMark is that comment.
const addedMark = "from the inventory, by kubejet"

type corefile struct {
	*spec.Cluster
	// root is the file, and main its server block for all names.
	root, main *configfile.Entry
	// applied is the file as kubespray last applied it, which tells its entries from those that were added by hand.
	applied *configfile.Entry
	data    map[string]string
}

// editCorefile gives the Amend of a ConfigMap with a Corefile. A file that cannot be edited is a fault only if an explicit variable concerns it.
func editCorefile(cluster *spec.Cluster, config *corev1.ConfigMap, edit func(corefile)) func(map[string]string) error {
	return func(data map[string]string) error {
		root, err := configfile.ParseBlocks(data["Corefile"])
		if err == nil && serverFor(root, ".") == nil {
			err = errors.New("its Corefile has no server block for the root zone")
		}
		if err != nil {
			// Whether it is concerned shows in a plain file.
			const plain = ". {\n    forward . /etc/resolv.conf\n    cache 30\n}\n"
			trial := map[string]string{"Corefile": plain}
			if _ = editCorefile(cluster, &corev1.ConfigMap{}, edit)(trial); trial["Corefile"] == plain {
				return nil
			}
			return err
		}
		var last corev1.ConfigMap
		_ = json.Unmarshal([]byte(config.Annotations[corev1.LastAppliedConfigAnnotation]), &last) // without it, every entry counts as a hand edit
		applied := &configfile.Entry{Body: configfile.Entries(last.Data["Corefile"])}
		edit(corefile{cluster, root, serverFor(root, "."), applied, data})
		data["Corefile"] = root.String()
		return nil
	}
}

// zonesOf are the zones of a server block, each in one spelling.
func zonesOf(words []string) []string {
	return lists.Map(words, func(zone string) string {
		zone = strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(zone), "dns://"), ":53")
		return strings.TrimSuffix(zone, ".") + "."
	})
}

// serverFor is the server block that has one of the zones, or nil.
func serverFor(root *configfile.Entry, zones ...string) *configfile.Entry {
	server, _ := lists.Find(root.Body, func(each *configfile.Entry) bool {
		return slices.ContainsFunc(zonesOf(each.Words), lists.In(zonesOf(zones)))
	})
	return server
}

// keep gives a block the entries in these lines, and deletes those that kubejet added and that are no longer among them.
// A new entry replaces one of its name, since CoreDNS takes most plugins and options only once.
func keep(block *configfile.Entry, lines ...string) {
	wanted := &configfile.Entry{Body: configfile.Entries(lines...)}
	block.Delete(func(has *configfile.Entry) bool { return has.Comment() == addedMark && !wanted.Has(has) })
	for _, entry := range slices.Backward(wanted.Body) {
		namesake := block.Find(entry.Words[0])
		switch {
		case block.Has(entry):
		case namesake != nil && !slices.Contains([]string{"rewrite", "template", "consolidate", "forward"}, entry.Words[0]):
			namesake.Replace(entry)
		default:
			block.Prepend(entry, addedMark)
		}
	}
}

// set gives a block's entry of that name these words, and keeps the options of an entry that is there.
func set(block *configfile.Entry, words ...string) {
	if has := block.Find(words[0]); has != nil {
		has.SetWords(words...)
	} else {
		block.Prepend(configfile.Entries(strings.Join(words, " "))[0], "")
	}
}

func named(words ...string) func(*configfile.Entry) bool {
	return func(entry *configfile.Entry) bool { return entry.Starts(words...) }
}

// hostLines are the lines of the plugin hosts for a block. Kubespray keeps the names in a key of their own, which is then set in their place.
func (c corefile) hostLines(block *configfile.Entry) []string {
	if !c.Applies("dns_etchosts") {
		return nil
	}
	if block.Find("hosts", "/etc/coredns/hosts") != nil {
		if wanted := strings.Join(c.DNS.Hosts, "\n") + "\n"; !slices.Equal(meanings(c.data["hosts"]), meanings(wanted)) {
			c.data["hosts"] = wanted
		}
		return nil
	}
	if len(c.DNS.Hosts) == 0 {
		return nil
	}
	return slices.Concat([]string{"hosts {"}, c.DNS.Hosts, []string{"fallthrough", "}"})
}

func meanings(text string) []string {
	return lists.Map(configfile.Entries(text), (*configfile.Entry).Meaning)
}

// editForwarding sets where the main block sends the names that are not the cluster's.
func (c corefile) editForwarding() {
	switch upstreams := c.DNS.Upstreams; {
	case !c.DNS.Forward:
		c.main.Delete(named("forward", "."))
	case len(upstreams) > 0:
		set(c.main, append([]string{"forward", "."}, upstreams...)...)
	case c.Applies("upstream_dns_servers") && c.main.Find("forward") != nil || c.Applies("kubejet_dns_forward") && c.main.Find("forward") == nil:
		set(c.main, "forward", ".", "/etc/resolv.conf")
	}
	if forward := c.main.Find("forward"); forward != nil {
		keep(forward, c.DNS.ForwardOptions...)
	}
}

// editZones gives each external zone a server block, which starts with the given lines if it is new.
func (c corefile) editZones(variable string, zones []spec.Zone, first ...string) {
	c.root.Delete(func(server *configfile.Entry) bool {
		wanted := slices.ContainsFunc(zones, func(zone spec.Zone) bool { return serverFor(c.root, zone.Names...) == server })
		builtIn := slices.ContainsFunc(zonesOf(server.Words), lists.In(zonesOf([]string{".", c.DNS.Domain, "in-addr.arpa", "ip6.arpa"})))
		fromInventory := server.Comment() == addedMark || c.Applies(variable) && serverFor(c.applied, server.Words...) != nil
		return fromInventory && !wanted && !builtIn
	})
	for _, zone := range slices.Backward(zones) {
		server := serverFor(c.root, zone.Names...)
		if server == nil {
			server = configfile.Entries(slices.Concat([]string{strings.Join(zone.Names, " ") + " {", "errors"}, first, []string{"}"})...)[0]
			c.root.Prepend(server, addedMark)
		}
		if !slices.Equal(zonesOf(server.Words), zonesOf(zone.Names)) {
			server.SetWords(zone.Names...)
		}
		set(server, append([]string{"forward", "."}, zone.Servers...)...)
		if zone.CacheSeconds > 0 {
			set(server, "cache", strconv.Itoa(zone.CacheSeconds))
		} else {
			server.Delete(func(entry *configfile.Entry) bool { return entry.Starts("cache") && !entry.Starts("cache", "0") })
		}
		rewrites := lists.Map(zone.Rewrites, func(rule string) string { return "rewrite " + rule })
		c.dropOldRewrites(server, rewrites)
		keep(server, append(rewrites, c.hostLines(server)...)...)
	}
}

// dropOldRewrites deletes the rules that kubespray wrote into a block and that the inventory no longer has. The first rule that matches wins.
func (c corefile) dropOldRewrites(server *configfile.Entry, lines []string) {
	wanted, applied := &configfile.Entry{Body: configfile.Entries(lines...)}, serverFor(c.applied, server.Words...)
	server.Delete(func(entry *configfile.Entry) bool {
		return entry.Starts("rewrite") && applied != nil && applied.Has(entry) && !wanted.Has(entry)
	})
}

// remove takes out each zone, and each entry of the main block by its first words, that kubejet_remove_settings names.
func (c corefile) remove(component string) {
	for _, setting := range c.Removed[component] {
		c.main.Delete(named(strings.Fields(setting)...))
		c.root.Delete(func(server *configfile.Entry) bool { return server != c.main && server == serverFor(c.root, setting) })
	}
}

func (c corefile) editCoreDNS() {
	settings := c.DNS.CoreDNS
	c.editZones("coredns_external_zones", settings.Zones, "loadbalance")
	c.editForwarding()
	lines := slices.Concat(settings.Plugins, settings.CacheBlock, c.hostLines(c.main))
	for _, old := range c.DNS.OldDomains {
		lines = append(lines, "rewrite name suffix "+old+" "+c.DNS.Domain+" answer auto")
	}
	if c.Applies("coredns_rewrite_block", "coredns_additional_configs", "old_dns_domains") {
		c.dropOldRewrites(c.main, lines)
	}
	if c.Applies("enable_coredns_k8s_external") {
		c.dropUnwanted(c.main, "k8s_external", lines)
	}
	keep(c.main, lines...)
	if c.main.Find("errors") == nil && len(settings.ErrorOptions) > 0 {
		set(c.main, "errors")
	}
	if errorsPlugin := c.main.Find("errors"); errorsPlugin != nil {
		keep(errorsPlugin, settings.ErrorOptions...)
	}
	if plugin := c.main.Find("kubernetes"); plugin != nil {
		c.editKubernetes(plugin)
	}
	c.remove("coredns")
}

// dropUnwanted deletes a block's entry of that name unless the lines have one, for a switch that is explicitly off.
func (corefile) dropUnwanted(block *configfile.Entry, name string, lines []string) {
	if !slices.ContainsFunc(configfile.Entries(lines...), named(name)) {
		block.Delete(named(name))
	}
}

func (c corefile) editKubernetes(plugin *configfile.Entry) {
	settings, reverse := c.DNS.CoreDNS, []string{"in-addr.arpa", "ip6.arpa"}
	zones := plugin.Words[1:]
	if c.Applies("coredns_kubernetes_extra_domains") {
		zones = slices.Concat([]string{c.DNS.Domain}, settings.ExtraDomains, lists.Filter(zones, lists.In(reverse)))
	}
	if c.Applies("enable_coredns_reverse_dns_lookups") && settings.ReverseLookups {
		zones = slices.Concat(zones, lists.Except(reverse, zones))
		if plugin.Find("fallthrough") == nil {
			set(plugin, append([]string{"fallthrough"}, reverse...)...)
		}
	} else if c.Applies("enable_coredns_reverse_dns_lookups") {
		zones = lists.Except(zones, reverse)
		plugin.Delete(named("fallthrough", reverse[0]))
	}
	plugin.SetWords(append([]string{"kubernetes"}, zones...)...)
	if c.Applies("enable_coredns_k8s_endpoint_pod_names") {
		c.dropUnwanted(plugin, "endpoint_pod_names", settings.KubernetesOptions)
	}
	keep(plugin, settings.KubernetesOptions...)
}

func (c corefile) editCache() {
	settings := c.DNS.Cache
	// Each server block has to listen on the cache's address alone, and report where the others do.
	listens := lists.Filter(c.main.Body, func(entry *configfile.Entry) bool { return entry.Starts("bind") || entry.Starts("prometheus") })
	c.editZones("nodelocaldns_external_zones", settings.Zones, lists.Map(listens, (*configfile.Entry).Meaning)...)
	c.editForwarding()
	keep(c.main, append(c.hostLines(c.main), settings.Plugins...)...)
	if cluster := serverFor(c.root, c.DNS.Domain); cluster != nil {
		keep(cluster, c.hostLines(cluster)...)
		lacking := lists.Reject(c.DNS.OldDomains, func(old string) bool { return serverFor(c.root, old) != nil })
		cluster.SetWords(slices.Concat(cluster.Words, lacking)...)
	}
	for _, server := range c.root.Body {
		if health := server.Find("health"); health != nil && c.Applies("nodelocaldns_health_port") {
			health.SetWords("health", settings.Address.String()+":"+strconv.Itoa(settings.HealthPort))
		}
		if metrics := server.Find("prometheus"); metrics != nil && len(metrics.Words) == 2 {
			metrics.SetWords("prometheus", c.metricsAddress(metrics.Words[1]))
		}
	}
	c.remove(dnsCache)
}

func (c corefile) metricsAddress(has string) string {
	host, port, _ := strings.Cut(has, ":")
	if c.Applies("nodelocaldns_prometheus_port") {
		port = strconv.Itoa(c.DNS.Cache.MetricsPort)
	}
	if c.Applies("nodelocaldns_bind_metrics_host_ip") {
		host = map[bool]string{true: "{$" + hostAddressVariable + "}"}[c.DNS.Cache.MetricsOnNodeAddress]
	}
	return host + ":" + port
}
