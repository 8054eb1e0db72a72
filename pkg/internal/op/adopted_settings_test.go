//go:build !race

package op

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"helm.sh/helm/v4/pkg/release/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/fake"
	"github.com/kubejet/kubejet/pkg/internal/fake/sim"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"

	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
)

const apiManifest = spec.ManifestDir + "/kube-apiserver.yaml"

// onKubespray runs a test on a simulated cluster in kubespray's layout.
func onKubespray(t *testing.T, test func(*cluster)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, "kubespray", "etcd_deployment_type: host")
		c.site.BuildAs(facts.Kubespray)
		c.carryOut("apply", Apply{})
		test(c)
	})
}

// applied makes the change, and expects that nothing is left to do.
func (c *cluster) applied(variables string) {
	c.t.Helper()
	c.set(variables)
	c.carryOut("apply", Apply{})
	c.expectIdle()
}

func (c *cluster) object(resource, name string, path ...string) (text string) {
	c.site.API.Edit(resource, name, func(object *kube.Object) {
		if text = kube.Text(object.Object, path...); len(path) == 0 {
			text = string(must(object.MarshalJSON()))
		}
	})
	return text
}

func (c *cluster) editControlPlanes(edit func(*sim.Host)) {
	for _, name := range []string{"cp1", "cp2", "cp3"} {
		edit(c.site.Host(name))
		c.site.Host(name).StartKubelet()
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func (c *cluster) refusal(operation engine.Operation, waived ...string) string {
	command := c.command()
	command.Waived = waived
	proposal, err := operation.Propose(c.t.Context(), command)
	if err == nil {
		err = proposal.Err()
	}
	return fmt.Sprint(lists.Map(fail.List(err), func(p *fail.Problem) string { return p.ID + ": " + p.Error() }))
}

func TestSimulatedFeaturesComeAndGoInAnAdoptedAPIServer(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		host := c.site.Host("cp2")
		c.applied("{kubernetes_audit: true, kube_oidc_auth: true, kube_oidc_url: https://login.example, kube_oidc_client_id: k8s, kube_encrypt_secret_data: true}")
		contains(c.t, host.Text(apiManifest), "--audit-log-maxage=30", "path: /var/log/kubernetes/audit", "--oidc-client-id=k8s",
			"--encryption-provider-config=/etc/kubernetes/ssl/secrets_encryption.yaml", "--profiling=False")
		contains(c.t, host.Text("/etc/kubernetes/audit-policy/apiserver-audit-policy.yaml"), "kind: Policy")
		contains(c.t, c.object("configmaps", "kubeadm-config"), "encryption-provider-config", "audit-policy-file", "hostPath: /var/log/kubernetes/audit")
		same(c.t, "the keys", host.Text(spec.EncryptionConfig), c.site.Host("cp1").Text(spec.EncryptionConfig))

		c.applied("{kubernetes_audit: false, kube_encrypt_secret_data: false, kubejet_remove_settings: {kube-apiserver: [event-ttl]}}")
		lacks(c.t, host.Text(apiManifest)+c.object("configmaps", "kubeadm-config"), "--audit-", "event-ttl")
		contains(c.t, host.Text(apiManifest), "--oidc-client-id=k8s", "--encryption-provider-config")
	})
}

