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
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file resolves an adopted cluster, where what runs counts for more than the inventory and our defaults.

// foundSettings are facts for one host: the cluster's settings, and the versions and tuning of the host or its reference node.
func (inv *Inventory) foundSettings(site *facts.Site, name string, defaults map[string]string) map[string]any {
	found := untyped(site.Record.Settings)
	for _, subject := range site.LeftAlone {
		found[leftAlonePrefix+string(subject)] = true
	}
	r := inv.reader(inv.source.Host(name))
	// Only the inventory knows the address behind a name that the site's DNS serves.
	if r.defined("loadbalancer_apiserver") {
		delete(found, "loadbalancer_apiserver")
	}
	// On this host it may be another, and its member has to stay there.
	if r.defined("etcd_data_dir") {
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
	for variable, flag := range passed()[spec.Etcd] {
		if value := tuning[flag]; value != "" && !r.defined(variable) {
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

// leftAlonePrefix begins the facts that carry the site's LeftAlone to each reader.
const leftAlonePrefix = "_kubejet_left_alone_"

func (r *reader) manages(subject facts.Subject) bool {
	return r.value(leftAlonePrefix+string(subject)) != true
}

// ifManaged is the reader for a subject's settings. Where kubejet does not put them into effect, their faults do not count.
func (r *reader) ifManaged(subject facts.Subject) *reader {
	if !r.manages(subject) {
		return r.inv.reader(r.host)
	}
	return r
}

// adoptedNetwork keeps of the plugin's settings what a host has to know, and takes its images as they run.
func (r *reader) adoptedNetwork(network *spec.Network) {
	r.ifManaged(facts.PodNetwork).addPlugin(network)
	network.Manifest, network.Custom, network.Agents, network.Controllers = spec.Artifact{}, spec.CustomOptions{}, nil, nil
	network.DNSAddress, _ = netip.ParseAddr(r.text(facts.DNSSetting)) // without one, kubeadm's
	running := r.table("_kubejet_images")
	for _, role := range slices.Sorted(maps.Keys(running)) {
		if image, valid := artifact.ParseImage(running[role]); valid && strings.HasPrefix(role, facts.AgentRole) {
			image.Role = role
			network.Agents = append(network.Agents, image)
		} else if valid && facts.IsAgent(role) {
			network.Agents = append(network.Agents, r.image(role))
		}
	}
}

// frozenRegistry has had no new image since Kubernetes 1.27.
const frozenRegistry = "k8s.gcr.io"

// asRunning is the image that the cluster has in the place of the inventory's. Only those of Kubernetes, etcd and CoreDNS ever get another version.
func (r *reader) asRunning(image spec.Image, name string) spec.Image {
	running := spec.SplitImage(name)
	if running.Repo == "" {
		return image
	}
	running.Role = image.Role
	// Kubernetes' own is a folder, which may be a registry's root.
	locate := func(image spec.Image) (registry, path string) {
		registry, path, _ = artifact.Locate(spec.Image{Repo: image.Repo + "/image", Tag: "tag"}) // one that is wrong has been refused
		return registry, strings.TrimSuffix(path, "image")
	}
	registry, path := locate(image)
	runsFrom, runningPath := locate(running)
	said := !slices.Contains(publicRegistries, registry)

	wanted, err := spec.ParseVersion(image.Tag)
	has, _ := spec.ParseVersion(running.Tag) // a tag may be any word
	moves := image.Role == spec.KubeRole || image.Role == spec.Etcd || image.Role == "coredns" && (r.defined("coredns_version") || r.defined("coredns_image_tag"))
	switch {
	case !moves || err != nil || wanted == has:
		if said && registry != runsFrom {
			running.MovedTo = image.Repo
		}
		return running
	case !said && runsFrom != frozenRegistry && strings.HasSuffix(runningPath, path):
		image.Repo = running.Repo
	}
	return image
}

// explicitFlags are a pod's plain flags. Those that name a file of ours have no place in another tool's layout.
func (r *reader) explicitFlags(pod string) map[string]string {
	flags := r.flags(pod)
	switch plugins := r.list("kube_apiserver_enable_admission_plugins"); {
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
		value, unknownNetwork := r.value(name), name == "kube_network_plugin" && running[name] == spec.OwnCNI
		if !r.defined(name) || r.broken[name] || slices.Contains(uncompared, name) || unknownNetwork || canonical(value) == canonical(running[name]) {
			continue
		}
		warnings = append(warnings, &fail.Problem{
			ID: "setting-differs", Where: r.where(name), Cause: fmt.Sprintf("%s is %s, and the cluster has %s", name, shown(r.host, name, value), running[name]),
			Next: fmt.Sprintf("kubejet goes by the cluster, and does not change this on one that %s built. Set it to %s to silence this.", site.Builder, running[name]),
		})
	}
	return warnings
}

// Likeness is the same text for hosts that are in the same groups, and so probably have the same settings.
func (inv *Inventory) Likeness(name string) string {
	return strings.Join(inv.source.Host(name).Groups(), " ")
}
