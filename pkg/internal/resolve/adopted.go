package resolve

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/networks"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file resolves an adopted cluster, where what runs counts for more than the inventory and our defaults.

// foundSettings are facts for one host: the cluster's settings, and the versions and tuning of the host or its reference node.
func (inv *Inventory) foundSettings(site *facts.Site, name string, defaults map[string]string) map[string]any {
	found := untyped(site.Record.Settings)
	for _, subject := range site.LeftAlone {
		found[vars.LeftAlonePrefix+string(subject)] = true
	}
	r := inv.reader(inv.source.Host(name))
	// Only the inventory knows the address behind a name that the site's DNS serves.
	if r.Defined("loadbalancer_apiserver") {
		delete(found, "loadbalancer_apiserver")
	}
	// On this host it may be another, and its member has to stay there.
	if r.Defined("etcd_data_dir") {
		delete(found, "etcd_data_dir")
	}

	own, running := site.Hosts[name], map[string]string{}
	maps.Copy(running, defaults)
	for _, host := range []*facts.Host{site.Hosts[site.References[name]], own} {
		if host != nil {
			maps.Copy(running, host.RuntimeVersions())
		}
	}
	found["_kubejet_running"] = untyped(running)

	tuning := etcdTuning(site, own)
	for variable, flag := range vars.Passed()[spec.Etcd] {
		if value := tuning[flag]; value != "" && !r.Defined(variable) {
			found[variable] = value
		}
	}
	return found
}

// etcdTuning is the flags of the host's member or, for one that has none yet, of another.
func etcdTuning(site *facts.Site, own *facts.Host) map[string]string {
	if own == nil {
		return nil
	} else if flags := own.EtcdFlags(); len(flags) > 0 {
		return flags
	}
	for _, name := range slices.Sorted(maps.Keys(site.Hosts)) {
		if site.Hosts[name].Health.Etcd {
			return site.Hosts[name].EtcdFlags()
		}
	}
	return nil
}

// adoptedNetwork keeps of the plugin's settings what a host has to know, and takes its images as they run.
func (r *reader) adoptedNetwork(network *spec.Network) {
	networks.Read(r.IfManaged(facts.PodNetwork), network)
	network.Manifest, network.Agents, network.Controllers = spec.Artifact{}, nil, nil
	network.DNSAddress, _ = netip.ParseAddr(r.Text(facts.DNSSetting)) // without one, kubeadm's
	running := r.Table("_kubejet_images")
	for _, role := range slices.Sorted(maps.Keys(running)) {
		if image, valid := artifact.ParseImage(running[role]); valid && strings.HasPrefix(role, facts.AgentRole) {
			image.Role = role
			network.Agents = append(network.Agents, image)
		} else if valid && facts.IsAgent(role) {
			network.Agents = append(network.Agents, r.Image(role))
		}
	}
}

// explicitFlags are a pod's plain flags. Those that name a file of ours have no place in another tool's layout.
func (r *reader) explicitFlags(pod string) map[string]string {
	flags := r.Flags(pod)
	switch plugins := r.List("kube_apiserver_enable_admission_plugins"); {
	case pod == spec.APIServer && len(plugins) > 0:
		flags["enable-admission-plugins"] = strings.Join(plugins, ",")
	case pod == spec.Scheduler:
		// Kubespray has these in the scheduler's config file.
		maps.DeleteFunc(flags, func(flag, _ string) bool { return strings.HasPrefix(flag, "leader-elect-") })
	}
	return flags
}

// uncompared are the settings whose spelling in the inventory says nothing.
var uncompared = []string{"enable_dns_autoscaler", "loadbalancer_apiserver", "kube_proxy_remove", "dns_mode"}

// Disagreements warns of each setting that the inventory gives another value than an adopted cluster has, and that kubejet does not change there.
func (inv *Inventory) Disagreements(site *facts.Site) (warnings []*fail.Problem) {
	if !site.Adopted() {
		return nil
	}
	running := maps.Clone(site.Record.Settings)
	for _, name := range []string{"calico_version", "cilium_version", "flannel_version", "nodelocaldns_version", "kube_vip_version", "pod_infra_version", "nginx_image_tag", "haproxy_image_tag"} {
		if version := site.Record.Versions[name]; version != "" {
			running[name] = version
		}
	}
	for _, name := range slices.Sorted(maps.Keys(running)) {
		r := inv.etcdReader(inv.source.Host, name)
		value, unknownNetwork := r.Value(name), name == "kube_network_plugin" && running[name] == spec.OwnCNI
		if !r.Defined(name) || r.Broken[name] || slices.Contains(uncompared, name) || unknownNetwork || canonical(value) == canonical(running[name]) {
			continue
		}
		warnings = append(warnings, &fail.Problem{
			ID: "setting-differs", Where: r.Where(name), Cause: fmt.Sprintf("%s is %s, and the cluster has %s", name, shown(r.Host, name, value), running[name]),
			Next: fmt.Sprintf("kubejet goes by the cluster, and does not change this on one that %s built. Set it to %s to silence this.", site.Builder, running[name]),
		})
	}
	return warnings
}

// Likeness is the same text for hosts that are in the same groups, and so probably have the same settings.
func (inv *Inventory) Likeness(name string) string {
	return strings.Join(inv.source.Host(name).Groups(), " ")
}
