package resolve

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func expectEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestDefaultFilesOfEveryRelease(t *testing.T) {
	for _, minor := range catalogue.Minors() {
		for machine, arch := range map[string]string{"x86_64": "amd64", "aarch64": "arm64"} {
			t.Run(minor+"/"+arch, func(t *testing.T) {
				release := catalogue.Release(minor)
				if catalogue.CompareVersions(release["kube_version"], catalogue.DefaultVersion()) > 0 {
					_, _, err := load(t, "kube_version: "+release["kube_version"]).Check()
					expectEqual(t, "a release with no checksums names the way to them", strings.Contains(fmt.Sprint(err), "kubejet catalogue update"), true)
					return
				}
				_, node := wanted(t, load(t, "kube_version: "+release["kube_version"]).Resolver(seenSite(machine), false), "cp1")
				const kube = "https://dl.k8s.io/release/v%[1]s/bin/linux/%[2]s/"
				for _, each := range []struct {
					got                spec.Artifact
					name, version, url string
				}{
					{node.Programs.Kubeadm, "kubeadm", "kube_version", kube + "kubeadm"},
					{node.Programs.Kubelet, "kubelet", "kube_version", kube + "kubelet"},
					{node.Programs.Kubectl, "kubectl", "kube_version", kube + "kubectl"},
					{node.Programs.Containerd, "containerd", "containerd_version", "https://github.com/containerd/containerd/releases/download/v%[1]s/containerd-%[1]s-linux-%[2]s.tar.gz"},
					{node.Programs.Runc, "runc", "runc_version", "https://github.com/opencontainers/runc/releases/download/v%s/runc.%s"},
					{node.Programs.Crictl, "crictl", "crictl_version", "https://github.com/kubernetes-sigs/cri-tools/releases/download/v%[1]s/crictl-v%[1]s-linux-%[2]s.tar.gz"},
					{node.Programs.CNI, "cni-plugins", "cni_version", "https://github.com/containernetworking/plugins/releases/download/v%[1]s/cni-plugins-linux-%[2]s-v%[1]s.tgz"},
				} {
					version := release[each.version]
					expectEqual(t, each.name, []string{each.got.Version, each.got.URL, each.got.Checksum},
						[]string{version, fmt.Sprintf(each.url, version, arch), catalogue.Checksum(each.name, version, arch)})
				}
			})
		}
	}
}

func TestOnlyAGlibcThatCannotRunTheUsualContainerdGetsTheStaticOne(t *testing.T) {
	for _, test := range []struct {
		glibc         uint
		version, name string
	}{
		{28, "2.1.9", "containerd-static"}, {28, "2.0.7", "containerd"}, {28, "1.7.28", "containerd"}, {31, "2.2.7", "containerd-static"}, {34, "2.2.7", "containerd"},
	} {
		site := seenSite("x86_64")
		site.Hosts["w1"] = &facts.Host{System: facts.System{Machine: "x86_64", Glibc: spec.Version{Major: 2, Minor: test.glibc}}}
		_, node := wanted(t, load(t, "kube_version: 1.34.11\ncontainerd_version: "+test.version).Resolver(site, false), "w1")
		expectEqual(t, fmt.Sprint(test), []string{node.Programs.Containerd.URL, node.Programs.Containerd.Checksum}, []string{
			fmt.Sprintf("https://github.com/containerd/containerd/releases/download/v%[1]s/%[2]s-%[1]s-linux-amd64.tar.gz", test.version, test.name),
			catalogue.Checksum(test.name, test.version, "amd64"),
		})
	}
}

func TestVersionsWithAndWithoutV(t *testing.T) {
	// Each spelling has the URL templates of the kubespray releases that use it.
	for _, v := range []struct{ inVersion, inURL string }{{"v", ""}, {"", "v"}} {
		cluster, node := wantedNew(t, fmt.Sprintf(`
kube_version: %[1]s1.33.11
etcd_version: %[1]s3.5.33
kubelet_download_url: "http://files.example/%[2]s{{ kube_version }}/kubelet"
runc_download_url: "http://files.example/%[2]s{{ runc_version }}/runc.{{ image_arch }}"
`, v.inVersion, v.inURL), "w1")
		expectEqual(t, "resolved", []string{
			cluster.Version.String(), cluster.Versions["etcd_version"], cluster.Images.Etcd.String(),
			node.Programs.Kubelet.URL, node.Programs.Kubeadm.URL, node.Programs.Runc.URL,
		}, []string{
			"1.33.11", "3.5.33", "quay.io/coreos/etcd:v3.5.33", "http://files.example/v1.33.11/kubelet",
			"https://dl.k8s.io/release/v1.33.11/bin/linux/amd64/kubeadm", "http://files.example/v" + catalogue.Release("1.33")["runc_version"] + "/runc.amd64",
		})
	}
}

