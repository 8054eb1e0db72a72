//go:build lab

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/test/lab"
)

// These tests apply other projects' real objects to the real API server. The lab has stand-ins for their images, so no pod of theirs works.

// withUpstream is a blank control plane whose network comes from a file that is not in the repository.
func withUpstream(t *testing.T, plugin, path string, images ...string) *world {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Skipf("%s is not here: %v", plugin, err)
	}
	w, _, _ := smallWorld(t, "kube_network_plugin: "+plugin+"\n")
	w.list(w.planes, nil)
	manifest, err := site.Publish(running, plugin, content)
	w.check(err)
	// The catalogue has its checksum.
	w.write("group_vars/all/manifest.yml", "kubejet_cni_manifest_url: "+manifest.URL+"\n")
	for _, image := range images {
		w.check(site.Image(running, image, "/bin/false"))
	}
	return w
}

func (w *world) applyNetwork(plugin, vars string) {
	w.Helper()
	w.write("group_vars/k8s_cluster/network.yml", vars)
	// On a new cluster, the node has to be a member too.
	awaited := map[string]bool{plugin: true, "node": !w.json(0, "status").Cluster.Installed}
	result := w.watch(func(line string, process *os.Process) {
		if match := stepEvent.FindStringSubmatch(line); match != nil && match[2] == "done" {
			if awaited[match[1]] = false; !awaited[plugin] && !awaited["node"] {
				_ = process.Kill() // it may be gone
			}
		}
	}, words("apply --yes --ignore-check kernel-modules")...)
	w.expect(result, -1)
	w.eventually(w.admin, "flock -n /run/kubejet.lock true")
	w.equal("drift", strings.Contains(strings.Join(w.json(0, "plan", "--ignore-check", "kernel-modules").changes(), ",")+",", plugin+","), false)
}

func (w *world) field(object, path string) string {
	w.Helper()
	return w.kubectl("-n kube-system get " + object + " -o jsonpath='" + path + "'")
}

func TestCalicoObjects(t *testing.T) {
	w := withUpstream(t, "calico", "../../../shared/upstream/calico-v3.31.7.yaml", "calico/node:v3.31.7", "calico/cni:v3.31.7", "calico/kube-controllers:v3.31.7")
	const pool, bird = "{.spec.cidr} {.spec.blockSize} {.spec.vxlanMode} {.spec.ipipMode} {.spec.natOutgoing}", "calico_network_backend: bird\ncalico_vxlan_mode: Never\n"
	variable := func(name string) string {
		return w.field("daemonset calico-node", `{.spec.template.spec.containers[0].env[?(@.name=="`+name+`")].value}`)
	}
	w.phase("VXLAN", func(w *world) {
		w.applyNetwork("calico", "calico_mtu: 1400\n")
		w.equal("images", w.field("daemonset/calico-node deployment/calico-kube-controllers", "{.items[*].spec.template.spec.initContainers[*].image} {.items[*].spec.template.spec.containers[*].image}"), strings.ReplaceAll(
			"R/cni:v3.31.7 R/node:v3.31.7 R/node:v3.31.7 R/kube-controllers:v3.31.7", "R", "10.77.0.1:5000/calico"))
		w.equal("the pool", w.field("ippool default-pool", pool), "10.233.64.0/18 26 Always Never true")
		w.equal("backend and MTU", w.field("configmap calico-config", "{.data.calico_backend} {.data.veth_mtu}"), "vxlan 1400")
		w.equal("usage reports", variable("FELIX_USAGEREPORTINGENABLED"), "false")
		w.equal("the probe", w.field("daemonset calico-node", "{..readinessProbe.exec.command}"), `["/bin/calico-node","-felix-ready"]`)
	})
	w.phase("IPIP", func(w *world) {
		w.exits(0, words("plan -e calico_mtu=1300"), "+  MTU: 1300")
		w.exits(3, words("apply --yes -e calico_pool_blocksize=27 -e calico_network_backend=bird"), "calico_pool_blocksize", "calico_network_backend")
		w.kubejet("reset", "--confirm", w.json(0, "status").Cluster.Identity)
		w.expectBlank(w.admin)
		w.applyNetwork("calico", bird+"calico_ipip_mode: CrossSubnet\ncalico_ip_auto_method: interface=eth.*\n")
		w.equal("the pool", w.field("ippool default-pool", pool), "10.233.64.0/18 26 Never CrossSubnet true")
		w.equal("address detection", variable("IP_AUTODETECTION_METHOD"), "interface=eth.*")
		w.equal("the probe", w.field("daemonset calico-node", "{..readinessProbe.exec.command}"), `["/bin/calico-node","-felix-ready","-bird-ready"]`)
	})
	w.phase("BGP with a router, and then without", func(w *world) {
		w.applyNetwork("calico", bird+"peer_with_router: true\npeers: [{router_id: 192.0.2.1, as: 65001}]\ncalico_advertise_cluster_ips: true\n")
		w.equal("the pool", w.field("ippool default-pool", pool), "10.233.64.0/18 26 Never Never true")
		w.equal("BGP", w.field("bgpconfiguration default", "{.spec.asNumber} {.spec.nodeToNodeMeshEnabled} {..cidr}"), "64512 false 10.233.0.0/18")
		w.equal("peers", w.field("bgppeers", "{..peerIP} {..asNumber}"), "192.0.2.1 65001")
		w.applyNetwork("calico", bird)
		w.equal("peers", w.field("bgppeers", "{..peerIP}"), "")
	})
}