// Kubespray mounts a folder of its own over /etc/kubernetes, and gives each plugin a file there.
func TestSimulatedOnlyExplicitSettingsChangeKubespraysFiles(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		const dir, policy = "/etc/kubernetes/admission-controls/", "/etc/kubernetes/audit-policy/apiserver-audit-policy.yaml"
		c.editControlPlanes(func(host *sim.Host) {
			host.Write(apiManifest, strings.Replace(host.Text(apiManifest), "=NodeRestriction", "=NodeRestriction,PodSecurity", 1)+`    - --admission-control-config-file=/etc/kubernetes/admission-controls.yaml
    - --audit-policy-file=`+policy+`
    - --audit-log-path=/var/log/audit/kube-apiserver-audit.log
    - --audit-log-maxage=90
    - --audit-log-maxsize=5
    volumeMounts: [{name: admission, mountPath: /etc/kubernetes}, {name: policy, mountPath: /etc/kubernetes/audit-policy}]
  volumes: [{name: admission, hostPath: {path: `+dir+`}}, {name: policy, hostPath: {path: /etc/kubernetes/audit-policy}}]
`)
			host.Write(policy, "kind: Policy\nrules: [{level: None}] # the site's\n")
			host.Write(dir+"admission-controls.yaml", "kind: AdmissionConfiguration\nplugins: [{name: PodSecurity, path: /etc/kubernetes/podsecurity.yaml}]\n")
			host.Write(dir+"podsecurity.yaml", "defaults: {enforce: baseline}\nexemptions: {usernames: [], namespaces: [kube-system, by-hand]}\n")
		})
		c.set(`{kubernetes_audit: true, kube_apiserver_admission_control_config_file: true, kube_pod_security_use_default: true,
  kube_apiserver_enable_admission_plugins: [PodSecurity], kube_pod_security_default_enforce: baseline, kube_pod_security_exemptions_usernames: []}`)
		for _, each := range must(Apply{}.Propose(c.t.Context(), c.command())).Steps() {
			same(c.t, "the step for an inventory that agrees", each.Name, "kubeadm-config")
		}

		c.applied("{audit_log_maxage: 7, kube_pod_security_default_enforce: restricted}")
		host := c.site.Host("cp3")
		contains(c.t, host.Text(apiManifest), "--audit-log-maxage=7", "--audit-log-maxsize=5", "NodeRestriction")
		contains(c.t, host.Text(policy), "# the site's")
		contains(c.t, host.Text(dir+"podsecurity.yaml"), "enforce: restricted", "by-hand")
	})
}

func TestSimulatedAListOfOperationsIsAppliedOnce(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.applied(`kubeadm_patches: [{target: kube-scheduler, type: json, patch: [{op: add, path: /spec/containers/0/command/-, value: --v=4}]}]`)
		same(c.t, "the flag's count", strings.Count(c.site.Host("cp1").Text(spec.ManifestDir+"/kube-scheduler.yaml"), "--v=4"), 1)
		c.set(`kubeadm_patches: [{target: kube-scheduler, type: json, patch: [{op: replace, path: /spec/nothing/here, value: 1}]}]`)
		contains(c.t, c.refusal(Apply{}), "kubeadm_patches does not fit the manifest of kube-scheduler")
	})
}

func TestSimulatedACorefileKeepsWhatNoVariableNames(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		corefile := func(name string) string { return c.object("configmaps", name, "data", "Corefile") }
		before := corefile("coredns")
		c.applied(`{coredns_external_zones: &zones [{zones: [corp.example], nameservers: [192.0.2.53]}], nodelocaldns_external_zones: *zones,
  upstream_dns_servers: [192.0.2.54], dns_etchosts: 192.0.2.9 git.example, old_dns_domains: [old.local]}`)
		contains(c.t, corefile("coredns"), "corp.example {", "forward . 192.0.2.53", "forward . 192.0.2.54 {\n      prefer_udp", "192.0.2.9 git.example",
			"rewrite name suffix old.local cluster.local", "    # Added by hand.\n    log . {combined}\n")
		contains(c.t, corefile("nodelocaldns"), "cluster.local:53 old.local {", "forward . 192.0.2.54", "forward . 10.233.0.3 {")
		same(c.t, "the blocks that listen on the cache's address", strings.Count(corefile("nodelocaldns"), "bind 169.254.25.10"), 3)

		c.applied(`{coredns_external_zones: [], upstream_dns_servers: [], dns_etchosts: "", old_dns_domains: []}`)
		same(c.t, "the Corefile with the variables empty again", corefile("coredns"), before)

		c.site.API.Edit("configmaps", "coredns", func(object *kube.Object) { object.Object["data"] = map[string]any{"Corefile": "import /etc/site/*\n"} })
		c.expectIdle()
		c.set("upstream_dns_servers: [192.0.2.55]")
		contains(c.t, c.refusal(Apply{}), "config-unreadable", "no server block")
	})
}

