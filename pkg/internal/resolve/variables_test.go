package resolve

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var purposes = []Purpose{Reviewing, Applying, Joining}

func checked(inv *Inventory, purpose Purpose) (warnings, problems []*fail.Problem) {
	names := inv.Names()
	if purpose == Joining {
		names = []string{"w1"}
	}
	warnings, err := inv.CheckVariables(names, purpose)
	return warnings, fail.List(err)
}

func expectSilence(t *testing.T, inv *Inventory, purposes ...Purpose) {
	t.Helper()
	for _, purpose := range purposes {
		if warnings, problems := checked(inv, purpose); len(warnings)+len(problems) > 0 {
			t.Errorf("purpose %d: warnings %v, problems %v", purpose, warnings, problems)
		}
	}
}

func TestRefusals(t *testing.T) {
	for line, blocksJoining := range map[string]bool{
		`kube_token_auth: "yes"`: false, "kube_external_ca_mode: on": false, "kube_apiserver_bind_address: 127.0.0.1": false,
		"vsphere_csi_enabled: true": false, "flannel_memory_limit: 1G": false,

		"ipv4_stack: false": true, "container_manager: crio": true, "kata_containers_enabled: true": true,
		"ansible_become_method: su": true, "ansible_become_user: deploy": true, "kubeadm_version: v1.22.0": true,
		`kube_override_hostname: "{{ inventory_hostname }}.example"`: true, `kube_override_hostname: "{{ ansible_hostname }}"`: true,
	} {
		t.Run(line, func(t *testing.T) {
			name, _, _ := strings.Cut(line, ":")
			inv, waived := load(t, "# first\n"+line), load(t, line, name)
			for _, purpose := range purposes {
				if purpose == Joining && !blocksJoining {
					expectSilence(t, inv, Joining)
					continue
				}
				_, problems := checked(inv, purpose)
				expectOne(t, problems, "variable-refused", varsFile+":2", name+" is ", "--ignore-var "+name)
				expectEqual(t, "kind", problems[0].Kind, fail.Usage)
				warnings, problems := checked(waived, purpose)
				expectOne(t, warnings, "variable-ignored", varsFile+":1", name)
				expectEqual(t, "problems despite the waiver", len(problems), 0)
			}
		})
	}
}

func TestDefaultsPassInAnySpelling(t *testing.T) {
	expectSilence(t, load(t, `
kube_version: 1.34.11
kubeadm_version: v1.34.11
kube_encrypt_secret_data: "false"
kubernetes_audit: no
kube_oidc_auth:
dashboard_enabled: "{{ 1 > 2 }}"
helm_enabled: "No"
kube_api_anonymous_auth: "True"
kube_apiserver_request_timeout: 60s
kube_apiserver_bind_address: "::"
etcd_quota_backend_bytes: "2147483648"
kube_config_dir: /etc/kubernetes/
kube_manifest_dir: "{{ kube_config_dir }}manifests"
kube_override_hostname: "{{ inventory_hostname }}"
authorization_modes: "['Node', 'RBAC']"
containerd_registry_auth: []
containerd_registries: {docker.io: "https://registry-1.docker.io"}
etcd_cert_alt_names: [etcd.kube-system.svc.cluster.local, etcd.kube-system.svc, etcd.kube-system, etcd]
dns_memory_limit: 170Mi
`), purposes...)
}

func TestEveryAcceptedValuePassesAndAnotherDoesNot(t *testing.T) {
	for _, rule := range spec.Variables().Rules {
		for _, name := range rule.Members() {
			accepted, context := rule.Accepted(name), "ip: 192.0.2.1\n"+strings.Replace(rule.When, "=", ": ", 1)+"\n"
			for _, value := range accepted {
				t.Run(name, func(t *testing.T) {
					expectSilence(t, load(t, fmt.Sprintf("%s%s: %s", context, name, must(json.Marshal(value)))), Reviewing)
				})
			}
			if accepted != nil {
				if warnings, problems := checked(load(t, context+name+": other"), Reviewing); len(warnings)+len(problems) != 1 {
					t.Errorf("%s: warnings %v, problems %v", name, warnings, problems)
				}
			}
		}
	}
}

