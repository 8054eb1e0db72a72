package resolve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func (r *reader) addPlugin(network *spec.Network) {
	manifest := func(name, version string) spec.Artifact {
		return r.artifact(file{name: name, version: version, url: "kubejet_cni_manifest_url", checksum: "kubejet_cni_manifest_checksum"}, "any")
	}
	switch network.Plugin {
	case spec.Flannel:
		network.Manifest, network.Agents = manifest("flannel-manifest", "flannel_version"), []spec.Image{r.image("flannel"), r.image("flannel_init")}
		network.Flannel = spec.FlannelOptions{
			Backend: r.choice("flannel_backend_type", "vxlan", "host-gw", "wireguard"), VNI: r.number("flannel_vxlan_vni", 1, 1<<24-1),
			Port: r.port("flannel_vxlan_port"), DirectRouting: r.flag("flannel_vxlan_direct_routing"),
			Interface: r.text("flannel_interface"), InterfaceRegex: r.text("flannel_interface_regexp"),
		}
	case spec.Calico:
		network.Manifest, network.Calico = manifest("calico-manifest", "calico_version"), r.calico(*network)
		network.Agents, network.Controllers = []spec.Image{r.image("calico_node"), r.image("calico_cni")}, []spec.Image{r.image("calico_policy")}
	case spec.Cilium:
		network.Manifest, network.Cilium = manifest("cilium-chart", "cilium_version"), r.cilium(*network)
		network.Agents, network.Controllers = []spec.Image{r.image("cilium")}, []spec.Image{r.image("cilium_operator")}
	case spec.CustomCNI:
		if r.text("custom_cni_chart_release_name") == "" {
			r.addCustomManifests(network)
			return
		}
		network.Manifest = manifest("cni-chart", "custom_cni_chart_version")
		network.Custom.Release = &spec.Release{
			Name: r.matching("custom_cni_chart_release_name", dnsName, "my-network"), Namespace: r.matching("custom_cni_chart_namespace", dnsName, "kube-system"),
			Values: orEmpty(r.object("custom_cni_chart_values")),
		}
	}
}

func orEmpty(object json.RawMessage) json.RawMessage {
	if object == nil {
		return json.RawMessage("{}")
	}
	return object
}

// within reads a pool, which kube-proxy would take for the outside world if it were not a part of the pods' range.
func (r *reader) within(name string, pods netip.Prefix) netip.Prefix {
	if r.text(name) == "" {
		return pods
	}
	read := r.prefix
	if pods.Addr().Is6() {
		read = r.prefix6
	}
	pool := read(name)
	if pool.IsValid() && (!pods.Contains(pool.Addr()) || pool.Bits() < pods.Bits()) {
		r.invalid(name, fmt.Sprintf("is %s, which is not inside the pods' range %s", pool, pods), "Use that range or a part of it.")
	}
	return pool
}

func (r *reader) calico(network spec.Network) spec.CalicoOptions {
	options := spec.CalicoOptions{
		BGP: r.choice("calico_network_backend", "vxlan", "bird") == "bird", MTU: r.number(r.first("calico_veth_mtu", "calico_mtu"), 0, 65535),
		VXLANPort: r.port("calico_vxlan_port"), WireGuard: r.flag("calico_wireguard_enabled"), StrictAffinity: r.flag("calico_ipam_strictaffinity"),
		Detection: r.text("calico_ip_auto_method"), Detection6: r.text("calico_ip6_auto_method"), Environment: r.flags("calico-node"),
		Node:       r.placement("calico_ds_nodeselector", "", "calico_node_cpu_requests", "calico_node_memory_requests"),
		Controller: r.placement("calico_policy_controller_deployment_nodeselector", "policy_controller_extra_tolerations", "calico_policy_controller_cpu_requests", "calico_policy_controller_memory_requests"),
		CNI: spec.CalicoCNI{
			Name: r.matching("calico_cni_name", word, "k8s-pod-network"), LogLevel: r.text("calico_loglevel"), AllowForwarding: r.flag("calico_allow_ip_forwarding"),
		},
		Routing: r.calicoRouting(network),
	}
	options.Node.Resources.Limits = r.limits("calico_node_cpu_limit", "calico_node_memory_limit")
	options.Controller.Resources.Limits = r.limits("calico_policy_controller_cpu_limit", "calico_policy_controller_memory_limit")
	if file := r.text("calico_cni_log_file_path"); path.IsAbs(file) {
		options.CNI.LogFile = file
	}
	options.Environment["FELIX_LOGSEVERITYSCREEN"] = cmp.Or(options.Environment["FELIX_LOGSEVERITYSCREEN"], options.CNI.LogLevel)
	options.Environment["FELIX_KUBENODEPORTRANGES"] = strings.Replace(network.NodePorts, "-", ":", 1)
	for name, value := range r.table("calico_node_extra_envs") {
		options.Environment[name] = value
	}
	options.Pools = []spec.CalicoPool{r.calicoPool("", network.Pods, 20, 32, options.BGP)}
	if network.DualStack() {
		options.Pools = append(options.Pools, r.calicoPool("_ipv6", network.Pods6, 116, 128, options.BGP))
	}
	if routing := options.Routing; !options.BGP && len(routing.Peers)+len(routing.ClusterIPs)+len(routing.ExternalIPs)+len(routing.BalancerIPs) > 0 {
		r.invalid("calico_network_backend", "is vxlan, which speaks no BGP, and the inventory has peers or addresses to advertise", "Set it to bird.")
	}
	return options
}