func TestSimulatedContainerdGetsItsLimitsAndKeepsKubespraysExceptions(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		const dropIns = "/etc/systemd/system/containerd.service.d/"
		host := c.site.Host("w1")
		for _, name := range c.names {
			c.site.Host(name).Write(dropIns+"http-proxy.conf", "[Service]\nEnvironment=\"HTTP_PROXY=http://proxy.example\"  \"NO_PROXY=cp1,w1\"\n")
		}
		c.set("{http_proxy: http://proxy.example, containerd_limit_open_file_num: 1048576, containerd_base_runtime_spec_rlimit_nofile: 65535}")
		c.expectIdle()

		c.applied("{http_proxy: http://other.example, additional_no_proxy: git.example, containerd_limit_open_file_num: 4096, containerd_base_runtime_spec_rlimit_nofile: 2048}")
		contains(c.t, host.Text(dropIns+"http-proxy.conf"), `"HTTP_PROXY=http://other.example" "HTTPS_PROXY=" "NO_PROXY=cp1,w1,git.example"`)
		contains(c.t, host.Text(dropIns+"zz-kubejet-limits.conf"), "LimitNOFILE=4096")
		contains(c.t, host.Text("/etc/containerd/cri-base.json"), `"hard":2048`, `"ociVersion":"1.2.1"`)
	})
}

func TestSimulatedKubeVIPAndHAProxyKeepWhatNoVariableNames(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		const vip, config = spec.ManifestDir + "/kube-vip.yml", "/etc/haproxy/haproxy.cfg"
		c.editControlPlanes(func(host *sim.Host) {
			host.Write(vip, `{apiVersion: v1, kind: Pod, metadata: {name: kube-vip, namespace: kube-system}, spec: {containers: [{name: kube-vip,
  image: "mirror.example:5000/kube-vip/kube-vip:v0.8.9", env: [{name: vip_arp, value: "True"}, {name: svc_enable, value: "True"}, {name: by_hand, value: kept}]}]}}`)
		})
		for _, name := range []string{"w1", "w2"} {
			host, nginx := c.site.Host(name), spec.ManifestDir+"/nginx-proxy.yml"
			host.Write(spec.ManifestDir+"/haproxy.yml", strings.ReplaceAll(host.Text(nginx), "nginx", "haproxy"))
			delete(host.Files, nginx)
			host.Write(config, `defaults
  timeout client 5m
  timeout server 7m
frontend healthz
  bind 0.0.0.0:8081
frontend kube_api_frontend
  bind 127.0.0.1:6443
backend kube_api_backend
  server cp1 192.0.2.11:6443 check
  server cp2 192.0.2.12:6443 check
  server cp3 192.0.2.13:6443 check
`)
			host.StartKubelet()
		}
		c.applied("kube_proxy_strict_arp: true")
		const agreed = "kube_proxy_strict_arp: true\nkube_vip_enabled: true\nkube_vip_arp_enabled: true\nkube_vip_services_enabled: true\n"
		c.set(agreed + "kube_vip_bgp_enabled: false\nloadbalancer_apiserver_keepalive_timeout: 5m\nloadbalancer_apiserver_healthcheck_port: 8081")
		c.expectIdle()

		c.applied(agreed + "kube_vip_interface: eth7\nloadbalancer_apiserver_keepalive_timeout: 9m\nloadbalancer_apiserver_healthcheck_port: 8099")
		contains(c.t, c.site.Host("cp2").Text(vip), "value: eth7", "by_hand", "kube-vip:v0.8.9")
		contains(c.t, c.site.Host("w2").Text(config), "timeout client 540000", "timeout server 7m", "bind 0.0.0.0:8099", "bind 127.0.0.1:6443")
	})
}

