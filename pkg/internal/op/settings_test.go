package op

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	withBalancer = "loadbalancer_apiserver: {address: 192.0.2.5, port: 443}\napiserver_loadbalancer_domain_name: api.example\n"
	withVIP      = `
loadbalancer_apiserver: {address: 192.0.2.5}
kube_vip_enabled: true
kube_vip_arp_enabled: "yes"
kube_vip_controlplane_enabled: true
kube_vip_address: 192.0.2.5
kube_vip_interface: eth0
`
	encrypted = "kube_encrypt_secret_data: true\n"
	hardening = "\n" + encrypted + "kubernetes_audit: true\nkubelet_rotate_server_certificates: true\n"
	dualStack = "enable_dual_stack_networks: true\n"
)

func TestPassedSettings(t *testing.T) {
	w := running(t, 1, 1, `
tls_min_version: VersionTLS12
tls_cipher_suites: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256]
kube_api_aggregator_routing: "yes"
kube_controller_terminated_pod_gc_threshold: 50
etcd_quota_backend_bytes: 8589934592
etcd_extra_vars: {ETCD_AUTO_COMPACTION_MODE: periodic}
etcd_listen_metrics_urls: http://192.0.2.11:2382
kube_cert_validity_period: 17520h
kube_log_level: 2
kube_reserved: true
kubelet_enforce_node_allocatable: pods, kube-reserved
kubelet_event_record_qps: "1"
kubelet_seccomp_default: "on"
kubelet_shutdown_grace_period: 60s
kubelet_protect_kernel_defaults: true
kubelet_max_parallel_image_pulls: 3
kubelet_node_config_extra_args: {podsPerCore: 10}
kube_proxy_sync_period: 15s
kube_proxy_exclude_cidrs: [192.0.2.5/32]
kube_proxy_client_qps: 7.5
containerd_oom_score: "-500"
containerd_metrics_address: 127.0.0.1:1338
containerd_enable_unprivileged_ports: true
containerd_image_pull_progress_timeout: 10m
containerd_limit_open_file_num: 500000
containerd_extra_args: |
  [plugins."io.containerd.cri.v1.images"]
    max_concurrent_downloads = 5
containerd_insecure_registries: {"192.0.2.9:5000": "http://192.0.2.9:5000"}
`)
	worker, scope := w.hosts["w1"], w.apply().Scope
	golden(t, "passed-kubeadm.yaml", string(configfile.SharedInit(scope.Cluster, scope.Targets[0].Node)))
	golden(t, "passed-kubelet.yaml", worker.Text(kubeletYAML))
	golden(t, "passed-containerd.toml", worker.Text(configTOML))
	contains(t, worker.Text("/etc/systemd/system/containerd.service"), "\nSlice=kube.slice\n", "\nLimitNOFILE=500000\n")
	contains(t, worker.Text("/etc/systemd/system/kubelet.service"), "\nSlice=kube.slice\n")
	contains(t, worker.Text(kubeletDropIn), `"--v=2"`)
	contains(t, worker.Text(spec.SysctlFile), "kernel.panic = 10\n")
	contains(t, worker.Text("/etc/containerd/certs.d/192.0.2.9:5000/hosts.toml"), "'http://192.0.2.9:5000'", "skip_verify = true")
}

func TestAFlagThatDiffersByHostIsEachHostsPatch(t *testing.T) {
	w := running(t, 3, 0, `kube_kubeadm_scheduler_extra_args: {bind-address: "{{ ansible_host }}", v: 3}`)
	same(t, "shared flags", w.apply().Scope.Cluster.ControlPlane.Components[spec.Scheduler].Args, map[string]string{"profiling": "false", "v": "3"})
	for _, name := range w.names() {
		contains(t, w.hosts[name].Text(spec.PatchDir+"/kube-scheduler-kubejet000+json.yaml"), "--bind-address="+addressOf(name).String()+"\n")
		same(t, "probes at the address", strings.Count(w.hosts[name].Text(spec.PatchDir+"/kube-scheduler-kubejet001+strategic.yaml"), addressOf(name).String()), 3)
	}
}