func TestWhatIsOffHasNoBearing(t *testing.T) {
	expectSilence(t, load(t, `
kube_network_plugin: bridge
enable_nodelocaldns: false
flannel_memory_limit: 1G
flannel_interface: `+broken+`
nodelocaldns_external_zones: [{zones: [site.example]}]
calico_mtu: `+broken+`
audit_log_maxage: 7
vip: 192.0.2.5
registry_password: mine
ansible_python_interpreter: /usr/bin/python3
`), purposes...)
}

func TestARefusalShowsNoSecret(t *testing.T) {
	_, problems := checked(load(t, "kubeadm_feature_gates: [{password: hunter2}]\nrh_subscription_username: me and hunter2"), Applying)
	if text := fail.Join(problems).Error(); len(problems) != 2 || strings.Contains(text, "hunter2") {
		t.Errorf("want two refusals without the password, got: %s", text)
	}
}

func TestBrokenTemplates(t *testing.T) {
	for name, blocked := range map[string][3]bool{
		"kubelet_max_pods": {}, // resolving reports it
		"kube_token_auth":  {Reviewing: true, Applying: true},
		"cloud_provider":   {Reviewing: true, Applying: true, Joining: true},
	} {
		inv := load(t, name+": "+broken)
		for _, purpose := range purposes {
			if _, problems := checked(inv, purpose); blocked[purpose] {
				expectOne(t, problems, "inventory-template", varsFile+":1", name)
			} else {
				expectSilence(t, inv, purpose)
			}
		}
	}
	expectSilence(t, load(t, `ip: "{{ ansible_eth1.ipv4.address }}"`), purposes...)
}

func TestALimitedRunStillChecksTheControlPlanes(t *testing.T) {
	_, err := load(t, "-- group_vars/kube_control_plane.yml --\nkube_token_auth: true").CheckVariables([]string{"w1"}, Applying)
	expectOne(t, fail.List(err), "variable-refused", "kube_control_plane.yml:1", "kube_token_auth")
}

func TestOtherNetworkPlugins(t *testing.T) {
	for _, purpose := range purposes {
		_, problems := checked(load(t, "kube_network_plugin: kube-ovn", "kube_network_plugin"), purpose)
		expectOne(t, problems, "variable-refused", varsFile+":1", "kube-ovn", "flannel")
	}
	for _, plugin := range []string{"calico", "cilium", "bridge", "flannel", "cni", "none"} {
		expectSilence(t, load(t, "kube_network_plugin: "+plugin), purposes...)
	}
}

func TestEtcdAsAService(t *testing.T) {
	inv := load(t, "etcd_deployment_type: docker")
	_, problems := checked(inv, Applying)
	expectOne(t, problems, "variable-refused", varsFile+":1", "--ignore-var etcd_deployment_type")
	expectSilence(t, inv, Joining)
	for variables, onHost := range map[string]bool{
		"": false, "etcd_deployment_type: kubeadm": false, "etcd_deployment_type: host": true, "etcd_deployment_type: host\netcd_kubeadm_enabled: true": false,
		"-- group_vars/etcd.yml --\netcd_deployment_type: host\n-- hosts --\n" + twoHosts + "[etcd]\nextra\n": true,
		// Unset, it is host wherever kubeadm cannot give the layout.
		"-- hosts --\n" + twoHosts + "[etcd]\nextra\nw1\n": true, "-- hosts --\n" + twoHosts + "[kube_control_plane]\ncp2\n": true,
		"-- hosts --\n[kube_control_plane]\ncp1\n[kube_node]\nw1\n": false,
	} {
		inv := load(t, variables)
		expectSilence(t, inv, purposes...)
		expectEqual(t, "etcd on the host with "+variables, inv.HostEtcd(), onHost)
	}
}