func TestSimulatedEachNetworkTakesItsExplicitSettings(t *testing.T) {
	daemonSet := func(name, image string) string {
		return `- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: ` + name + `, namespace: kube-system}, status: {desiredNumberScheduled: 5},
   spec: {template: {spec: {containers: [{name: ` + name + `, image: "mirror.example:5000/` + image + `", args: [--by-hand]}]}}}}
`
	}
	configMap := func(name, data string) string {
		return `- {apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: kube-system}, data: ` + data + "}\n"
	}
	for name, network := range map[string]struct {
		objects, agreed, changed string
		want                     map[string][]string
	}{
		"cilium": {
			daemonSet("cilium", "cilium/cilium:v1.15.9") + configMap("cilium-config", `{debug: "False", monitor-aggregation: medium, by-hand: kept}`),
			"{kube_network_plugin: cilium, cilium_debug: false, cilium_monitor_aggregation: medium, cilium_enable_ipv4_masquerade: true, cilium_enable_host_firewall: false}",
			"{kube_network_plugin: cilium, cilium_debug: true, cilium_mtu: 1400, cilium_memory_limit: 700Mi}",
			map[string][]string{"configmaps/cilium-config": {`"debug":"true"`, `"mtu":"1400"`, "kept"}, "daemonsets/cilium": {"700Mi", "--by-hand", "v1.15.9"}},
		},
		"flannel": {
			daemonSet("kube-flannel", "flannel/flannel:v0.27.3") + configMap("kube-flannel-cfg", `{net-conf.json: '{"Network": "10.233.64.0/18", "Backend": {"Type": "vxlan", "GBP": true}}'}`),
			"{kube_network_plugin: flannel, flannel_vxlan_vni: 1, flannel_vxlan_port: 8472, flannel_vxlan_direct_routing: false}",
			"{kube_network_plugin: flannel, flannel_vxlan_direct_routing: true, flannel_interface: eth7}",
			map[string][]string{"configmaps/kube-flannel-cfg": {`DirectRouting\":true`, "GBP"}, "daemonsets/kube-flannel": {"--iface=eth7", "--by-hand", "v0.27.3"}},
		},
		"calico with BGP": {
			daemonSet("calico-node", "calico/node:v3.30.3") + configMap("calico-config", "{calico_backend: bird}") +
				"- {apiVersion: crd.projectcalico.org/v1, kind: BGPConfiguration, metadata: {name: default}, spec: {asNumber: 64512, nodeToNodeMeshEnabled: false}}\n",
			"{calico_network_backend: bird, global_as_num: '64512', calico_advertise_cluster_ips: false}",
			"{calico_network_backend: bird, global_as_num: '64600', calico_advertise_service_external_ips: [198.51.100.0/24]}",
			map[string][]string{"bgpconfigurations/default": {`"asNumber":64600`, "198.51.100.0/24", `"nodeToNodeMeshEnabled":false`}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onKubespray(t, func(c *cluster) {
				c.site.API.Delete("daemonsets", "calico-node")
				c.site.API.Put(network.objects)
				c.set(network.agreed)
				c.expectIdle()
				c.applied(network.changed)
				for object, parts := range network.want {
					resource, name, _ := strings.Cut(object, "/")
					contains(c.t, c.object(resource, name), parts...)
				}
			})
		})
	}
}

func TestSimulatedAnUpgradeKeepsWhatOnlyApplyWouldChange(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.serveCalico()
		c.set("{kube_version: 1.34.1, kubernetes_audit: true, kube_encrypt_secret_data: true, upstream_dns_servers: [192.0.2.54], calico_mtu: 1400}")
		c.carryOut("upgrade", Upgrade{})
		lacks(c.t, c.site.Host("cp1").Text(apiManifest)+c.object("configmaps", "coredns")+c.object("daemonsets", "calico-node"), "audit", "encryption", "192.0.2.54", "1400")
	})
}