func TestFilesOfTheAPIServer(t *testing.T) {
	w := blank(t, 1, 0, `
kubernetes_audit: true
kubernetes_audit_webhook: true
audit_webhook_server_url: https://audit.example/sink
audit_webhook_server_extra_args: {insecure-skip-tls-verify: "true"}
audit_policy_custom_rules: |
  - level: None
    users: [noisy]
  - level: Metadata
kube_oidc_auth: true
kube_oidc_url: https://login.example
kube_oidc_client_id: kubernetes
kube_oidc_groups_prefix: "oidc:"
kube_oidc_ca_file: /etc/kubernetes/ssl/login.pem
kube_apiserver_enable_admission_plugins: [EventRateLimit, PodSecurity]
kube_apiserver_admission_control_config_file: true
kube_apiserver_admission_event_rate_limits: {one: {type: Namespace, qps: 50, burst: "100", cache_size: 2000}}
kube_pod_security_use_default: true
kube_pod_security_default_enforce: restricted
`)
	pod := w.apply().Scope.Targets[0].Pods[spec.APIServer]
	text := string(render.YAML(map[string]any{"args": pod.Args, "volumes": pod.Volumes}))
	for _, file := range pod.Files {
		text += "--- " + file.Path + "\n" + string(file.Content)
		contains(t, shown(w.plan(), "cp1 init"), file.Path)
	}
	golden(t, "api-server-features.txt", text)
}

func TestAChangedPolicyRestartsOneAPIServerAtATime(t *testing.T) {
	w := running(t, 3, 1, "kubernetes_audit: true")
	w.configure("kubernetes_audit: true\naudit_policy_custom_rules: [{level: Metadata}]")
	plan := w.plan()
	same(t, "restarts", labels(plan, restarting), []string{"cp1 kube-apiserver", "cp2 kube-apiserver", "cp3 kube-apiserver"})
	same(t, "restarts after a failure", labels(rehearse(t, plan, "cp1 kube-apiserver"), restarting), []string{"cp1 kube-apiserver"})
}

func TestNodeAddIgnoresWhatIsBrokenElsewhere(t *testing.T) {
	w := running(t, 1, 1, "")
	w.add("w2")
	for _, name := range []string{"kube_kubeadm_apiserver_extra_args", "kube_proxy_sync_period", "coredns_external_zones", "kube_vip_enabled", "etcd_log_level"} {
		w.configure(name + `: "{{ nowhere }}"`)
		same(t, "joins despite "+name, labels(w.accepted(w.join("w2")), named("join")), []string{"w2 join"})
		if w.apply().Err() == nil {
			t.Errorf("apply accepts a broken %s", name)
		}
	}
}

func TestEncryptionIsTurnedOnInTwoPasses(t *testing.T) {
	w := running(t, 3, 1, "")
	w.configure(encrypted)
	plan := w.plan()
	same(t, "the hash, although the key is random", w.plan().Hash(), plan.Hash())
	for _, failing := range []string{"cp2 encryption-key", "cp3 kube-apiserver"} {
		started := labels(rehearse(t, plan, failing), anyStep)
		same(t, "writing starts despite "+failing, slices.Contains(started, "encryption"), false)
	}
	same(t, "cp2's server starts without its key", slices.Contains(labels(rehearse(t, plan, "cp2 encryption-key"), anyStep), "cp2 kube-apiserver"), false)
}

func TestEncryptionKeyIsNeverPutAtRisk(t *testing.T) {
	key := func(secret string) facts.File {
		return facts.File{Content: configfile.NewEncryption(&spec.Encryption{Algorithm: "secretbox", Resources: []string{"secrets"}}, secret).Writing().YAML()}
	}
	base := running(t, 3, 0, "")
	base.configure(encrypted)
	base.api.Parts["encryption"] = facts.AppliedPart{Inputs: "- secretbox\n- secrets\n"}
	for _, host := range base.hosts {
		host.Files[spec.EncryptionConfig] = key("b25l")
		for _, path := range []string{spec.ManifestDir, spec.StateDir + "/rendered"} {
			host.Files[path+"/kube-apiserver.yaml"] = staticPod(spec.APIServer, "", "--encryption-provider-config="+spec.EncryptionConfig)
		}
	}
	lose := func(w *world, names ...string) {
		for _, name := range names {
			delete(w.hosts[name].Files, spec.EncryptionConfig)
		}
	}
	for _, test := range []struct {
		refusal string
		mishap  func(*world)
	}{
		{"setting-fixed", func(w *world) { w.configure("") }},
		{"setting-fixed", func(w *world) { w.configure(encrypted + "kube_encryption_algorithm: aescbc") }},
		{"setting-fixed", func(w *world) { w.configure(encrypted + "kube_encryption_resources: [configmaps]") }},
		{"variable-invalid", func(w *world) { w.write("host_vars/cp2.yml", "kube_encrypt_secret_data: false") }},
		{"variable-invalid", func(w *world) {
			w.configure(encrypted + "kube_kubeadm_apiserver_extra_args: {encryption-provider-config: /own.yaml}")
		}},
		{"encryption-key-missing", func(w *world) { lose(w, "cp1", "cp2", "cp3") }},
		{"encryption-key-missing", func(w *world) { lose(w, "cp1", "cp2", "cp3"); w.api = nil }},
		{"cp3 encryption-keys-differ", func(w *world) { w.hosts["cp3"].Files[spec.EncryptionConfig] = key("dHdv") }},
		{"cp1 encryption-keys-differ", func(w *world) { w.hosts["cp1"].Files[spec.EncryptionConfig] = facts.File{Content: []byte("kind: [")} }},
		{"encryption-needs-all", func(w *world) { delete(w.api.Parts, "encryption"); delete(w.hosts, "cp3") }},
		{"", func(w *world) { lose(w, "cp1"); delete(w.hosts, "cp3") }},
	} {
		w := base.fork(t)
		test.mishap(w)
		proposal := w.apply()
		same(t, "refusals", strings.Join(ids(proposal.Refusals), ","), test.refusal)
		if test.refusal == "" {
			same(t, "copies", labels(proposal.Steps(), named("encryption-key")), []string{"cp1 encryption-key"})
		}
	}
}