// limits leaves out a zero, which is kubespray's way to say none.
func (r *reader) limits(cpu, memory string) corev1.ResourceList {
	limits := r.resources(cpu, memory)
	for kind, amount := range limits {
		if amount.IsZero() {
			delete(limits, kind)
		}
	}
	return limits
}

func (r *reader) calicoPool(family string, pods netip.Prefix, smallest, largest int, bgp bool) spec.CalicoPool {
	ipip, vxlan, size := "calico_ipip_mode"+family, "calico_vxlan_mode"+family, "calico_pool_blocksize"+family
	pool := spec.CalicoPool{
		Name: r.matching("calico_pool_name", dnsName, "default-pool") + strings.ReplaceAll(family, "_", "-"), Range: r.within("calico_pool_cidr"+family, pods),
		BlockSize: r.number(size, smallest, largest), Masquerade: r.flag("nat_outgoing" + family),
		IPIP: r.choice(ipip, "Always", "CrossSubnet", spec.Never), VXLAN: r.choice(vxlan, "Always", "CrossSubnet", spec.Never),
	}
	switch {
	case pool.BlockSize > 0 && pool.BlockSize < pool.Range.Bits():
		r.invalid(size, fmt.Sprintf("is %d, and so a block would be larger than the pool %s", pool.BlockSize, pool.Range), "Use a larger number.")
	case pool.IPIP != spec.Never && family != "":
		r.invalid(ipip, "is "+pool.IPIP+", and IPIP carries no IPv6", "Set it to Never.")
	case pool.IPIP != spec.Never && pool.VXLAN != spec.Never:
		r.invalid(ipip, "is "+pool.IPIP+" and "+vxlan+" is "+pool.VXLAN+", and a pool has only one encapsulation", "For IPIP, set "+vxlan+": Never and calico_network_backend: bird.")
	case pool.VXLAN == spec.Never && !bgp:
		r.invalid(vxlan, "is Never, and then only BGP can spread the routes", "Set calico_network_backend: bird.")
	}
	return pool
}

func (r *reader) calicoRouting(network spec.Network) spec.CalicoRouting {
	routing := spec.CalicoRouting{
		AS: r.number("global_as_num", 1, 1<<32-1), Port: r.port("calico_bgp_listen_port"),
		ExternalIPs: r.list("calico_advertise_service_external_ips"), BalancerIPs: r.list("calico_advertise_service_loadbalancer_ips"),
	}
	if r.flag("calico_advertise_cluster_ips") {
		routing.ClusterIPs = strings.Split(network.ServiceRanges(), ",")
	}
	if !r.flag("peer_with_router") {
		return routing
	}
	var entries []map[string]text
	r.decode("peers", "a list of router_id and as", &entries)
	for _, entry := range entries {
		address, err := netip.ParseAddr(string(entry["router_id"]))
		var as number
		if delete(entry, "scope"); err != nil || as.UnmarshalJSON([]byte(entry["as"])) != nil || len(entry) != 2 {
			r.invalid("peers", "has an entry that is not just a router_id, an as and a scope", "Write each like {router_id: 192.0.2.1, as: 64512}. Create any other as a BGPPeer yourself.")
		}
		routing.Peers = append(routing.Peers, spec.CalicoPeer{Address: address, AS: int(as)})
	}
	if len(entries) == 0 {
		r.invalid("peer_with_router", "is true, and the first control plane has no peers", "List the routers in peers, in group_vars/k8s_cluster.")
	}
	return routing
}

