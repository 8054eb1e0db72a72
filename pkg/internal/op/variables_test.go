//go:build soak

package op

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file walks the table of variables. Each one that changes a cluster of ours has to change an adopted one too.

// untried are the topics whose variables say how to reach things or how to work, and change no running cluster. Add-ons have a hand-over of their own.
var untried = []string{
	"Connection", "Add-ons", "Files", "Hosts with no way to the mirror", "Rolling changes", "Upgrades and reboots", "Keys and certificates",
	// The simulated sites have none of these. adopted_settings_test.go tries samples of the networks, kube-vip and HAProxy.
	"Flannel", "Cilium", "kube-vip", "A network of the site's own", "HAProxy", "IPv6 addresses",
}

// sampleValues are model-written values that differ from what the simulated clusters have. The first pattern that fits a variable's name counts.
var sampleValues = [][2]string{
	{`^(kube_version|etcd_version|.*_image_repo|.*_checksums?|.*_download_url|kubejet_(hooks|site|upgrade_versions|extra_.*|mirrors|.*_url|external_ranges|manage_.*|rename_images))$`, ""},
	{`^(ip|access_ip|bin_dir|nginx_config_dir|kubeadm_ignore_preflight_errors|ntp_enabled|preinstall_selinux_state|etcd_kubeadm_enabled|loadbalancer_apiserver_port)$`, ""},
	// These have no bearing on a cluster with Calico, VXLAN and IPv4.
	{`^(flannel_.*|kube_vip_version|calico_bgp_listen_port|global_as_num|calico_ip6_auto_method)$`, ""},
	{`^calico_version$`, "3.31.7"},
	{`_version$|_image_tag$`, "v9.9.9 | v1.30"},
	{`cpu_(requests|limit|reserved)$`, "323m"}, {`(memory_(requests|limit|reserved)|storage_reserved|logfiles_max_size)$`, "421Mi"},
	{`nodeselector$`, "{disk: ssd}"}, {`tolerations$`, "[{key: gpu, operator: Exists}]"}, {`_port$`, "9911"},
	{`feature_gates$`, "[SomeGate=true]"}, {`_extra_volumes$`, "[{name: more, hostPath: /srv/more, mountPath: /srv/more}]"},
	{`^(node_labels|calico_node_extra_envs|dns_upstream_forward_extra_opts|kube_kubeadm_.*_args|kubelet_cpu_manager_policy_options)$`, "{more: value}"},
	{`^node_taints$`, `["gpu=yes:NoSchedule"]`}, {`^additional_sysctl$`, "[{name: vm.max_map_count, value: 262144}]"},
	{`^https?_proxy$|_url$`, "https://other.example"}, {`no_proxy$|supplementary_addresses|old_dns_domains|extra_domains`, "other.example"},
	{`^upstream_dns_servers$|^manual_dns_server$`, "192.0.2.53"}, {`^nodelocaldns_ip$`, "169.254.25.11"},
	{`external_zones$`, "[{zones: [other.example], nameservers: [192.0.2.53]}]"}, {`^dns_etchosts$`, "192.0.2.9 other.example"},
	{`additional_configs$`, "whoami"}, {`rewrite_block$`, "rewrite name a.example b.example"}, {`cache_block$`, "cache 77"},
	{`error_config$`, `consolidate 5m ".*"`}, {`kubernetes_extra_opts$`, "[ttl 7]"},
	{`^kubelet_(node_)?custom_flags$`, "[--v=7]"}, {`^kubelet_(node_)?config_extra_args$`, "{maxOpenFiles: 7777}"}, {`^eviction_hard$`, "{memory.available: 321Mi}"},
	{`^kubeadm_patches$`, "[{target: kube-scheduler, patch: {metadata: {labels: {more: value}}}}]"}, {`^kubejet_remove_settings$`, "{kube-apiserver: [event-ttl]}"},
	{`^containerd_extra_runtime_args$`, "{netns_mounts_under_state_dir: true}"}, {`^containerd_extra_args$`, "temp = '/srv/tmp'"},
	{`^containerd_registries_mirrors$`, `[{prefix: other.example, mirrors: [{host: "https://hub.example"}]}]`},
	{`^containerd_(insecure_)?registries$`, "{other.example: https://hub.example}"}, {`^containerd_registry_auth$`, "[{registry: other.example, username: a, password: b}]"},
	{`^etcd_extra_vars$`, "{ETCD_MAX_TXN_OPS: 777}"}, {`^etcd_listen_metrics_urls$`, "http://0.0.0.0:2381"}, {`_port_range$`, "30000-31000"},
	{`^authorization_modes$`, "[RBAC, Node, AlwaysDeny]"}, {`(_file|_path|_hostpath|_dir|_conf)$`, "/srv/other/file.pem | true"},
	{`^audit_policy_custom_rules$`, "[{level: Metadata}]"}, {`server_extra_args$`, "{tls-server-name: other.example}"}, {`^audit_webhook_mode$`, "blocking"},
	{`_ca_(cert|data)$`, "CERTIFICATE"}, {`_rate_limits$`, "{one: {type: Server, qps: 7, burst: 9}}"}, {`limited_resources$`, "[{resource: pods}]"},
	{`^kube_pod_security_default_`, "privileged"}, {`exemptions_`, "[kube-system, other]"}, {`_schedule$|_calendar$`, "weekly"},
	{`^kube_proxy_(nodeport_addresses.*|exclude_cidrs)$|^calico_advertise_service_|^calico_pool_cidr$|_subnet$|_addresses$`, "10.233.64.0/20"},
	{`^kube_proxy_scheduler$`, "lc"}, {`^kube_proxy_mode$`, "iptables"}, {`^calico_(vxlan|ipip)_mode`, "CrossSubnet"}, {`^dns_mode$`, "none"},
	{`^loadbalancer_apiserver_type$`, "haproxy"}, {`^loadbalancer_apiserver$`, "{address: 192.0.2.99, port: 6443}"}, {`^peers$`, "[{router_id: 192.0.2.1, as: 7}]"},
	{`(timeout|period|duration|deadline|interval|frequency|wait|critical_pods)$`, "47s | 4700"},
	{`^kube_log_level$`, "7"}, {`^kubelet_max_pods$`, "78"}, {`^kubelet_cpu_manager_policy$`, "static"},
	{``, "true | false | 77 | other"},
}