func TestTheSitesOwnKeysAreNotDropped(t *testing.T) {
	w := running(t, 1, 0, "")
	w.hosts["cp1"].Files[spec.ManifestDir+"/kube-apiserver.yaml"] = staticPod(spec.APIServer, "", "--encryption-provider-config=/etc/own.yaml")
	for _, variables := range []string{"", encrypted} {
		w.configure(variables)
		same(t, "refusals", ids(w.apply().Refusals), []string{"cp1 encryption-dropped"})
	}
}

func TestNodesGoThroughTheBalancer(t *testing.T) {
	w := blank(t, 1, 1, withBalancer)
	plan, cluster := w.plan(), w.apply().Scope.Cluster
	same(t, "proxies", labels(plan, named("api-proxy")), nil)
	contains(t, shown(plan, "w1 hosts-entry"), "+192.0.2.5 api.example\n")
	shared := configfile.Shared(cluster)
	same(t, "endpoint", shared.ControlPlaneEndpoint, "api.example:443")
	same(t, "names", shared.APIServer.CertSANs, []string{"localhost", "127.0.0.1", "api.example", "192.0.2.5"})
	same(t, "joins without the balancer", labels(rehearse(t, plan, "w1 balancer-check"), named("join")), nil)

	w = running(t, 1, 1, withBalancer)
	contains(t, w.hosts["w1"].Text(spec.KubeletConf), "server: https://api.example:443\n")
	contains(t, w.hosts["cp1"].Text(spec.KubeletConf), "server: https://192.0.2.11:6443\n")
	w.configure("")
	same(t, "refusals", ids(w.apply().Refusals), []string{"setting-fixed"})
}

func TestABalancerBesideTheProxyOnlyNamesTheCertificate(t *testing.T) {
	w := running(t, 1, 1, "")
	w.configure(withBalancer + "loadbalancer_apiserver_localhost: true")
	same(t, "changes", labels(w.plan(), changing), []string{"cp1 certificates", "kubeadm-config"})
}

func TestHAProxyReplacesNginx(t *testing.T) {
	w := running(t, 3, 1, "")
	w.configure("loadbalancer_apiserver_type: haproxy\nloadbalancer_apiserver_healthcheck_port: 8081")
	contains(t, shown(w.plan(), "w1 api-proxy"), "delete /etc/kubernetes/manifests/nginx-proxy.yml", "delete /etc/nginx/nginx.conf")
	w.absorb(w.plan())
	golden(t, "haproxy.cfg", w.hosts["w1"].Text("/etc/haproxy/haproxy.cfg"))
}

func TestKubeVIP(t *testing.T) {
	same(t, "joins without kube-vip", labels(rehearse(t, blank(t, 1, 1, withVIP).plan(), "cp1 kube-vip"), named("join")), nil)
	w := running(t, 1, 0, withVIP)
	golden(t, "kube-vip.yaml", w.hosts["cp1"].Text(spec.ManifestDir+"/kube-vip.yml"))
	w.edit("cp1", spec.ManifestDir+"/kube-vip.yml", "name: cp_enable", "name: bgp_peerpass")
	same(t, "the change to a manifest that had a password", shown(w.plan(), "cp1 kube-vip"), "update /etc/kubernetes/manifests/kube-vip.yml\n")
	w.write("host_vars/cp1.yml", "kube_vip_enabled: false")
	same(t, "refusals", ids(w.apply().Refusals), []string{"cp1 vip-in-use"})
}

