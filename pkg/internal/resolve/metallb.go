package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/vars"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// metalLBConfig is kubespray's metallb_config.
type metalLBConfig struct {
	Controller, Speaker struct {
		NodeSelector map[string]vars.Text
		Tolerations  []corev1.Toleration
	}
	Pools  map[string]metalLBPool `json:"address_pools"`
	Layer2 vars.Texts
	Layer3 struct {
		Defaults    metalLBPeer
		Communities map[string]vars.Text
		Peers       map[string]metalLBPeer `json:"metallb_peers"`
	}
}

type metalLBPool struct {
	Ranges     vars.Texts `json:"ip_range"`
	AutoAssign *vars.Flag `json:"auto_assign"`
	AvoidBuggy vars.Flag  `json:"avoid_buggy_ips"`
	// Protocol is only in the older variables.
	Protocol vars.Text
}

type metalLBPeer struct {
	Source vars.Text `json:"source_address"`
	// Nodes is only in the older variables, and has the spelling of MetalLB's ConfigMap.
	Nodes []struct {
		Labels      map[string]string                 `json:"match-labels"`
		Expressions []metav1.LabelSelectorRequirement `json:"match-expressions"`
	} `json:"node_selectors"`
	Address     vars.Text   `json:"peer_address"`
	ASN         vars.Number `json:"peer_asn"`
	OwnASN      vars.Number `json:"my_asn"`
	Port        vars.Number `json:"peer_port"`
	HoldTime    vars.Text   `json:"hold_time"`
	RouterID    vars.Text   `json:"router_id"`
	Pools       vars.Texts  `json:"address_pool"`
	Aggregation vars.Number `json:"aggregation_length"`
	LocalPref   vars.Number
	Communities vars.Texts
	Password    vars.Text
	Multihop    vars.Flag
}

// metalLB returns MetalLB's release and, if there are pools, a second one for them, since they need the first release's webhook.
func (r *reader) metalLB() []spec.Addon {
	version, chart := r.releasedChart("metallb", "metallb_version", "metallb/metallb", "metallb-chart-")
	var config metalLBConfig
	r.Decode("metallb_config", "a map of address_pools, layer2 and layer3", &config)
	r.checkPools("metallb_config", config.Pools)
	if len(config.Pools) == 0 {
		r.addOlderPools(&config)
	}
	part := func(role string, selector map[string]vars.Text, tolerations []corev1.Toleration) tree {
		nodes := r.Table(role + "_nodeselector")
		for key, value := range selector {
			nodes[key] = string(value)
		}
		return tree{
			"image": tree{"repository": r.Repo(role), "tag": r.Text("metallb_image_tag")}, "logLevel": r.Text("metallb_log_level"),
			"nodeSelector": nodes, "tolerations": append(r.Tolerations(role+"_tolerations"), tolerations...),
		}
	}
	// Kubespray runs MetalLB's own BGP, not FRR.
	speaker := part("metallb_speaker", config.Speaker.NodeSelector, config.Speaker.Tolerations)
	maps.Copy(speaker, tree{"enabled": r.Flag("metallb_speaker_enabled"), "frr": tree{"enabled": false}, "memberlist": tree{"mlBindPort": r.Port("metallb_memberlist_port")}})
	namespace := r.Matching("metallb_namespace", label, "metallb-system")
	program := builtin(namespace, "metallb", "controller", version, chart, tree{
		"controller": part("metallb_controller", config.Controller.NodeSelector, config.Controller.Tolerations), "speaker": speaker, "frrk8s": tree{"enabled": false},
		"loadBalancerClass": r.Text("metallb_loadbalancer_class"), "prometheus": tree{"metricsPort": r.Port("metallb_port")},
	})
	// The speaker uses the host's network and raw sockets.
	program.Builtin.Privileged = true
	// Until then its pools were in a ConfigMap.
	program.Builtin.Oldest = spec.Version{Minor: 13}
	program.Builtin.Replaces = objectNames(namespace,
		"Deployment controller", "DaemonSet speaker", "Service webhook-service", "ServiceAccount controller", "ServiceAccount speaker",
		"Role controller", "Role pod-lister", "RoleBinding controller", "RoleBinding pod-lister", "ClusterRole "+namespace+":controller",
		"ClusterRole "+namespace+":speaker", "ClusterRoleBinding "+namespace+":controller", "ClusterRoleBinding "+namespace+":speaker")
	if r.Text("kube_proxy_mode") == spec.IPVS && !r.Flag("kube_proxy_strict_arp") && len(config.Layer2) > 0 {
		r.Invalid("kube_proxy_strict_arp", "is false, and MetalLB's layer2 needs it with kube_proxy_mode ipvs", "Set it to true.")
	}
	objects := r.metalLBObjects(config)
	if len(objects) == 0 {
		return []spec.Addon{program}
	}
	pools := builtin(namespace, "metallb-config", "controller", version, spec.Chart{Name: "metallb-config", Version: "1.0.0", Objects: string(render.Documents(objects...))}, nil)
	pools.DependsOn = []spec.AddonID{program.AddonID}
	return []spec.Addon{program, pools}
}

func (r *reader) checkPools(variable string, pools map[string]metalLBPool) {
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		r.CheckRanges(variable, pools[name].Ranges...)
	}
}

