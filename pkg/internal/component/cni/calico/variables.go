package calico

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

func read(r *vars.Reader, network *spec.Network) {
	network.Manifest = r.Manifest("calico-manifest", "calico_version")
	o := readOptions(r, *network)
	readImages(r, network)
	o.Typha = readTypha(r, network)
	network.Options, network.NetworkTraits = o, o.traits()
	// Calico 3.33 has other programs at other paths, which an older pod would not find.
	network.MovesInPlace = !r.Version("calico_version").AtLeast(3, 33)
}

func readOptions(r *vars.Reader, network spec.Network) options {
	o := options{
		BGP: r.Choice("calico_network_backend", "vxlan", "bird") == "bird", MTU: r.Number(r.First("calico_veth_mtu", "calico_mtu"), 0, 65535),
		VXLANPort: r.Port("calico_vxlan_port"), WireGuard: r.Flag("calico_wireguard_enabled"), StrictAffinity: r.Flag("calico_ipam_strictaffinity"),
		Detection: r.Text("calico_ip_auto_method"), Detection6: r.Text("calico_ip6_auto_method"), Environment: r.Flags("calico-node"),
		Node: r.Placement("calico_ds_nodeselector", "", "calico_node_cpu_requests", "calico_node_memory_requests", "calico_node_cpu_limit", "calico_node_memory_limit"),
		Controller: r.Placement("calico_policy_controller_deployment_nodeselector", "policy_controller_extra_tolerations",
			"calico_policy_controller_cpu_requests", "calico_policy_controller_memory_requests", "calico_policy_controller_cpu_limit", "calico_policy_controller_memory_limit"),
		CNI: cniConfig{
			Name: r.Matching("calico_cni_name", vars.Word, "k8s-pod-network"), LogLevel: r.Text("calico_loglevel"), AllowForwarding: r.Flag("calico_allow_ip_forwarding"),
		},
		Routing: readRouting(r, network),
	}
	o.podMTU = r.Number("calico_mtu", 0, 65535)
	o.explicitEnvironment = r.ExplicitFlags("calico-node")
	maps.Copy(o.explicitEnvironment, r.Table("calico_node_extra_envs"))
	if file := r.Text("calico_cni_log_file_path"); path.IsAbs(file) {
		o.CNI.LogFile = file
	}
	o.Environment["FELIX_LOGSEVERITYSCREEN"] = cmp.Or(o.Environment["FELIX_LOGSEVERITYSCREEN"], o.CNI.LogLevel)
	o.Environment["FELIX_KUBENODEPORTRANGES"] = strings.Replace(network.NodePorts, "-", ":", 1)
	maps.Copy(o.Environment, r.Table("calico_node_extra_envs"))
	o.Pools = []pool{readPool(r, "", network.Pods, 20, 32, o.BGP)}
	if network.DualStack() {
		o.Pools = append(o.Pools, readPool(r, "_ipv6", network.Pods6, 116, 128, o.BGP))
	}
	if routes := o.Routing; !o.BGP && len(routes.Peers)+len(routes.ClusterIPs)+len(routes.ExternalIPs)+len(routes.BalancerIPs) > 0 {
		r.Invalid("calico_network_backend", "is vxlan, which speaks no BGP, and the inventory has peers or addresses to advertise", "Set it to bird.")
	}
	return o
}

// readImages follows Calico 3.33, which has one image in the place of those of the CNI plugin and the controllers.
func readImages(r *vars.Reader, network *spec.Network) {
	network.Agents = []spec.Image{r.Image("calico_node")}
	if r.Version("calico_version").AtLeast(3, 33) {
		network.Agents = append(network.Agents, r.Image("kubejet_calico"))
		return
	}
	network.Agents, network.Controllers = append(network.Agents, r.Image("calico_cni")), []spec.Image{r.Image("calico_policy")}
}

func readPool(r *vars.Reader, family string, pods netip.Prefix, smallest, largest int, bgp bool) pool {
	ipip, vxlan, size := "calico_ipip_mode"+family, "calico_vxlan_mode"+family, "calico_pool_blocksize"+family
	p := pool{
		Name: r.Matching("calico_pool_name", vars.DNSName, "default-pool") + strings.ReplaceAll(family, "_", "-"), Range: r.Within("calico_pool_cidr"+family, pods),
		BlockSize: r.Number(size, smallest, largest), Masquerade: r.Flag("nat_outgoing" + family),
		IPIP: r.Choice(ipip, "Always", "CrossSubnet", never), VXLAN: r.Choice(vxlan, "Always", "CrossSubnet", never),
	}
	switch {
	case p.BlockSize > 0 && p.BlockSize < p.Range.Bits():
		r.Invalid(size, fmt.Sprintf("is %d, and so a block would be larger than the pool %s", p.BlockSize, p.Range), "Use a larger number.")
	case p.IPIP != never && family != "":
		r.Invalid(ipip, "is "+p.IPIP+", and IPIP carries no IPv6", "Set it to Never.")
	case p.IPIP != never && p.VXLAN != never:
		r.Invalid(ipip, "is "+p.IPIP+" and "+vxlan+" is "+p.VXLAN+", and a pool has only one encapsulation", "For IPIP, set "+vxlan+": Never and calico_network_backend: bird.")
	case p.VXLAN == never && !bgp:
		r.Invalid(vxlan, "is Never, and then only BGP can spread the routes", "Set calico_network_backend: bird.")
	}
	return p
}

func readRouting(r *vars.Reader, network spec.Network) routing {
	routes := routing{
		AS: r.Number("global_as_num", 1, 1<<32-1), Port: r.Port("calico_bgp_listen_port"),
		ExternalIPs: r.List("calico_advertise_service_external_ips"), BalancerIPs: r.List("calico_advertise_service_loadbalancer_ips"),
	}
	if r.Flag("calico_advertise_cluster_ips") {
		routes.ClusterIPs = strings.Split(network.ServiceRanges(), ",")
	}
	if !r.Flag("peer_with_router") {
		return routes
	}
	var entries []map[string]vars.Text
	r.Decode("peers", "a list of router_id and as", &entries)
	for _, entry := range entries {
		address, err := netip.ParseAddr(string(entry["router_id"]))
		var as vars.Number
		if delete(entry, "scope"); err != nil || as.UnmarshalJSON([]byte(entry["as"])) != nil || len(entry) != 2 {
			r.Invalid("peers", "has an entry that is not just a router_id, an as and a scope", "Write each like {router_id: 192.0.2.1, as: 64512}. Create any other as a BGPPeer yourself.")
		}
		routes.Peers = append(routes.Peers, router{Address: address, AS: int(as)})
	}
	if len(entries) == 0 {
		r.Invalid("peer_with_router", "is true, and the first control plane has no peers", "List the routers in peers, in group_vars/k8s_cluster.")
	}
	return routes
}
