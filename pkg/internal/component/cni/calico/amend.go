package calico

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file puts the explicit settings into a Calico that another tool installed. Its pools' ranges, its datastore and its other objects stay.

// amendable are the variables that amend reads, beside those that are only passed on.
var amendable = strings.Fields(`calico_mtu calico_veth_mtu calico_vxlan_port calico_wireguard_enabled calico_ipam_strictaffinity calico_cni_name calico_allow_ip_forwarding
	calico_node_extra_envs calico_ds_nodeselector calico_node_cpu_requests calico_node_memory_requests calico_node_cpu_limit calico_node_memory_limit
	calico_policy_controller_deployment_nodeselector policy_controller_extra_tolerations calico_policy_controller_cpu_requests calico_policy_controller_memory_requests
	calico_policy_controller_cpu_limit calico_policy_controller_memory_limit nat_outgoing nat_outgoing_ipv6 global_as_num calico_bgp_listen_port`)

// inFelixConfiguration gives, by their names in the environment, the settings that kubespray keeps in the object FelixConfiguration.
var inFelixConfiguration = map[string]string{"FELIX_FEATUREDETECTOVERRIDE": "featureDetectOverride", "FELIX_FLOATINGIPS": "floatingIPs", "FELIX_LOGSEVERITYSCREEN": "logSeverityScreen"}

type adopted struct {
	*spec.Cluster
	options
	objects *facts.AdoptedObjects
}

func amend(s converge.Scope) (plan step.Plan) {
	a := adopted{s.Cluster, s.Cluster.Network.Options.(options), s.Site.API.Adopted}
	set := a.objects.DaemonSet(agent)
	// Calico's operator would undo any change to the objects that it owns.
	if set == nil || len(set.OwnerReferences) > 0 {
		return nil
	}
	// The version on record is the agent's. So that goes last, and an interrupted upgrade is planned again.
	node := converge.AmendDaemonSet(spec.Calico, set)
	node.Requires, node.Provides = []step.Condition{deploymentsUpdated}, []step.Condition{step.NetworkApplied}
	node.Edit = func(pod *corev1.PodSpec) {
		if s.MovesNetwork() {
			mountCNIConfig(pod)
		}
		if s.Cluster.Run.AllSettings {
			a.editAgent(pod)
		}
	}
	if s.Cluster.Run.AllSettings {
		node.Config, node.Amend = a.objects.ConfigMaps["calico-config"], a.editConfig
		plan = converge.PlanFields("calico-objects", "update Calico's settings", a.resources()...)
	}
	roles := maps.Clone(imageRoles)
	roles["typha"] = facts.TyphaRole
	// Typha serves agents of its own version and older ones, so it too has to go before them.
	for _, name := range []string{typhaName, controller} {
		if deployment := a.objects.Deployment(name); deployment != nil {
			amendment := converge.AmendDeployment(name, deployment)
			amendment.Provides = []step.Condition{deploymentsUpdated}
			if name == controller && s.Cluster.Run.AllSettings {
				amendment.Edit = func(pod *corev1.PodSpec) { configfile.Place(pod, a.Controller) }
			}
			plan = append(plan, amendment.WithNetworkImages(s, roles).Plan(s)...)
		}
	}
	return slices.Concat(converge.PlanDefinitions(s, set.Namespace), plan, node.WithNetworkImages(s, roles).Plan(s))
}

var deploymentsUpdated = step.Condition{State: "Calico's Deployments updated"}

// mountCNIConfig lets the agent renew the CNI plugin's token, which since Calico 3.23 lasts only a day. Older releases of kubespray do not mount that folder.
func mountCNIConfig(pod *corev1.PodSpec) {
	const folder = "/host" + spec.CNIConfDir
	if !slices.ContainsFunc(pod.Containers[0].VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == folder }) {
		converge.MountHostPath(pod, "kubejet-cni-config", spec.CNIConfDir, folder)
		pod.Containers[0].VolumeMounts[len(pod.Containers[0].VolumeMounts)-1].ReadOnly = false
	}
}