func TestARunningClusterKeepsItsVersions(t *testing.T) {
	site := seenSite("x86_64")
	site.Founding, site.Version = false, spec.Version{Major: 1, Minor: 32, Patch: 5}
	site.Record.Versions = map[string]string{"kube_version": "1.32.5", "containerd_version": "2.1.9", "coredns_version": "1.11.1"}
	for _, each := range []struct {
		variables        string
		atClusterVersion bool
		want             []string
	}{
		{"", false, []string{"1.32.5", "2.1.9", "v1.11.1"}},
		{"containerd_version: 2.2.7", false, []string{"1.32.5", "2.2.7", "v1.11.1"}},
		{"kube_version: v1.33.11", false, []string{"1.33.11", "2.1.9", "v1.11.1"}},
		{"kube_version: v1.33.11", true, []string{"1.32.5", "2.1.9", "v1.11.1"}},
	} {
		cluster, node := wanted(t, load(t, each.variables).Resolver(site, each.atClusterVersion), "w1")
		expectEqual(t, each.variables, []string{node.Programs.Kubelet.Version, node.Runtime.Version.String(), cluster.Images.CoreDNS.Tag}, each.want)
	}
	cluster, _ := wantedNew(t, "", "w1")
	expectEqual(t, "a new cluster", cluster.Version.String(), catalogue.DefaultVersion())
}

func TestChecksumsFromTheInventory(t *testing.T) {
	a, b := strings.Repeat("a", 64), strings.Repeat("b", 64)
	_, node := wantedNew(t, fmt.Sprintf("kube_version: 1.34.99\nkubelet_binary_checksum: %s\nkubeadm_checksums: {amd64: {v1.34.99: 'sha256:%s'}}\nkubectl_binary_checksum: %[1]s", strings.ToUpper(a), b), "w1")
	expectEqual(t, "checksums", []string{node.Programs.Kubelet.Checksum, node.Programs.Kubeadm.Checksum}, []string{"sha256:" + a, "sha256:" + b})
	_, _, err := load(t, "runc_version: 1.99.0").Check()
	expectOne(t, fail.List(err), "variable-invalid", "", "runc_binary_checksum", "1.99.0")
}

func TestMirrors(t *testing.T) {
	inv := load(t, `
kube_version: 1.34.11
registry_host: registry.example:5000
kube_image_repo: "{{ registry_host }}/k8s"
docker_image_repo: "{{ registry_host }}"
dl_k8s_io_url: https://reader:s3cret@files.example/k8s
https_proxy: http://proxy.example:3128
additional_no_proxy: .site.example
containerd_registries_mirrors:
  - prefix: docker.io
    mirrors:
      - {host: "http://10.0.0.5:5000", skip_verify: "yes", header: {Authorization: Basic abcd}}
      - {host: "https://second.example", capabilities: [pull], ca: /etc/ssl/site.pem}
`)
	cluster, node := wanted(t, inv.Resolver(seenSite("x86_64"), false), "w1")
	expectEqual(t, "sources", []string{
		cluster.KubeImage("kube-proxy").String(), cluster.Images.Pause.Repo, cluster.API.Proxy.Image.Repo, cluster.Images.Etcd.Repo,
		node.Programs.Kubelet.Source(), node.HTTPProxy.NoProxy,
	}, []string{
		"registry.example:5000/k8s/kube-proxy:v1.34.11", "registry.example:5000/k8s/pause", "registry.example:5000/library/nginx", "quay.io/coreos/etcd",
		"https://reader:xxxxx@files.example/k8s/release/v1.34.11/bin/linux/amd64/kubelet",
		"localhost,127.0.0.1,192.0.2.21,10.233.64.0/18,10.233.0.0/18,.svc,.cluster.local,10.0.0.5,.site.example",
	})
	expectEqual(t, "registries", node.Runtime.Registries, []spec.Registry{{Prefix: "docker.io", Mirrors: []spec.Mirror{
		{Host: "http://10.0.0.5:5000", Capabilities: []string{"pull", "resolve"}, SkipVerify: true, Header: map[string][]string{"Authorization": {"Basic abcd"}}},
		{Host: "https://second.example", Capabilities: []string{"pull"}, CA: []string{"/etc/ssl/site.pem"}, Header: map[string][]string{}},
	}}})
	expectEqual(t, "secrets", slices.Sorted(slices.Values(inv.Secrets())), []string{"Basic abcd", "s3cret"})
}