// ciliumValues gives the types of the values in passed.yaml that are no text.
type ciliumValues struct {
	MTU, HealthPort                                                                   int
	AutoDirectNodeRoutes, EnableIPv4Masquerade, EnableIPv6Masquerade, PolicyAuditMode bool
	Debug, L2announcements, BGPControlPlane, HostFirewall, GatewayAPI                 struct{ Enabled bool }
	BandwidthManager                                                                  struct{ Enabled, BBR bool }
	Encryption                                                                        struct{ Enabled, NodeEncryption bool }
	CNI                                                                               struct{ Exclusive bool }
	Cgroup                                                                            struct{ AutoMount struct{ Enabled bool } }
	DNSProxy                                                                          struct{ EnableTransparentMode bool }
	Cluster                                                                           struct{ ID int }
	ExtraArgs                                                                         []string
	Prometheus                                                                        struct {
		Enabled bool
		Port    int
	}
	BPF struct {
		Masquerade, HostLegacyRouting, PreallocateMaps bool
		MapDynamicSizeRatio                            float64
	}
	Operator struct {
		Replicas  int
		ExtraArgs []string
	}
}

func (r *reader) cilium(network spec.Network) spec.CiliumOptions {
	options := spec.CiliumOptions{
		Values: fields[ciliumValues](r, "cilium"), Extra: r.object("cilium_extra_values"), Tunnel: r.choice("cilium_tunnel_mode", "vxlan", "geneve", "disabled"),
		ReplaceProxy: slices.Contains([]string{"true", "yes", "strict"}, strings.ToLower(r.text("cilium_kube_proxy_replacement"))),
		Pool:         r.within("cilium_pool_cidr", network.Pods), Mask: cmp.Or(r.number("cilium_pool_mask_size", 8, 30), network.NodePrefix),
	}
	if network.DualStack() {
		options.Pool6, options.Mask6 = r.within("cilium_pool_cidr_ipv6", network.Pods6), cmp.Or(r.number("cilium_pool_mask_size_ipv6", 32, 126), network.NodePrefix6)
	}
	if r.text("cilium_enable_ipv6") != "" && r.flag("cilium_enable_ipv6") != network.DualStack() {
		r.invalid("cilium_enable_ipv6", "differs from ipv6_stack", "Remove it, and set ipv6_stack.")
	}
	if options.WireGuard = r.flag("cilium_encryption_enabled"); options.WireGuard {
		r.choice("cilium_encryption_type", "wireguard")
	}
	return options
}

// addCustomManifests renders the files as templates, as kubespray does, and finds their images.
func (r *reader) addCustomManifests(network *spec.Network) {
	const name = "custom_cni_manifests"
	paths := r.list(name)
	if len(paths) == 0 {
		r.invalid(name, "is empty, and so is custom_cni_chart_release_name", "List the network's manifest files, or name its chart.")
	}
	for _, written := range paths {
		file := r.inv.reader(r.host.WithFacts(map[string]any{"_kubejet_template": r.localPath(written)}))
		var manifest text
		file.decode("_kubejet_rendered", "text", &manifest)
		objects, err := kube.Decode([]byte(manifest))
		if err = cmp.Or(file.err(), err); err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			r.invalid(name, "lists "+written+", which cannot be used: "+cause, "Name a file of Kubernetes objects, by its path from the inventory's folder.")
		}
		network.Custom.Manifests += "\n---\n" + string(manifest)
		for _, reference := range kube.ImagesIn(objects) {
			if image, valid := artifact.PodImage(reference); valid && !slices.Contains(network.Controllers, image) {
				network.Controllers = append(network.Controllers, image)
			}
		}
	}
}