func TestSimulatedCalicoAndDNSGoUpBeforeKubeProxyAndKeepTheirObjects(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.site.API.Put(`- {apiVersion: apps/v1, kind: Deployment, metadata: {name: calico-typha, namespace: kube-system},
   spec: {replicas: 1, template: {spec: {containers: [{name: calico-typha, image: "mirror.example:5000/calico/typha:v3.30.3"}]}}}}`)
		c.applied("{upstream_dns_servers: [192.0.2.54], calico_mtu: 1400}")
		pool := c.object("ippools", "default-pool")
		c.serveCalico()
		c.set("kube_version: 1.34.1")
		transcript := c.carryOut("upgrade", Upgrade{})
		contains(c.t, transcript, "kube-proxy: update kube-proxy (restarts kube-proxy, one node at a time)")
		contains(c.t, c.object("daemonsets", "calico-node"), sim.Registry+"/calico/node:v3.31.7", sim.Registry+"/calico/cni:v3.31.7", "/host/etc/cni/net.d")
		contains(c.t, c.object("deployments", "calico-typha")+c.object("deployments", "calico-kube-controllers")+c.object("deployments", "coredns"),
			"typha:v3.31.7", "kube-controllers:v3.31.7", "coredns:v1.12.1")
		contains(c.t, strings.Join(c.site.API.Names("clusterrolebindings"), " "), "kubejet:")
		same(c.t, "the pool", c.object("ippools", "default-pool"), pool)
		c.expectIdle()
	})
}

func TestSimulatedAnUpgradeLooksAhead(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.site.API.Edit("configmaps", "calico-config", func(object *kube.Object) {
			object.Object["data"] = map[string]any{"etcd_endpoints": "https://192.0.2.11:2379"}
		})
		c.site.API.Put(`- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: calico-node, namespace: kube-system}, status: {desiredNumberScheduled: 5},
   spec: {template: {spec: {containers: [{name: calico-node, image: "mirror.example:5000/calico/node:v3.29.1"}]}}}}`)
		c.editControlPlanes(func(host *sim.Host) {
			host.Write(apiManifest, strings.Replace(host.Text(apiManifest), "=NodeRestriction", "=NodeRestriction,PersistentVolumeLabel", 1))
		})
		c.site.Metrics = `apiserver_requested_deprecated_apis{group="example.k8s.io",removed_release="1.34",resource="things",subresource="",version="v1beta1"} 1
apiserver_requested_deprecated_apis{group="example.k8s.io",removed_release="1.35",resource="later",subresource="",version="v1beta1"} 1
apiserver_requested_deprecated_apis{group="",removed_release="",resource="componentstatuses",subresource="",version="v1"} 1
`
		c.set("kube_version: 1.34.1")
		refused := c.refusal(Upgrade{})
		contains(c.t, refused, "network-too-old", "calico 3.29.1, which supports Kubernetes up to 1.32", "api-removed", "example.k8s.io/v1beta1 things",
			"setting-dropped", "enable-admission-plugins.PersistentVolumeLabel")
		lacks(c.t, refused, "later", "componentstatuses")

		c.set("kubejet_remove_settings: {kube-apiserver: [enable-admission-plugins.PersistentVolumeLabel]}")
		same(c.t, "the refusals once the advice is followed", c.refusal(Upgrade{}, "network-too-old", "api-removed"), "[]")
	})
}