func TestLabelsAndTaints(t *testing.T) {
	_, node := wantedNew(t, `
node_labels: {overridden: whole}
-- host_vars/w1.yml --
node_labels: {node-role.kubernetes.io/ingress: "", rack: 7, gpu: true, host: "{{ inventory_hostname }}"}
node_taints: ["dedicated=db:NoSchedule", "spot:PreferNoSchedule"]
`, "w1")
	expectEqual(t, "labels", node.Labels, map[string]string{"node-role.kubernetes.io/ingress": "", "rack": "7", "gpu": "true", "host": "w1"})
	expectEqual(t, "taints", node.Taints, []corev1.Taint{{Key: "dedicated", Value: "db", Effect: "NoSchedule"}, {Key: "spot", Effect: "PreferNoSchedule"}})
}

func TestAddresses(t *testing.T) {
	site := seenSite("x86_64")
	site.Hosts["w1"].DefaultAddress = netip.MustParseAddr("10.0.0.9")
	for variables, want := range map[string][]string{
		"":                                  {"10.0.0.9", "10.0.0.9"},
		"ip: 10.1.0.9":                      {"10.1.0.9", "10.1.0.9"},
		"ip: 10.1.0.9\naccess_ip: 10.2.0.9": {"10.1.0.9", "10.2.0.9"},
	} {
		_, node := wanted(t, load(t, "-- host_vars/w1.yml --\n"+variables).Resolver(site, false), "w1")
		expectEqual(t, variables, []string{node.Address.String(), node.AccessAddress.String()}, want)
	}
}

func TestClusterSettings(t *testing.T) {
	cluster, _ := wantedNew(t, `
kube_feature_gates: [B=false, A=True]
kube_scheduler_feature_gates: [C=true]
kube_apiserver_enable_admission_plugins: [PodNodeSelector]
kube_kubeadm_apiserver_extra_args: {--profiling: false}
kube_proxy_nodeport_addresses_cidr: 10.1.0.0/16
apiserver_extra_volumes: {}
kubeadm_patches: {enabled: "no"}
drain_timeout: 10m
serial: 3
`, "cp1")
	expectEqual(t, "API server", cluster.ControlPlane.Components[spec.APIServer].Args, map[string]string{
		"feature-gates": "A=true,B=false", "enable-admission-plugins": "NodeRestriction,PodNodeSelector", "profiling": "false",
	})
	expectEqual(t, "its volumes", len(cluster.ControlPlane.Components[spec.APIServer].Volumes), 0)
	expectEqual(t, "scheduler", cluster.ControlPlane.Components[spec.Scheduler].Args, map[string]string{"feature-gates": "C=true", "profiling": "false"})
	expectEqual(t, "NodePort addresses", nodePortAddresses(t, cluster), []string{"10.1.0.0/16"})
	expectEqual(t, "drain", cluster.Drain, spec.Drain{GracePeriod: -time.Second, Timeout: 40*time.Minute + 30*time.Second})
	expectEqual(t, "serial", cluster.Serial, spec.Serial{Count: 3})

	plain, _ := wantedNew(t, "", "cp1")
	expectEqual(t, "default NodePort addresses", nodePortAddresses(t, plain), nil)
}