// contexts are variables under which others have a bearing. A cluster is brought to each context before those others are tried.
var contexts = [][2]string{
	{`^audit_(log|policy)_`, "kubernetes_audit: true"},
	{`^audit_webhook_`, "{kubernetes_audit_webhook: true, audit_webhook_server_url: https://audit.example}"},
	{`^kube_oidc_[^a]`, "{kube_oidc_auth: true, kube_oidc_url: https://login.example, kube_oidc_client_id: kubernetes}"},
	{`^kube_webhook_token_auth_`, "{kube_webhook_token_auth: true, kube_webhook_token_auth_url: https://login.example}"},
	{`^kube_webhook_authorization_`, "{kube_webhook_authorization: true, kube_webhook_authorization_url: https://rights.example, authorization_modes: [Node, RBAC, Webhook]}"},
	{`^kube_(pod_security|resource_quota|apiserver_admission_[ep])`, `{kube_apiserver_admission_control_config_file: true, kube_pod_security_use_default: true,
		kube_apiserver_enable_admission_plugins: [EventRateLimit, PodSecurity, PodNodeSelector, ResourceQuota], kube_apiserver_admission_event_rate_limits: {one: {type: User, qps: 1, burst: 1}}}`},
	{`no_proxy$`, "http_proxy: http://proxy.example"}, {`^coredns_k8s_external_zone$`, "enable_coredns_k8s_external: true"}, {`^coredns_replicas$`, "enable_dns_autoscaler: false"},
	{`^kubejet_etcd_backup_(dir|keep)$`, "kubejet_etcd_backup_schedule: daily"}, {`_systemd_calendar$`, "auto_renew_certificates: true"},
	{`^kubelet_swap_behavior$`, "kubelet_fail_swap_on: false"}, {`^(kube|system)_reserved_cgroups|^system_.*_reserved$`, "{kube_reserved: true, system_reserved: true}"},
}