func (a adopted) setsMTU() bool { return a.Applies("calico_mtu", "calico_veth_mtu") }

// keepsMTUInConfig is true for Calico's own manifest. Kubespray's has the number in the pod and in the CNI config.
func (a adopted) keepsMTUInConfig() bool { return a.objects.Data("calico-config", "veth_mtu") != "" }

func (a adopted) editAgent(pod *corev1.PodSpec) {
	configfile.Place(pod, a.Node)
	wanted, node := maps.Clone(a.explicitEnvironment), &pod.Containers[0]
	if a.live("FelixConfiguration", "default") != nil {
		maps.DeleteFunc(wanted, func(name, _ string) bool { return inFelixConfiguration[name] != "" })
	}
	for variable, setting := range map[string][2]string{
		"calico_loglevel": {"FELIX_LOGSEVERITYSCREEN", a.CNI.LogLevel}, "calico_vxlan_port": {"FELIX_VXLANPORT", strconv.Itoa(a.VXLANPort)},
		"calico_ip_auto_method": {"IP_AUTODETECTION_METHOD", a.Detection}, "calico_ip6_auto_method": {"IP6_AUTODETECTION_METHOD", a.Detection6},
	} {
		if a.Applies(variable) {
			wanted[setting[0]] = setting[1]
		}
	}
	if a.setsMTU() && !a.keepsMTUInConfig() {
		for _, name := range []string{"FELIX_IPINIPMTU", "FELIX_VXLANMTU", "FELIX_WIREGUARDMTU"} {
			wanted[name] = strconv.Itoa(a.MTU)
		}
	}
	has := func(name string) bool {
		return slices.ContainsFunc(node.Env, func(each corev1.EnvVar) bool { return each.Name == name })
	}
	if has("FELIX_KUBENODEPORTRANGES") && a.Applies("kube_apiserver_node_port_range") {
		wanted["FELIX_KUBENODEPORTRANGES"] = strings.Replace(a.Network.NodePorts, "-", ":", 1)
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if has(name) || !a.hasNoBearing(name, wanted[name]) {
			configfile.SetEnv(node, name, wanted[name])
		}
	}
	node.Env = slices.DeleteFunc(node.Env, func(each corev1.EnvVar) bool { return slices.Contains(a.Removed[agent], each.Name) })
}

// hasNoBearing is true for a setting that kubespray leaves out of the pod too. To add it would restart every node's network for nothing.
func (a adopted) hasNoBearing(name, value string) bool {
	switch name {
	case "FELIX_VXLANPORT", "FELIX_VXLANVNI":
		return a.Pools[0].VXLAN == never || value == "4789" || value == "4096"
	case "FELIX_NFTABLESMODE":
		return configfile.Same(value, "Disabled")
	case "IP6_AUTODETECTION_METHOD":
		return !a.Network.DualStack()
	}
	return false
}

// barePlaceholder is one that Calico's installer fills in with a number. It has no quotes, and so keeps the config from being JSON.
var barePlaceholder = regexp.MustCompile(`(:\s*)(__[A-Z_]+__)`)

func (a adopted) editConfig(data map[string]string) error {
	const key, quoted = "cni_network_config", "unquoted"
	plugin := map[string]any{}
	if a.setsMTU() && a.keepsMTUInConfig() {
		data["veth_mtu"] = strconv.Itoa(a.MTU)
	} else if a.Applies("calico_mtu") {
		plugin["mtu"] = a.podMTU
	}
	if a.Applies("calico_cni_log_file_path") {
		plugin["log_file_path"] = a.CNI.LogFile
	}
	if a.Applies("calico_allow_ip_forwarding") {
		plugin["container_settings"] = map[string]bool{"allow_ip_forwarding": a.CNI.AllowForwarding}
	}
	// Up to kubespray 2.22 the config is a file on each host.
	if data[key] == "" || len(plugin) == 0 && !a.Applies("calico_cni_name") {
		return nil
	}
	document := []byte(barePlaceholder.ReplaceAllString(data[key], `$1"$2`+quoted+`"`))
	var config struct {
		Name    string
		Plugins []json.RawMessage
	}
	if json.Unmarshal(document, &config) != nil || len(config.Plugins) == 0 {
		return errors.New("its " + key + " is no list of CNI plugins")
	}
	changes := map[string]any{}
	if patch := configfile.Unmet(config.Plugins[0], render.JSON(plugin)); patch != nil {
		config.Plugins[0] = render.Overlay(config.Plugins[0], patch)
		changes["plugins"] = config.Plugins
	}
	if a.Applies("calico_cni_name") && config.Name != a.CNI.Name {
		changes["name"] = a.CNI.Name
	}
	if len(changes) > 0 {
		data[key] = regexp.MustCompile(`"(__[A-Z_]+__)`+quoted+`"`).ReplaceAllString(string(render.JSON(render.Overlay(document, render.JSON(changes)))), "$1")
	}
	return nil
}

