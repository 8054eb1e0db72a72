package resolve

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// turnedOnBy is the one add-on that these variables turn on: its values, or its objects, as JSON.
func turnedOnBy(t *testing.T, variables string) (spec.Addon, string) {
	t.Helper()
	addons, err := load(t, variables).Resolver(seenSite("x86_64"), false).Addons()
	if err != nil || len(addons.Releases) != 1 || addons.Releases[0].Builtin.Problem != nil {
		t.Fatalf("got %+v, %v", addons.Releases, err)
	}
	addon := addons.Releases[0]
	text := string(must(json.Marshal(addon.Release.Values)))
	for _, object := range must(kube.Decode([]byte(addon.Chart.Objects))) {
		text += string(must(object.MarshalJSON()))
	}
	return addon, text
}

func TestEachBuiltInAddOnIsWholeByDefault(t *testing.T) {
	for _, each := range builtins {
		addons, err := load(t, each.name+": true\n").Resolver(seenSite("x86_64"), false).Addons()
		if err != nil || len(addons.Releases) == 0 {
			t.Fatalf("%s: %v", each.name, err)
		}
		for _, addon := range addons.Releases {
			if text := string(addon.Release.Values) + addon.Chart.Objects; addon.Builtin.Problem != nil || strings.Contains(text, "<no value>") || strings.Contains(text, "null") && !addon.Chart.Plain {
				t.Errorf("%s: %v\n%s", each.name, addon.Builtin.Problem, text)
			}
		}
	}
}

func TestKubespraysVariablesReachTheAddOn(t *testing.T) {
	for variables, parts := range map[string][]string{
		"ingress_nginx_enabled: true\ningress_nginx_host_network: true\ningress_nginx_extra_args: [--default-ssl-certificate=a/b]\ningress_nginx_configmap: {a: 'x: {{ \"{{\" }} y'}": {
			`"hostNetwork":true`, `"default-ssl-certificate":"a/b"`, `"a":"x: {{ y"`, `"digest":""`,
		},
		"dashboard_enabled: true\ndashboard_skip_login: true\ndashboard_replicas: '2'": {"--enable-skip-login", `"replicaCount":2`},
		"local_volume_provisioner_enabled: true\nlocal_volume_provisioner_storage_classes: {fast: {host_dir: /mnt/fast, mount_dir: /mnt/fast, volume_mode: Block}}": {
			`"hostDir":"/mnt/fast"`, `"volumeMode":"Block"`,
		},
		"registry_enabled: true\nregistry_storage_class: slow\nregistry_port: 5001\nregistry_ingress_host: r.example": {`"storageClassName":"slow"`, `":5001"`, `"host":"r.example"`},
		"kubelet_csr_approver_enabled: true\nkubelet_csr_approver_values: {bypassDnsResolution: true}":                {`"bypassDnsResolution":true`, `"skipDenyStep":true`},
		"kube_network_plugin_multus: true\nmultus_namespace_isolation: true":                                          {"--namespace-isolation=true"},
		"local_path_provisioner_enabled: true\nlocal_path_provisioner_resources: {limits: {memory: 64Mi}}":            {`"limits":{"memory":"64Mi"}`},
		"argocd_enabled: true\nargocd_version: v2.8.4":                                                                {`"tag":"v2.8.4"`},
	} {
		_, text := turnedOnBy(t, variables+"\n")
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%s is missing from %s", part, text)
			}
		}
	}
}

func TestArgosPasswordIsInNoValue(t *testing.T) {
	addon, text := turnedOnBy(t, "argocd_enabled: true\nargocd_admin_password: hunter2\n")
	if strings.Contains(text, "hunter2") || addon.Builtin.Password.Text != "hunter2" {
		t.Error(text)
	}
}

func TestAHardenedKubeletStillReachesTheAPI(t *testing.T) {
	for variables, want := range map[string]string{
		"": "[localhost link-local 10.233.64.0/18 192.0.2.11 192.0.2.21]",
		"kubelet_secure_addresses: 198.51.100.0/24\n":        "[198.51.100.0/24 localhost 192.0.2.11]",
		"kubelet_secure_addresses: localhost 192.0.2.0/24\n": "[localhost 192.0.2.0/24]",
	} {
		_, node := wantedNew(t, "kubelet_systemd_hardening: true\n"+variables, "w1")
		expectEqual(t, variables, fmt.Sprint(node.KubeletUnit.Allowed), want)
	}
}

func TestSettingsOfContainerdAndTheUpgrade(t *testing.T) {
	_, node := wantedNew(t, "nri_enabled: false\nkubeadm_upgrade_auto_cert_renewal: false\n", "cp1")
	if config := string(must(json.Marshal(node.Runtime.ExtraConfig))); !node.KeepsCertificates || !strings.Contains(config, `"io.containerd.nri.v1.nri":{"disable":true}`) {
		t.Error(node.KeepsCertificates, config)
	}
}