func TestGroupsThatCannotBeServed(t *testing.T) {
	for _, group := range []string{"calico_rr", "etcd"} {
		hosts := "etcd_deployment_type: kubeadm\n-- hosts --\n" + twoHosts + "[" + group + "]\nextra\n"
		_, problems := checked(load(t, hosts), Applying)
		expectOne(t, problems, "variable-refused", "hosts:8", "extra", "--ignore-var "+group)
		expectSilence(t, load(t, hosts), Joining)
		warnings, _ := checked(load(t, hosts, group), Applying)
		expectOne(t, warnings, "variable-ignored", "hosts:8", "extra")
	}
	warnings, _ := checked(load(t, "etcd_deployment_type: kubeadm\n-- hosts --\n"+twoHosts+"[kube_control_plane]\ncp2\n"), Applying)
	expectOne(t, warnings, "variable-unsupported", "hosts:8", "cp2", "etcd")
}

func TestABrokenVariableOfTheUsersOwnOnlyWarns(t *testing.T) {
	inv := load(t, `site_notes: "{{ nowhere }}"`)
	expectSilence(t, inv, Applying, Joining)
	warnings, problems := checked(inv, Reviewing)
	if len(warnings) != 1 || len(problems) != 0 || !strings.Contains(warnings[0].Error(), "nowhere") {
		t.Errorf("want one warning that names it, got %v and %v", warnings, problems)
	}
}

func TestWhatAClusterCanDoWithoutOnlyWarns(t *testing.T) {
	for _, name := range []string{"enable_nodelocaldns_secondary", "krew_enabled"} {
		warnings, problems := checked(load(t, name+": true"), Applying)
		expectOne(t, warnings, "variable-unsupported", varsFile+":1", name)
		expectEqual(t, "problems", len(problems), 0)
	}
}

func TestAdviceOfAReview(t *testing.T) {
	for _, each := range []struct{ variables, id, word string }{
		{"kube_vesrion: 1.34.11", "variable-misspelt", "kube_version?"},
		{"kube_encrypt_secrets_data: true", "variable-misspelt", "kube_encrypt_secret_data?"},
		{"metallb_enable: true", "variable-misspelt", "metallb_enabled?"},
		{"ansible_hots: 192.0.2.1", "variable-misspelt", "ansible_host?"},
		{"kubejet_dns_forwrd: false", "variable-misspelt", "kubejet_dns_forward?"},
		{"kubejet_turbo: true", "variable-unknown", "kubejet_cni_manifest_url"},
		{"kubelet_max_pod: 7", "variable-misspelt", "kubelet_max_pods?"},
		{"dsn_mode: none", "variable-misspelt", "dns_mode?"},
		{"disable_fapolicyd: true\nkube_owner: admin", "variable-different", "kube_owner is admin"},
	} {
		inv := load(t, each.variables)
		warnings, problems := checked(inv, Reviewing)
		expectOne(t, warnings, each.id, "", each.word)
		expectEqual(t, "problems", len(problems), 0)
		if each.id == "variable-different" {
			expectSilence(t, inv, Applying, Joining)
			continue
		}
		for _, purpose := range []Purpose{Applying, Joining} {
			warnings, _ = checked(inv, purpose)
			expectOne(t, warnings, each.id, "", each.word)
		}
	}
}

func BenchmarkCheckVariables(b *testing.B) {
	var variables strings.Builder
	// About as many as kubespray's sample sets, with more of them to judge.
	for i, name := range spec.Variables().Names {
		if rule, _ := spec.Variables().Find(name); i%3 == 0 && rule.Class != spec.Honoured {
			value := append(rule.Accepted(name), "any")[0]
			fmt.Fprintf(&variables, "%s: %s\n", name, must(json.Marshal(value)))
		}
	}
	for _, size := range []int{5, 5000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				inv := load(b, fmt.Sprintf("%s-- hosts --\n[kube_control_plane]\ncp1\n[kube_node]\nw[2:%d]\n", &variables, size))
				b.StartTimer()
				if _, err := inv.CheckVariables(inv.Names(), Reviewing); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