func (a adopted) live(kind, name string) *kube.Object {
	for i, object := range a.objects.Calico {
		if object.GetKind() == kind && object.GetName() == name {
			return &a.objects.Calico[i]
		}
	}
	return nil
}

// fields are those of an object's spec whose variables are explicit. Each is given under its variable's name, as its own name and its value.
func (a adopted) fields(kind, name string, byVariable map[string]map[string]any) converge.Fields {
	explicit := map[string]any{}
	for variable, fields := range byVariable {
		if a.Applies(variable) {
			maps.Copy(explicit, fields)
		}
	}
	return converge.Fields{Object: kube.Reference("crd.projectcalico.org/v1", kind, "", name), Live: a.live(kind, name), Explicit: vars.Nested("spec", explicit)}
}

// resources are the explicit fields of Calico's own kinds. With etcd as its datastore, none is in the API.
func (a adopted) resources() (all []converge.Fields) {
	type fields = map[string]map[string]any
	if a.objects.CalicoPool == nil {
		return nil
	}
	for i, pool := range a.Pools {
		family := []string{"", "_ipv6"}[i]
		for _, object := range a.objects.Calico {
			if object.GetKind() == "IPPool" && kube.Text(object.Object, "spec", "cidr") == pool.Range.String() {
				settings := fields{"nat_outgoing" + family: {"natOutgoing": pool.Masquerade}}
				// Only the choice between Always and CrossSubnet can change in place.
				for field, mode := range map[string]string{"ipip": pool.IPIP, "vxlan": pool.VXLAN} {
					if has := cmp.Or(kube.Text(object.Object, "spec", field+"Mode"), never); has != never && mode != never {
						settings["calico_"+field+"_mode"+family] = map[string]any{field + "Mode": mode}
					}
				}
				all = append(all, a.fields("IPPool", object.GetName(), settings))
			}
		}
	}
	felix := fields{"calico_wireguard_enabled": {"wireguardEnabled": a.WireGuard}}
	for variable, name := range vars.Passed()[agent] {
		if field := inFelixConfiguration[name]; field != "" {
			felix[variable] = map[string]any{field: a.explicitEnvironment[name]}
		}
	}
	settings := a.fields("FelixConfiguration", "default", felix)
	affinity := a.fields("IPAMConfig", "default", fields{"calico_ipam_strictaffinity": {"strictAffinity": a.StrictAffinity}})
	affinity.Initial = vars.Nested("spec.autoAllocateBlocks", true)
	if all = append(all, settings, affinity); !a.BGP {
		return all
	}
	routes := a.fields("BGPConfiguration", "default", fields{
		"global_as_num": {"asNumber": a.Routing.AS}, "calico_bgp_listen_port": {"listenPort": a.Routing.Port},
		"calico_advertise_cluster_ips":              {"serviceClusterIPs": ranges(a.Routing.ClusterIPs)},
		"calico_advertise_service_external_ips":     {"serviceExternalIPs": ranges(a.Routing.ExternalIPs)},
		"calico_advertise_service_loadbalancer_ips": {"serviceLoadBalancerIPs": ranges(a.Routing.BalancerIPs)},
	})
	routes.Initial = json.RawMessage("{}")
	return append(all, routes)
}