func TestBadValuesAreNamedWithFileAndLine(t *testing.T) {
	for _, line := range []string{
		"kube_version: 1.30", "kube_version: 1.5.0", "kube_pods_subnet: 10.233.0.0/16", "kube_service_addresses: fd00::/108",
		"kube_apiserver_port: 70000", "loadbalancer_apiserver_port: 8443", "kube_proxy_mode: userspace", "kubelet_max_pods: many",
		"kubelet_fail_swap_on: perhaps", "kube_memory_reserved: 1 GB", "bin_dir: /opt/my bin", "upstream_dns_servers: [dns.example]",
		"node_labels: {rack: a b}", "node_taints: [dedicated=db]", "node_taints: ['a:NoSchedule', 'a=b:NoSchedule']",
		"kubelet_config_extra_args: {maxPod: 3}", "kube_feature_gates: [Alone]", "runc_download_url: ftp://files.example/runc",
		"runc_binary_checksum: abc", "nginx_image_repo: http://registry.example/nginx", "serial: 0", "ip: 192.0.2",
		"containerd_registries_mirrors: [{prefix: 'https://docker.io'}]", "kubeadm_patches: {enabled: true}",
		"additional_sysctl: [{name: swappiness, value: 1}]", "ansible_connection: winrm",
		"loadbalancer_apiserver: {address: 'https://lb.example'}", "loadbalancer_apiserver: {address: 192.0.2.5, port: https}",
		"loadbalancer_apiserver_type: envoy", "kube_vip_enabled: true", "kube_oidc_auth: true",
		"authorization_modes: [AlwaysAllow]", "kube_apiserver_enable_admission_plugins: [EventRateLimit]", "kube_proxy_remove: true",
		"kubelet_pod_pids_limit: many", "kube_proxy_sync_period: soon", "containerd_oom_score: high", "containerd_limit_core: 'a b'",
		"containerd_extra_args: '[unclosed'", "containerd_registry_auth: [{registry: r.example}]", "dns_mode: coredns_dual", "dns_mode: manual",
		"dns_etchosts: 'no-address name'", "coredns_external_zones: [{zones: ['a}'], nameservers: [192.0.2.1]}]",
		"nodelocaldns_external_zones: [{zones: [site.example]}]", "coredns_additional_configs: 'log {'", "preinstall_selinux_state: lax",
		"supplementary_addresses_in_ssl_keys: ['192.0.2.5:6443']", "etcd_extra_vars: {ETCD_DATA_DIR: /data/etcd}",
	} {
		t.Run(line, func(t *testing.T) {
			name, _, _ := strings.Cut(line, ":")
			_, _, err := load(t, "# first\n"+line).Check()
			expectOne(t, fail.List(err), "variable-invalid", varsFile+":2", name)
			expectEqual(t, "exit code", fail.ExitCode(err), 2)
		})
	}
}

func TestAHostCannotHaveItsOwnClusterSetting(t *testing.T) {
	_, _, err := load(t, "-- host_vars/w1.yml --\nkube_proxy_mode: iptables").Check()
	expectOne(t, fail.List(err), "variable-invalid", "host_vars/w1.yml:1", "kube_proxy_mode", "cp1")
}

func TestARangeMustNotHoldAHost(t *testing.T) {
	_, _, err := load(t, "kube_pods_subnet: 192.0.0.0/16").Check()
	expectOne(t, fail.List(err), "variable-invalid", varsFile+":1", "kube_pods_subnet", "192.0.2.11")
}

func TestMisspeltGroups(t *testing.T) {
	warnings, _ := load(t, "-- hosts --\n[kube_control_plane]\ncp1\n[ectd]\ncp1").CheckGroups()
	expectOne(t, warnings, "group-misspelt", "hosts:3", "Did you mean etcd?")
	_, err := load(t, "-- hosts --\n[kube_master]\ncp1").CheckGroups()
	expectOne(t, fail.List(err), "group-misspelt", "hosts:1", "Did you mean kube_control_plane?")
}

func nodePortAddresses(t *testing.T, cluster *spec.Cluster) []string {
	t.Helper()
	var config struct{ NodePortAddresses []string }
	if err := json.Unmarshal(configfile.KubeProxy(cluster), &config); err != nil {
		t.Fatal(err)
	}
	return config.NodePortAddresses
}