// TestCiliumObjects needs KUBEJET_CILIUM_CHART to name the chart of the catalogue's version.
func TestCiliumObjects(t *testing.T) {
	w := withUpstream(t, "cilium", os.Getenv("KUBEJET_CILIUM_CHART"), "cilium/cilium:v1.19.6", "cilium/operator-generic:v1.19.6", "cilium/hubble-relay:v1.19.6")
	const config = "{.data.cluster-pool-ipv4-cidr} {.data.cluster-pool-ipv4-mask-size} {.data.routing-mode} {.data.tunnel-protocol} {.data.mtu}"
	w.applyNetwork("cilium", "cilium_mtu: 1400\n")
	w.equal("images", w.kubectl("-n kube-system get daemonsets,deployments -l app.kubernetes.io/part-of=cilium -o jsonpath='{..image}' | xargs -n 1 | sort -u"),
		"10.77.0.1:5000/cilium/cilium:v1.19.6\n10.77.0.1:5000/cilium/operator-generic:v1.19.6")
	w.equal("its settings", w.field("configmap cilium-config", config), "10.233.64.0/18 24 tunnel vxlan 1400")
	w.applyNetwork("cilium", "cilium_tunnel_mode: geneve\ncilium_extra_values: {MTU: 1300}\n")
	w.equal("its settings", w.field("configmap cilium-config", config), "10.233.64.0/18 24 tunnel geneve 1300")
	w.applyNetwork("cilium", "cilium_enable_hubble: true\ncilium_enable_hubble_ui: false\ncilium_enable_portmap: true\ncilium_enable_bgp_control_plane: true\n")
	w.equal("its extras", w.field("configmap cilium-config", "{.data.enable-hubble} {.data.cni-chaining-mode} {.data.enable-bgp-control-plane}"), "true portmap true")
	w.equal("the relay", w.field("deployment hubble-relay", "{..image}"), "10.77.0.1:5000/cilium/hubble-relay:v1.19.6")
}

// TestCustomNetwork has flannel stand for a site's own: from a template, and then from a chart of which kubejet knows no checksum.
func TestCustomNetwork(t *testing.T) {
	w, _, _ := smallWorld(t, "kube_network_plugin: custom_cni\ncustom_cni_manifests: [network.yml.j2]\n")
	flannel := func(version, pluginVersion, registry, pods string) string {
		return strings.NewReplacer("@FLANNEL@", version, "@FLANNEL_CNI@", pluginVersion, "ghcr.io/flannel-io", registry+"/flannel", "10.244.0.0/16", pods).
			Replace(string(w.read("../lab/files/kube-flannel.yml")))
	}
	w.write("network.yml.j2", flannel("{{ flannel_version }}", "{{ flannel_cni_version }}", "{{ docker_image_repo }}", "{{ kube_pods_subnet }}"))
	w.exits(0, words("apply --yes"), "The network check passed on 2 nodes.")
	w.expectWorking(w.nodes()...)
	w.expectNoDrift()

	w.write("../net/Chart.yaml", "{apiVersion: v2, name: net, version: 1.0.0}")
	w.write("../net/templates/flannel.yaml", flannel("{{ .Values.version }}", "{{ .Values.plugin }}", lab.Registry, "{{ .Values.pods }}"))
	w.write("../net/templates/mark.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: from-chart}}")
	w.publishCharts(w.file("net"))
	w.write("group_vars/k8s_cluster/chart.yml", `
custom_cni_chart_release_name: net
custom_cni_chart_namespace: kube-system
custom_cni_chart_repository_url: http://`+lab.Operator+`:8080/published
custom_cni_chart_ref: site/net
custom_cni_chart_version: 1.0.0
custom_cni_chart_values: {version: "{{ flannel_version }}", plugin: "{{ flannel_cni_version }}", pods: "{{ kube_pods_subnet }}"}
`)
	w.exits(0, words("mirror check -o json"), "net 1.0.0")
	w.exits(3, words("apply --yes -e custom_cni_chart_version=1.0.1"), "[chart-unavailable]")
	w.kubejet("apply", "--yes")
	w.kubectl("-n kube-system get configmap from-chart")
	w.expectWorking(w.nodes()...)
	w.expectNoDrift()

	w.kubejet("bundle", "create", w.file("site.tar"))
	w.check(site.StopMirror(running))
	t.Cleanup(func() { _ = site.StartMirror(running) })
	w.forget()
	w.kubectl("-n kube-system delete configmap from-chart")
	w.kubejet("apply", "--yes", "--bundle", w.file("site.tar"))
	w.kubectl("-n kube-system get configmap from-chart")
}
