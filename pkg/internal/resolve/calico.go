package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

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
	maps.Copy(options.Environment, r.table("calico_node_extra_envs"))
	options.Pools = []spec.CalicoPool{r.calicoPool("", network.Pods, 20, 32, options.BGP)}
	if network.DualStack() {
		options.Pools = append(options.Pools, r.calicoPool("_ipv6", network.Pods6, 116, 128, options.BGP))
	}
	if routing := options.Routing; !options.BGP && len(routing.Peers)+len(routing.ClusterIPs)+len(routing.ExternalIPs)+len(routing.BalancerIPs) > 0 {
		r.invalid("calico_network_backend", "is vxlan, which speaks no BGP, and the inventory has peers or addresses to advertise", "Set it to bird.")
	}
	return options
}

// addCalicoImages follows Calico 3.33, which has one image in the place of those of the CNI plugin and the controllers.
func (r *reader) addCalicoImages(network *spec.Network) {
	network.Agents = []spec.Image{r.image("calico_node")}
	if r.version("calico_version").AtLeast(3, 33) {
		network.Agents = append(network.Agents, r.image("kubejet_calico"))
		return
	}
	network.Agents, network.Controllers = append(network.Agents, r.image("calico_cni")), []spec.Image{r.image("calico_policy")}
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