func TestSimulatedANewNodeGetsItsRoutersAndItsFoldersForVolumes(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.site.API.Put(`- {apiVersion: crd.projectcalico.org/v1, kind: BGPPeer, metadata: {name: by-hand}, spec: {peerIP: 192.0.2.254, asNumber: 64500}}
- {apiVersion: crd.projectcalico.org/v1, kind: BGPPeer, metadata: {name: rack-one}, spec: {peerIP: 192.0.2.1, asNumber: 64501, node: w1}}
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: local-volume-provisioner, namespace: kube-system}}`)
		c.set(`{peer_with_router: true, peers: [{router_id: 192.0.2.254, as: "64500", scope: global}], local_volume_provisioner_enabled: true,
  local_volume_provisioner_storage_classes: {fast: {host_dir: /mnt/fast disks, mount_dir: /mnt/fast}}}`)
		c.write("host_vars/w1.yml", "peers: [{router_id: 192.0.2.1, as: 64501}, {router_id: 192.0.2.254, as: 64500}]")
		c.expectIdle()

		c.add("w3")
		c.write("host_vars/w3.yml", "{local_as: 64603, peers: [{router_id: 192.0.2.3, as: 64503, filters: [rack]}]}")
		contains(c.t, c.carryOut("node add", AddNodes{Names: []string{"w3"}}), "create /mnt/fast disks")
		contains(c.t, c.object("bgppeers", "w3-192.0.2.3"), `"asNumber":64503`, `"node":"w3"`, `"peerIP":"192.0.2.3"`, `"filters":["rack"]`, "UseNodeIP")
		contains(c.t, c.object("nodes", "w3"), `"projectcalico.org/ASNumber":"64603"`)
		c.expectIdle()

		c.write("host_vars/w1.yml", "peers: [{router_id: 192.0.2.1, as: 64599}]")
		c.applied("")
		contains(c.t, c.object("bgppeers", "rack-one"), `"asNumber":64599`)
		same(c.t, "the peers", c.site.API.Names("bgppeers"), []string{"by-hand", "rack-one", "w3-192.0.2.3"})
	})
}

func TestSimulatedAnEtcdForEventsIsNeitherShrunkNorUpgraded(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.serveCalico()
		c.editControlPlanes(func(host *sim.Host) {
			host.Write(apiManifest, host.Text(apiManifest)+"    - --etcd-servers-overrides=/events#https://192.0.2.11:2383;https://192.0.2.12:2383;https://192.0.2.13:2383\n")
		})
		c.set("{etcd_events_cluster_enabled: true, kube_version: 1.34.1}")
		contains(c.t, c.refusal(Upgrade{}), "events-etcd")
		c.set("kube_version: 1.33.4")
		c.expectIdle()
		contains(c.t, c.refusal(RemoveNodes{Names: []string{"cp3"}}), "events-etcd")
		same(c.t, "the refusals for a worker", c.refusal(RemoveNodes{Names: []string{"w2"}}), "[]")
		c.add("cp4")
		c.carryOut("add", AddNodes{[]string{"cp4"}})
		contains(c.t, c.site.Host("cp4").Text(apiManifest), "/events#https://192.0.2.11:2383;https://192.0.2.12:2383;https://192.0.2.13:2383\n")

		c.applied("kubejet_remove_settings: {kube-apiserver: [etcd-servers-overrides]}")
		same(c.t, "the refusals once the advice is followed", c.refusal(RemoveNodes{Names: []string{"cp3"}}), "[]")
	})
}

func TestSimulatedWhatKubejetCannotInstallRefusesOnlyWhatNeedsIt(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.site.API.Delete("daemonsets", "calico-node")
		c.site.API.Put(`- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: weave-net, namespace: kube-system}, status: {desiredNumberScheduled: 5},
   spec: {template: {spec: {containers: [{name: weave, image: "mirror.example:5000/weave-kube:2.8.7"}]}}}}`)
		c.set("{kube_network_plugin: weave, cloud_provider: vsphere, gvisor_enabled: true}")
		c.expectIdle()
		c.add("w3")
		contains(c.t, c.refusal(AddNodes{Names: []string{"w3"}}), "built into the kubelet")

		c.list(c.names[:5]...)
		c.set("{kube_network_plugin: weave, kube_version: 1.34.1}")
		contains(c.t, c.refusal(Upgrade{}), "network-too-old", "does not know whether it supports Kubernetes 1.34")
		same(c.t, "the refusals with the waiver", c.refusal(Upgrade{}, "network-too-old"), "[]")
	})
}