// addOlderPools reads the variables that kubespray had before metallb_config.
func (r *reader) addOlderPools(config *metalLBConfig) {
	config.Pools = map[string]metalLBPool{}
	r.Decode("metallb_additional_address_pools", "a map of pools, each with an ip_range and a protocol", &config.Pools)
	r.checkPools("metallb_additional_address_pools", config.Pools)
	if ranges := r.List("metallb_ip_range"); len(ranges) > 0 {
		r.CheckRanges("metallb_ip_range", ranges...)
		// Kubespray itself once misspelt the name.
		assigns := vars.Flag(r.Flag(r.First("matallb_auto_assign", "metallb_auto_assign")))
		config.Pools[r.Matching("metallb_pool_name", vars.DNSName, "loadbalanced")] = metalLBPool{
			Ranges: ranges, AutoAssign: &assigns, AvoidBuggy: vars.Flag(r.Flag("metallb_avoid_buggy_ips")), Protocol: vars.Text(r.Choice("metallb_protocol", "layer2", "bgp")),
		}
	}
	var routed vars.Texts
	for _, name := range slices.Sorted(maps.Keys(config.Pools)) {
		if config.Pools[name].Protocol == "bgp" {
			routed = append(routed, name)
		} else {
			config.Layer2 = append(config.Layer2, name)
		}
	}
	var peers []metalLBPeer
	if r.Decode("metallb_peers", "a list of peer_address, peer_asn and my_asn", &peers); len(routed) == 0 {
		return
	}
	if len(peers) == 0 {
		r.Invalid("metallb_peers", "is empty, and the pool "+routed[0]+" is announced by BGP", "List the routers, each with peer_address, peer_asn and my_asn.")
	}
	config.Layer3.Peers = map[string]metalLBPeer{}
	for i, peer := range peers {
		peer.Pools = routed
		config.Layer3.Peers[fmt.Sprint("peer", i+1)] = peer
	}
}

// metalLBObjects have the names that kubespray gives them.
func (r *reader) metalLBObjects(config metalLBConfig) (objects []any) {
	add := func(version, kind, name string, settings tree) {
		objects = append(objects, tree{"apiVersion": "metallb.io/" + version, "kind": kind, "metadata": tree{"name": name}, "spec": withoutUnset(settings)})
	}
	known := func(pools vars.Texts) vars.Texts {
		for _, pool := range pools {
			if _, has := config.Pools[pool]; !has {
				r.Invalid("metallb_config", "names the pool "+pool+", which is not among its address_pools", "Add it there, or correct the name.")
			}
		}
		return pools
	}
	for _, name := range slices.Sorted(maps.Keys(config.Pools)) {
		pool := config.Pools[name]
		add("v1beta1", "IPAddressPool", name, tree{"addresses": pool.Ranges, "autoAssign": pool.AutoAssign == nil || *pool.AutoAssign, "avoidBuggyIPs": pool.AvoidBuggy})
	}
	for _, pool := range known(config.Layer2) {
		add("v1beta1", "L2Advertisement", pool, tree{"ipAddressPools": []string{pool}})
	}
	routed := config.Layer3
	if len(routed.Peers) == 0 {
		return objects
	}
	for _, name := range slices.Sorted(maps.Keys(routed.Communities)) {
		add("v1beta1", "Community", name, tree{"communities": []tree{{"name": name, "value": routed.Communities[name]}}})
	}
	var wellKnown []tree
	for i, name := range []string{"no-export", "no-advertise", "local-as", "nopeer"} { // RFC 1997 and 3765
		wellKnown = append(wellKnown, tree{"name": name, "value": fmt.Sprint("65535:", 65281+i)})
	}
	add("v1beta1", "Community", "well-known", tree{"communities": wellKnown})
	for _, name := range slices.Sorted(maps.Keys(routed.Peers)) {
		peer := routed.Peers[name]
		outward := tree{"ipAddressPools": known(peer.Pools), "communities": peer.Communities}
		if peer.Aggregation > 0 && peer.Aggregation <= 30 {
			outward["aggregationLength"] = peer.Aggregation
			add("v1beta1", "BGPAdvertisement", name+"-local", tree{"ipAddressPools": peer.Pools, "communities": []string{"no-advertise"}, "localPref": cmp.Or(peer.LocalPref, 100)})
		}
		add("v1beta1", "BGPAdvertisement", name+"-external", outward)
		r.Hide(string(peer.Password))
		var nodes []metav1.LabelSelector
		for _, selector := range peer.Nodes {
			nodes = append(nodes, metav1.LabelSelector{MatchLabels: selector.Labels, MatchExpressions: selector.Expressions})
		}
		add("v1beta2", "BGPPeer", name, tree{
			"sourceAddress": peer.Source, "nodeSelectors": nodes,
			"myASN": peer.OwnASN, "peerASN": peer.ASN, "peerAddress": peer.Address, "peerPort": cmp.Or(peer.Port, routed.Defaults.Port, 179),
			"holdTime": cmp.Or(peer.HoldTime, routed.Defaults.HoldTime), "password": peer.Password, "routerID": peer.RouterID, "ebgpMultiHop": peer.Multihop,
		})
	}
	return objects
}