func TestLoginsOfAnsiblesConfig(t *testing.T) {
	config := filepath.Join(t.TempDir(), "ansible.cfg")
	must(0, os.WriteFile(config, []byte("[defaults]\nremote_user = ops\nremote_port=2222\ntimeout = 300\n"+
		"[ssh_connection]\nssh_args = -o ControlMaster=auto -o UserKnownHostsFile=/dev/null -J gate.example\n"), 0o600))
	t.Setenv("ANSIBLE_CONFIG", config)
	login := must(readConfiguredLogin())
	expectEqual(t, "the login", fmt.Sprint(login.user, " ", login.port, " ", login.args, login.timeout), "ops 2222 -J gate.example")
	t.Setenv("ANSIBLE_REMOTE_USER", "other")
	expectEqual(t, "the user", must(readConfiguredLogin()).user, "other")
}

func TestAValueThatItsProgramWouldRejectIsRefusedByName(t *testing.T) {
	const metalLB, cilium = "\nmetallb_enabled: true\nkube_proxy_strict_arp: true", "\nkube_network_plugin: cilium"
	for variables, want := range map[string]string{
		"metallb_ip_range: [10.5.0.50-99]" + metalLB:                                          "not a range",
		"metallb_ip_range: [10.5.0.99-10.5.0.50]" + metalLB:                                   "not a range",
		"metallb_config: {address_pools: {a: {ip_range: [10.5.0.300/16]}}}" + metalLB:         "not a range",
		"metallb_additional_address_pools: {a: {ip_range: [banana]}}" + metalLB:               "not a range",
		"metallb_peers: []\nmetallb_protocol: bgp\nmetallb_ip_range: [10.5.0.0/24]" + metalLB: "announced by BGP",
		"metallb_version: v0.12.1" + metalLB:                                                  "Remove the variable, which gives a newer",
		"cilium_loadbalancer_ip_pools: [{name: a, cidrs: [10.0.10.0/33]}]" + cilium:           "not a range",
		"cilium_loadbalancer_ip_pools: [{name: a, ranges: [{start: 10.0.10}]}]" + cilium:      "not a range",
		"cilium_loadbalancer_ip_pools: [{name: a, cidrs: [10.0.0.1-10.0.0.9]}]" + cilium:      "under ranges",
		"cilium_version: 1.13.4" + cilium:                                                     "Remove it, which gives a newer",
		"dns_mode: coredns_dual":                                                              "Set it to coredns.",
		"ingress_nginx_service_nodeport_http: 80\ningress_nginx_enabled: true":                "from 30000 to 32767",
		"registry_service_nodeport: 30500\nregistry_enabled: true":                            "registry_service_type: NodePort",
		"registry_image_repo: https://mirror.example/registry\nregistry_enabled: true":        "not the name of an image",
		"kube_image_repo: mirror.example/flat/":                                               "not the name of an image",
		"coredns_image_tag: a b":                                                              "not the tag of an image",
		"kube_scheduler_profiles: [{schedulerName: a}, {schedulerName: a}]":                   "its own schedulerName",
	} {
		name, _, _ := strings.Cut(variables, ":")
		_, _, err := load(t, variables+"\n").Check()
		problems := fail.Distinct(fail.List(err))
		if len(problems) != 1 || problems[0].Variable != name || !strings.Contains(problems[0].Cause+problems[0].Next, want) {
			t.Errorf("%s\nwant %q, got %v", variables, want, err)
		}
	}
}

func TestSoundSpellingsAreAccepted(t *testing.T) {
	for _, variables := range []string{
		"metallb_enabled: true\nkube_proxy_strict_arp: true\nmetallb_ip_range: [10.5.0.50 - 10.5.0.99, 10.6.0.1/32, 'fd00::1-fd00::9']",
		"ingress_nginx_enabled: true\ningress_nginx_service_nodeport_http: 80\nkube_apiserver_node_port_range: 80-32767",
		"ingress_nginx_enabled: true\ningress_nginx_service_nodeport_http: 80\nkube_kubeadm_apiserver_extra_args: {service-node-port-range: 80-32767}",
		"coredns_image_repo: mirror.example/coredns@sha256\ncoredns_image_tag: " + strings.Repeat("a", 64),
		`kubelet_static_pod_path: ""`,
		"custom_cni_chart_repository_username: robot",
		"{kube_network_plugin: custom_cni, custom_cni_chart_release_name: net, custom_cni_chart_repository_url: 'https://charts.example', custom_cni_chart_ref: a/net, custom_cni_chart_version: 1.0.0}",
		"kubeadm_image_repo: mirror.example/k8s\nkube_proxy_image_repo: mirror.example/k8s/kube-proxy",
	} {
		inv := load(t, variables+"\n")
		_, _, err := inv.Check()
		if _, refusal := inv.CheckVariables(inv.Names(), Reviewing); err != nil || refusal != nil {
			t.Errorf("%s\ngot %v, %v", variables, err, refusal)
		}
	}
	for written, want := range map[string]string{"0750": "0750", `"0444"`: "0444", "700": "700"} {
		_, mode := load(t, "local_volume_provisioner_directory_mode: "+written+"\n").common().volumeFolders()
		expectEqual(t, "the mode "+written, mode, want)
	}
}

func TestTheListOfMoreExceptionsFromTheProxyCounts(t *testing.T) {
	_, node := wantedNew(t, "http_proxy: http://proxy.example\nadditional_no_proxy_list: [a.example, b.example]\n", "w1")
	if exceptions := node.HTTPProxy.NoProxy; !strings.HasSuffix(exceptions, ",a.example,b.example") {
		t.Error(exceptions)
	}
}