func TestSimulatedHelmReleasesThatHoldARemovedAPIAreFound(t *testing.T) {
	api := fake.NewAPI()
	for name, status := range map[string]common.Status{"old": common.StatusSuperseded, "web": common.StatusDeployed} {
		must(0, driver.NewSecrets(api.CoreV1().Secrets("shop")).Create(name, &release.Release{
			Name: name, Namespace: "shop", Info: &release.Info{Status: status},
			Manifest: "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: a}\n---\napiVersion: v1\nkind: Service\nmetadata: {name: a}\n",
		}))
	}
	same(t, "the uses at 1.24", must(probe.DeprecatedInReleases(api.Client, spec.Version{Major: 1, Minor: 24})),
		[]facts.APIUse{{API: "policy/v1beta1 PodDisruptionBudget", Removed: 25, Release: "shop/web"}})
	same(t, "the uses at 1.25, which this upgrade does not cause", len(must(probe.DeprecatedInReleases(api.Client, spec.Version{Major: 1, Minor: 25}))), 0)
}

func TestSimulatedAnUpgradeTriesKubeProxysGatesAndItsAdviceWorks(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.serveCalico()
		c.applied("kube_proxy_feature_gates: [Gone=true, Kept=false]")
		tried := func() string {
			must(c.attempt(Upgrade{}, "cp1 try-kube-proxy-1.34"))
			return fmt.Sprint(c.ran("try-program")[0].Args[4:])
		}
		c.set("kube_version: 1.34.3")
		same(c.t, "the gates", tried(), "[--feature-gates=Gone=true --feature-gates=Kept=false]")

		c.site.Host("cp1").Failing["try-program"] = true
		_, err := c.attempt(Upgrade{}, "cp1 try-kube-proxy-1.34")
		contains(c.t, fail.List(err)[0].Next, "{kube-proxy: [FLAG, feature-gates.GATE]}")

		c.site.Host("cp1").Failing["try-program"] = false
		c.set("kubejet_remove_settings: {kube-proxy: [feature-gates.Gone]}")
		same(c.t, "the gates once the advice is followed", tried(), "[--feature-gates=Kept=false]")
	})
}

func TestSimulatedAnAdoptedControllerManagerFollowsTheCAsKey(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		const manifest = spec.ManifestDir + "/kube-controller-manager.yaml"
		const signs = "--cluster-signing-key-file=/etc/kubernetes/ssl/ca.key"
		key := c.site.Host("cp1").Files[spec.CAKey]
		c.editControlPlanes(func(host *sim.Host) {
			host.Write(manifest, strings.Replace(host.Text(manifest), "--cluster-name", "--root-ca-file=/etc/kubernetes/ssl/ca.crt, "+signs+", --cluster-name", 1))
			delete(host.Files, spec.CAKey)
		})
		c.applied("")
		lacks(t, c.site.Host("cp2").Text(manifest), "ca.key")

		c.editControlPlanes(func(host *sim.Host) { host.Files[spec.CAKey] = key })
		c.applied("")
		contains(t, c.site.Host("cp2").Text(manifest), signs, "--cluster-signing-cert-file=/etc/kubernetes/ssl/ca.crt")
	})
}

func TestSimulatedAnOldCalicoWithBGPCatchesUpOnTheWay(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.site.API.Put(`- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: calico-node, namespace: kube-system}, status: {desiredNumberScheduled: 5},
   spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 30%}},
     template: {spec: {containers: [{name: calico-node, image: "mirror.example:5000/calico/node:v3.29.1", readinessProbe: {exec: {command: [-bird-ready]}}}]}}}}
- {apiVersion: crd.projectcalico.org/v1, kind: BGPPeer, metadata: {name: rack}, spec: {peerIP: 192.0.2.1, asNumber: 64500}}`)
		c.site.API.Edit("ippools", "default-pool", func(pool *kube.Object) {
			maps.Copy(pool.Object["spec"].(map[string]any), map[string]any{"ipipMode": "Always", "vxlanMode": "Never"})
		})
		before := c.object("ippools", "default-pool") + c.object("bgppeers", "rack")
		c.serveCalico()
		c.set("kube_version: 1.35.8")
		transcript := c.carryOut("upgrade", Upgrade{})
		titles := regexp.MustCompile(`(?m)^==== (.*(?:control planes|network).*)$`).FindAllString(transcript, -1)
		same(c.t, "the stages", titles, []string{"==== the control planes to 1.34.11", "==== the pod network to 3.31.7", "==== the control planes to 1.35.8"})
		contains(c.t, transcript, "restarts calico-node, 2 nodes at a time", "update kube-proxy. Then drain")
		contains(c.t, c.object("daemonsets", "calico-node"), "calico/node:v3.31.7", "-bird-ready")
		same(c.t, "the pool and the peer", c.object("ippools", "default-pool")+c.object("bgppeers", "rack"), before)
	})
}

