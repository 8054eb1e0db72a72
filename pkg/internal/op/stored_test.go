package op

import (
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

// The inputs of a network are on record in its cluster. A change to one of these texts would restart that network's pods in every cluster.
func TestStoredInputsOfNetworks(t *testing.T) {
	for name, variables := range map[string]string{
		"calico": "kube_network_plugin: calico",
		"calico-bgp": `{kube_network_plugin: calico, calico_network_backend: bird, calico_ipip_mode: CrossSubnet, calico_vxlan_mode: Never, calico_mtu: 1400,
			peer_with_router: true, peers: [{router_id: 192.0.2.1, as: 64513}], calico_advertise_cluster_ips: true, calico_wireguard_enabled: true,
			calico_advertise_service_external_ips: [198.51.100.0/24], calico_ip_auto_method: interface=eth0, calico_node_extra_envs: {A: b},
			policy_controller_extra_tolerations: [{key: a, operator: Exists}], calico_ipam_strictaffinity: true}`,
		"flannel":    "{kube_network_plugin: flannel, flannel_interface: eth0, flannel_vxlan_direct_routing: true}",
		"cilium":     "{kube_network_plugin: cilium, cilium_kube_proxy_replacement: true, cilium_tunnel_mode: geneve, cilium_mtu: 1400, cilium_extra_values: {a: b}}",
		"custom-cni": "{kube_network_plugin: custom_cni, custom_cni_manifests: [network.yaml]}",
		"custom-chart": `{kube_network_plugin: custom_cni, custom_cni_chart_release_name: net, custom_cni_chart_version: 1.0.0, custom_cni_chart_values: {a: b},
			kubejet_cni_manifest_url: "https://charts.example/net.tgz", kubejet_cni_manifest_checksum: "` + strings.Repeat("a", 64) + `"}`,
	} {
		t.Run(name, func(t *testing.T) {
			w := blank(t, 1, 1, strings.ReplaceAll(variables, "\t", " ")+"\n")
			w.write("network.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: net}}\n")
			w.start()
			part, _, _ := strings.Cut(name, "-")
			if part == "custom" {
				part = "custom-cni"
			}
			w.api.Parts[part] = facts.AppliedPart{Inputs: "older\n"}
			golden(t, "stored/"+name+".yaml", added(strings.SplitN(shown(w.plan(), part), "\n", 2)[1]))
		})
	}
}
