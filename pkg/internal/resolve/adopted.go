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
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/networks"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file resolves an adopted cluster, where the running settings take precedence over the inventory and kubejet's defaults.

// foundSettings are facts for one host: the cluster's settings, and the versions and tuning of the host or its reference node.
func (inv *Inventory) foundSettings(site *facts.Site, name string, defaults map[string]string) map[string]any {
	found := untyped(site.Record.Settings)
	for _, subject := range site.LeftAlone {
		found[vars.LeftAlonePrefix+string(subject)] = true
	}
	r := inv.reader(inv.source.Host(name))
	maps.DeleteFunc(found, func(variable string, _ any) bool {
		return r.Defined(variable) && followsInventory(r, variable, site.Record.Settings)
	})
	found[encryptedFact] = site.Record.Settings["kube_encrypt_secret_data"] == "true"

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

// encryptedFact is true where an adopted cluster's API servers have an encryption key.
const encryptedFact = "_kubejet_encrypted"

// changeable are the settings of an adopted cluster's record that yield to the inventory. All others are what the cluster has, whatever the inventory says.
var changeable = []string{
	// Only the inventory knows the address behind a name that the site's DNS serves, and one host may keep etcd's data in another folder.
	"loadbalancer_apiserver", "etcd_data_dir",
	"kubernetes_audit", "kube_oidc_auth", "kube_oidc_url", "kube_oidc_client_id", "kube_apiserver_node_port_range", "kubelet_rotate_server_certificates",
	"enable_nodelocaldns", "enable_dns_autoscaler", "flannel_vxlan_port",
}

// followsInventory reports whether the inventory's explicit value of a variable overrides the adopted cluster's running value.
func followsInventory(r *reader, variable string, running map[string]string) bool {
	switch variable {
	case "kube_encrypt_secret_data":
		// With encryption turned off, no server could read the Secrets.
		return running[variable] != "true"
	case "calico_ipip_mode", "calico_vxlan_mode":
		// Calico changes between Always and CrossSubnet as it runs. Another encapsulation would cut the nodes apart meanwhile.
		return running[variable] != "Never" && r.Text(variable) != "Never"
	}
	return slices.Contains(changeable, variable)
}

// removable are the components that kubejet_remove_settings can name.
var removable = slices.Concat(spec.ControlPlanePods, []string{"kubelet", "kube-proxy", "containerd", "coredns", "nodelocaldns", "calico-node"})

func (r *reader) removedSettings() map[string][]string {
	const name = "kubejet_remove_settings"
	var written map[string]vars.Texts
	r.Decode(name, "a map of components to lists of settings", &written)
	removed := map[string][]string{}
	for component, settings := range written {
		if removed[component] = settings; !slices.Contains(removable, component) {
			r.Invalid(name, "names the component "+r.OneLine(name, component), "Use one of: "+strings.Join(removable, ", ")+".")
		}
	}
	return removed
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

// adoptedNetwork reads the plugin's settings, and takes its images as they run. Only a network that moves to a newer version needs a manifest.
func (r *reader) adoptedNetwork(network *spec.Network) {
	running, quiet := r.Table("_kubejet_images"), r.On(r.Host.WithFacts(map[string]any{vars.MovingNetworkFact: true}))
	networks.Read(quiet, network)
	moves := network.MovesInPlace && r.Value(vars.JoiningFact) == nil && r.Value(facts.FixedNetworkSetting) == nil &&
		spec.IsNewer(network.Manifest.Version, spec.SplitImage(running[network.Agents[0].Role]).Tag)
	// The network runs already, so a setting that kubejet could not install it with is no fault.
	r.Problems = append(r.Problems, lists.Filter(quiet.Problems, func(p *fail.Problem) bool {
		return r.applies && r.Defined(p.Variable) && slices.Contains(network.Amendable, p.Variable) || moves && strings.HasPrefix(p.Variable, "kubejet_cni_manifest_")
	})...)
	if !moves {
		network.Manifest, network.Indexed, network.Agents, network.Controllers = spec.Artifact{}, nil, nil, nil
	}
	network.DNSAddress, _ = netip.ParseAddr(r.Text(facts.DNSSetting)) // if unset, kubeadm's default applies
	for _, role := range slices.Sorted(maps.Keys(running)) {
		image, valid := artifact.ParseImage(running[role])
		image.Role = role
		switch {
		case !valid:
		case strings.HasPrefix(role, facts.AgentRole):
			network.Agents = append(network.Agents, image)
		case facts.IsAgent(role) && !moves:
			network.Agents = append(network.Agents, r.Image(role))
		// Typha has to be of the agents' version.
		case role == facts.TyphaRole && moves:
			network.Controllers = append(network.Controllers, spec.Image{Repo: image.Repo, Tag: network.Agents[0].Tag, Role: role})
		}
	}
}

// explicitFlags returns the pod's flags that the inventory sets. It leaves out flags that name files written by kubejet, which another tool's
// layout lacks.
func (r *reader) explicitFlags(pod string) map[string]string {
	flags := r.Flags(pod)
	switch plugins := r.List("kube_apiserver_enable_admission_plugins"); {
	case pod == spec.APIServer && len(plugins) > 0:
		flags["enable-admission-plugins"] = strings.Join(plugins, ",")
	case pod == spec.Scheduler:
		// Kubespray sets leader election in the scheduler's config file, not by flags.
		maps.DeleteFunc(flags, func(flag, _ string) bool { return strings.HasPrefix(flag, "leader-elect-") })
	}
	return flags
}

// uncompared are the settings that Disagreements skips, because the inventory's value need not match the running one.
var uncompared = []string{"kube_proxy_remove"}

// runningSettings are what an adopted cluster has, by variable, with the versions that no upgrade will move.
func (inv *Inventory) runningSettings(site *facts.Site) map[string]string {
	running, first := maps.Clone(site.Record.Settings), inv.common()
	for _, name := range []string{"calico_version", "cilium_version", "flannel_version", "pod_infra_version"} {
		moves := name != "cilium_version" && name != "pod_infra_version" && running[facts.FixedNetworkSetting] == ""
		version := site.Record.Versions[name]
		if goesUp := moves && spec.IsNewer(first.Text(first.IfDefined(name)), version); version != "" && !goesUp {
			running[name] = version
		}
	}
	// These images move only with the version of their network, if at all.
	for _, role := range []string{"calico_node", "calico_cni", "calico_policy", "cilium", "flannel", "flannel_init", "pod_infra"} {
		if tag := spec.SplitImage(site.Record.Images[role]).Tag; tag != "" && (role == "pod_infra" || running[running["kube_network_plugin"]+"_version"] != "") {
			running[role+"_image_tag"] = tag
			if role == "calico_cni" || role == "calico_policy" {
				running[role+"_version"] = tag
			}
		}
	}
	return running
}

// Disagreements warns of each setting that the inventory gives another value than an adopted cluster has, if kubejet does not change it there, or turns it off.
func (inv *Inventory) Disagreements(site *facts.Site) (warnings []*fail.Problem) {
	if !site.Adopted() {
		return nil
	}
	running := inv.runningSettings(site)
	for _, name := range slices.Sorted(maps.Keys(running)) {
		r := inv.etcdReader(inv.source.Host, name)
		value, unknownNetwork := r.Value(name), name == "kube_network_plugin" && running[name] == spec.OwnCNI
		// Where etcd is a service, each host tells whether it runs in Docker.
		perHost := name == "etcd_deployment_type" && canonical(value) == spec.Docker && site.HostEtcd
		if !r.Defined(name) || r.Broken[name] || slices.Contains(uncompared, name) || unknownNetwork || perHost || canonical(value) == canonical(running[name]) {
			continue
		}
		next := fmt.Sprintf("kubejet keeps the cluster's value, since %s built the cluster. Set it to %s to silence this.", site.Builder, running[name])
		if followsInventory(r, name, running) {
			// The plan shows any other change, but a feature that goes is easily missed in a diff.
			if running[name] != "true" {
				continue
			}
			next = "`kubejet apply` turns it off. To keep it, set it to true."
		}
		warnings = append(warnings, &fail.Problem{
			ID: "setting-differs", Where: r.Where(name), Cause: fmt.Sprintf("%s is %s, and the cluster has %s", name, shown(r.Host, name, value), running[name]), Next: next,
		})
	}
	return warnings
}

// Likeness returns a key that is equal for hosts in the same groups, which probably have the same settings.
func (inv *Inventory) Likeness(name string) string {
	return strings.Join(inv.source.Host(name).Groups(), " ")
}