// switchNeeds are what a switch cannot be turned on without.
var switchNeeds = map[string]string{
	"kubernetes_audit_webhook": "audit_webhook_server_url: https://audit.example", "kube_oidc_auth": "kube_oidc_url: https://login.example\nkube_oidc_client_id: kubernetes",
	"kube_webhook_token_auth":                      "kube_webhook_token_auth_url: https://login.example",
	"kube_webhook_authorization":                   "kube_webhook_authorization_url: https://rights.example\nauthorization_modes: [Node, RBAC, Webhook]",
	"kube_apiserver_admission_control_config_file": "kube_pod_security_use_default: true\nkube_apiserver_enable_admission_plugins: [PodSecurity]",
}

// reported are the variables that an adopted cluster cannot change, and whose difference its plan names instead. docs/foreign-clusters.md lists them.
var reported = strings.Fields(`typha_enabled containerd_snapshotter dns_mode kube_proxy_mode pod_infra_version pod_infra_image_tag
	calico_node_image_tag calico_cni_image_tag calico_policy_image_tag calico_cni_version calico_policy_version`)

func firstMatch(table [][2]string, name string) string {
	row, _ := lists.Find(table, func(row [2]string) bool { return regexp.MustCompile(row[0]).MatchString(name) })
	return row[1]
}

// effectOf is "changes", "reports", "refuses" or "nothing".
func (c *cluster) effectOf(name, value string) string {
	value = strings.Replace(value, "CERTIFICATE", base64.StdEncoding.EncodeToString([]byte(c.site.Host("cp1").Text(spec.CACert))), 1)
	c.write("group_vars/k8s_cluster.yml", name+": "+value+"\n"+switchNeeds[name]+"\n")
	defer c.write("group_vars/k8s_cluster.yml", "")
	command := c.command()
	// Turning encryption on needs every control plane. For all else, fewer hosts are quicker.
	if name != "kube_encrypt_secret_data" {
		command.Limit = "cp1,w1"
	}
	proposal, err := Apply{}.Propose(c.t.Context(), command)
	switch {
	case err != nil || proposal.Err() != nil:
		return "refuses"
	case len(proposal.Steps()) > 0:
		return "changes"
	case slices.ContainsFunc(proposal.Warnings, func(p *fail.Problem) bool { return strings.HasPrefix(p.Cause, name+" is ") }):
		return "reports"
	}
	return "nothing"
}

func TestEveryVariableReachesAnAdoptedCluster(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		adopted := newCluster(t, "kubespray", "etcd_deployment_type: host")
		adopted.site.BuildAs(facts.Kubespray)
		adopted.site.Host("w1").Sysctls["vm/max_map_count"] = "65530"
		adopted.site.API.Put("- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: 'kubeadm:bootstrap-signer-clusterinfo', namespace: kube-public}}")
		own := newCluster(t, "own", "kube_version: 1.33.4\netcd_deployment_type: host")
		own.list("cp1", "w1")
		own.serveCalico()
		own.carryOut("apply", Apply{})

		byContext := map[string][]string{}
		for _, name := range spec.Variables().Names {
			rule, _ := spec.Variables().Find(name)
			if rule.Class == spec.Honoured && !slices.Contains(untried, rule.Topic) && firstMatch(sampleValues, name) != "" {
				byContext[firstMatch(contexts, name)] = append(byContext[firstMatch(contexts, name)], name)
			}
		}
		changed := 0
		for _, context := range slices.Sorted(maps.Keys(byContext)) {
			for _, c := range []*cluster{adopted, own} {
				c.set(context)
				c.carryOut("apply", Apply{})
				c.expectIdle()
			}
			for _, name := range byContext[context] {
				values := strings.Split(firstMatch(sampleValues, name), " | ")
				if slices.ContainsFunc(values, func(value string) bool { return adopted.effectOf(name, value) == "changes" }) {
					changed++
					continue
				}
				value, changesOurs := lists.Find(values, func(value string) bool { return own.effectOf(name, value) == "changes" })
				if changesOurs && (adopted.effectOf(name, value) != "reports" || !slices.Contains(reported, name)) {
					t.Errorf("%s: %s changes our own cluster, and the adopted one's plan %s", name, value, adopted.effectOf(name, value))
				}
			}
		}
		// A sample that stops working would otherwise go unnoticed.
		if t.Log(changed, "variables changed the adopted cluster's plan"); changed < 250 {
			t.Errorf("only %d variables changed the adopted cluster's plan", changed)
		}
	})
}