func TestSimulatedContainerdSkipsNoRelease(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.set("containerd_version: 2.3.4")
		for _, operation := range []engine.Operation{Apply{}, Upgrade{}} {
			contains(c.t, c.refusal(operation), "containerd-step", "Set containerd_version to 2.2.7 first")
		}
		c.applied("containerd_version: 2.2.7")
		c.applied("containerd_version: 2.3.4")
		c.applied("containerd_version: 2.1.9")
	})
}

func TestSimulatedAnAPIServerThatIsOffLoopbackIsNotTakenForDead(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		host := c.site.Host("cp2")
		host.Write(apiManifest, host.Text(apiManifest)+"    - --bind-address=192.0.2.12\n")
		for _, operation := range []engine.Operation{Apply{}, Renew{}} {
			contains(c.t, c.refusal(operation), "cluster-unfit", "listens only on 192.0.2.12")
		}
	})
}

func TestSimulatedFlannelChangesOnEveryArchitecture(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, "kubeadm", "")
		c.site.BuildAs(facts.Kubeadm)
		c.site.API.Put(`- {apiVersion: v1, kind: ConfigMap, metadata: {name: kube-flannel-cfg, namespace: kube-system}, data: {net-conf.json: '{"Backend": {"Type": "vxlan"}}'}}`)
		for name, pods := range map[string]int{"amd64": 3, "arm64": 2, "s390x": 0} {
			c.site.API.Put(fmt.Sprintf(`- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: kube-flannel-ds-%s, namespace: kube-system}, status: {desiredNumberScheduled: %d},
   spec: {template: {spec: {containers: [{name: kube-flannel, image: "mirror.example:5000/flannel/flannel:v0.26.1"}]}}}}`, name, pods))
		}
		c.set("flannel_vxlan_port: 8473")
		contains(t, c.carryOut("apply", Apply{}), "kube-flannel-ds-arm64: update")
		c.expectIdle()
		// A run has ended between the two.
		c.site.API.Edit("daemonsets", "kube-flannel-ds-arm64", func(set *kube.Object) {
			unstructured.RemoveNestedField(set.Object, "spec", "template", "metadata", "annotations")
		})
		contains(t, c.carryOut("apply", Apply{}), "kube-flannel-ds-arm64: update")
		c.applied("flannel_interface: eth1")
		lacks(t, c.object("daemonsets", "kube-flannel-ds-s390x"), "--iface")
		contains(t, c.object("daemonsets", "kube-flannel-ds-arm64"), "--iface=eth1")
	})
}

func TestSimulatedPodSecurityPolicyIsNeverDroppedUnasked(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.editControlPlanes(func(host *sim.Host) {
			host.Write(apiManifest, strings.Replace(host.Text(apiManifest), "=NodeRestriction", "=NodeRestriction,PodSecurityPolicy", 1))
		})
		c.applied("kube_apiserver_enable_admission_plugins: [AlwaysAdmit]")
		contains(c.t, c.site.Host("cp1").Text(apiManifest), "AlwaysAdmit", "PodSecurityPolicy")
		c.serveCalico()
		c.set("kube_version: 1.34.1")
		contains(c.t, c.refusal(Upgrade{}), "setting-dropped", "first label the namespaces for Pod Security")
	})
}