func TestCorefiles(t *testing.T) {
	w := running(t, 1, 1, `
upstream_dns_servers: [192.0.2.53, "192.0.2.54:5353"]
dns_upstream_forward_extra_opts: {policy: sequential}
dns_etchosts: "192.0.2.9\tmirror.example  # the mirror\n\n"
old_dns_domains: [old.local]
coredns_external_zones: [{zones: [site.example, "other.example:53"], nameservers: [192.0.2.60], cache: 0, rewrite: [name stop a.example b.example]}]
coredns_additional_configs: |
  log . {
    class error
  }
nodelocaldns_external_zones: [{zones: [site.example], nameservers: [192.0.2.60]}]
nodelocaldns_bind_metrics_host_ip: true
`)
	for _, part := range []string{"coredns", "nodelocaldns", "dns-autoscaler"} {
		golden(t, part+".yaml", w.api.Parts[part].Inputs)
	}
}

func TestTheCacheComesBeforeTheKubeletsUseItAndOutstaysThem(t *testing.T) {
	const off = "enable_nodelocaldns: false\nenable_dns_autoscaler: false"
	w := running(t, 1, 1, off)
	w.configure("")
	same(t, "kubelets without the cache", labels(rehearse(t, w.plan(), "nodelocaldns"), named("kubelet")), nil)

	w = running(t, 1, 1, "")
	w.configure(off)
	set := facts.AppliedObject{Name: "DaemonSet kube-system/nodelocaldns", Applied: "x", Live: "x"}
	w.api.Parts["nodelocaldns"] = facts.AppliedPart{Inputs: "x", Objects: []facts.AppliedObject{set}}
	proposal := w.apply()
	same(t, "warnings", ids(proposal.Warnings), []string{"dns-retired"})
	same(t, "the cache", shown(proposal.Steps(), "nodelocaldns"), "")
	same(t, "the autoscaler", shown(proposal.Steps(), "dns-autoscaler"), "delete dns-autoscaler\n")
	w.api.Parts["nodelocaldns"].Objects[0].Live = ""
	same(t, "the cache once its pods are gone", shown(w.plan(), "nodelocaldns"), "delete nodelocaldns\n")
}

func TestDualStack(t *testing.T) {
	w := blank(t, 1, 1, dualStack)
	same(t, "refusals of hosts without IPv6", ids(w.apply().Refusals), []string{"cp1 ipv6", "w1 ipv6"})
	for name, host := range w.hosts {
		host.DefaultAddress6 = netip.MustParseAddr(fmt.Sprint("2001:db8::", ordinal(name)))
		host.Addresses = append(host.Addresses, facts.Address{Link: "eth0", Prefix: netip.PrefixFrom(host.DefaultAddress6, 64)})
		host.Routes = append(host.Routes, facts.Route{To: netip.MustParsePrefix("::/0")})
	}
	w.plan()
	scope := w.apply().Scope
	contains(t, string(configfile.SharedInit(scope.Cluster, scope.Targets[0].Node)), "value: 192.0.2.11,2001:db8::11\n", "node-cidr-mask-size-ipv6",
		"podSubnet: 10.233.64.0/18,fd85:ee78:d8a6:8607::1:0/112", "clusterCIDR: 10.233.64.0/18,fd85", "serviceSubnet: 10.233.0.0/18,fd85:ee78:d8a6:8607::1000/116")

	w = running(t, 1, 0, "")
	w.configure(dualStack)
	contains(t, fmt.Sprint(w.apply().Refusals), "ipv6_stack is true, and the cluster was built with false")
}

func TestHostProtectionChangesOnlyOnRequest(t *testing.T) {
	w := blank(t, 1, 1, "")
	host := w.hosts["w1"]
	host.SELinux, host.SELinuxAtBoot, host.Units["chronyd.service"] = "enforcing", "enforcing", facts.Unit{Installed: true}
	protection := func(each step.Step) bool {
		return slices.Contains([]string{"selinux", "firewalld", "time", "trial-container"}, each.Name)
	}
	same(t, "unasked", labels(w.plan(), protection), []string{"w1 trial-container"})
	same(t, "joins although no container starts", labels(rehearse(t, w.plan(), "w1 trial-container"), named("join")), nil)

	host.Units["firewalld.service"] = facts.Unit{Active: true}
	w.write("host_vars/w1.yml", "preinstall_selinux_state: permissive\nkubejet_manage_firewalld: true\nntp_enabled: true")
	same(t, "asked", labels(w.plan(), protection), []string{"w1 firewalld", "w1 selinux", "w1 time", "w1 trial-container"})
}

func TestStaticPodsAreUnconfinedWhereContainersAreConfined(t *testing.T) {
	w := running(t, 1, 1, "containerd_enable_selinux: true")
	contains(t, w.hosts["cp1"].Text(spec.PatchDir+"/etcd-kubejet000+strategic.yaml"), "spc_t")
	contains(t, w.hosts["w1"].Text(spec.ManifestDir+"/nginx-proxy.yml"), "type: spc_t")
}
