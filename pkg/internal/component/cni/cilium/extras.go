package cilium

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file reads the parts of Cilium that are off unless the inventory asks for them: Hubble, portmap, BGP and address pools.

type tree = map[string]any

// readHubble gives the chart's values for Hubble, and adds its images to the network's.
func readHubble(r *vars.Reader, network *spec.Network) json.RawMessage {
	if !r.Flag("cilium_enable_hubble") {
		return nil
	}
	imageOf := func(role string) tree {
		network.Controllers = append(network.Controllers, r.Image(role))
		return tree{"image": image{r.Image(role).String()}}
	}
	relay, ui := imageOf("cilium_hubble_relay"), tree{"enabled": r.Flag("cilium_enable_hubble_ui")}
	relay["enabled"] = true
	if r.Flag("cilium_enable_hubble_ui") {
		ui["frontend"], ui["backend"] = imageOf("cilium_hubble_ui"), imageOf("cilium_hubble_ui_backend")
	}
	hubble := tree{"enabled": true, "relay": relay, "ui": ui, "peerService": tree{"clusterDomain": r.Text("dns_domain")}}
	// Older inventories have a switch of their own for the metrics.
	if metrics := r.List("cilium_hubble_metrics"); len(metrics) > 0 && (!r.Defined("cilium_enable_hubble_metrics") || r.Flag("cilium_enable_hubble_metrics")) {
		hubble["metrics"] = tree{"enabled": metrics, "port": r.Port("cilium_hubble_scrape_port")}
	}
	network.Ports = append(network.Ports, spec.TCP(4244))
	return vars.Nested("hubble", hubble)
}

func readPortmap(r *vars.Reader) json.RawMessage {
	if !r.Flag("cilium_enable_portmap") {
		return nil
	}
	return vars.Nested("cni.chainingMode", "portmap")
}

// bgpKinds give the kind of object that each of these variables lists.
var bgpKinds = [][2]string{
	{"cilium_bgp_cluster_configs", "CiliumBGPClusterConfig"}, {"cilium_bgp_peer_configs", "CiliumBGPPeerConfig"},
	{"cilium_bgp_advertisements", "CiliumBGPAdvertisement"}, {"cilium_bgp_node_config_overrides", "CiliumBGPNodeConfigOverride"},
	{"cilium_bgp_peering_policies", "CiliumBGPPeeringPolicy"},
}

// readObjects gives the objects for BGP and for the addresses of LoadBalancer Services, as a manifest.
func readObjects(r *vars.Reader) string {
	version := r.Version("cilium_version")
	var objects []any
	add := func(variable, kind string, name vars.Text, labels map[string]vars.Text, settings any) {
		if !vars.DNSName.MatchString(string(name)) {
			r.Invalid(variable, "has an entry with no valid name", "Give each a name of lower-case letters, digits and -.")
		}
		// Cilium 1.18 made these kinds stable, but for the peering policy, which 1.19 removed.
		apiVersion := "cilium.io/v2alpha1"
		if kind == "CiliumBGPPeeringPolicy" && version.AtLeast(1, 19) {
			r.Invalid(variable, "is set, and Cilium 1.19 has removed the kind "+kind, "Write it as cilium_bgp_cluster_configs, cilium_bgp_peer_configs and cilium_bgp_advertisements.")
		} else if kind != "CiliumBGPPeeringPolicy" && version.AtLeast(1, 18) {
			apiVersion = "cilium.io/v2"
		}
		objects = append(objects, tree{"apiVersion": apiVersion, "kind": kind, "metadata": tree{"name": name, "labels": labels}, "spec": settings})
	}
	// Without the BGP control plane, Cilium registers none of its kinds.
	for _, each := range lists.Filter(bgpKinds, func([2]string) bool { return r.Flag("cilium_enable_bgp_control_plane") }) {
		var entries []struct {
			Name   vars.Text
			Labels map[string]vars.Text
			Spec   json.RawMessage
		}
		r.Decode(each[0], "a list of name and spec", &entries)
		for _, entry := range entries {
			add(each[0], each[1], entry.Name, entry.Labels, entry.Spec)
		}
	}
	const name = "cilium_loadbalancer_ip_pools"
	var pools []struct {
		Name   vars.Text
		CIDRs  vars.Texts
		Ranges []struct{ Start, Stop vars.Text }
	}
	r.Decode(name, "a list of name, cidrs and ranges", &pools)
	for _, pool := range pools {
		blocks := lists.Map(pool.CIDRs, func(cidr string) tree { return tree{"cidr": cidr} })
		if strings.Contains(strings.Join(pool.CIDRs, ""), "-") {
			r.Invalid(name, "has a first and a last address among its cidrs", "List that under ranges, with start and stop.")
		}
		r.CheckRanges(name, pool.CIDRs...)
		for _, each := range pool.Ranges {
			r.CheckRanges(name, string(each.Start+"-"+cmp.Or(each.Stop, each.Start)))
			blocks = append(blocks, tree{"start": each.Start, "stop": cmp.Or(each.Stop, each.Start)})
		}
		add(name, "CiliumLoadBalancerIPPool", pool.Name, nil, tree{"blocks": blocks})
	}
	if len(objects) == 0 {
		return ""
	}
	return string(render.Documents(objects...))
}
