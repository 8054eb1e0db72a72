package op

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/pelletier/go-toml/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeproxyv1 "k8s.io/kube-proxy/config/v1alpha1"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta3"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/component/cni/flannel"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		must(0, os.MkdirAll(filepath.Dir(path), 0o755))
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	same(t, path+", which -update rewrites", got, string(must(os.ReadFile(path))))
}

const kubeletDropIn = "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf"

const siteVariables = `
kube_image_repo: mirror.example:5000/k8s
kube_kubeadm_apiserver_extra_args: {audit-log-maxage: 30}
apiserver_extra_volumes: [{name: audit, hostPath: /var/log/audit, mountPath: /audit, readOnly: false}]
kube_apiserver_enable_admission_plugins: [PodNodeSelector]
node_taints: ["dedicated=database:NoSchedule"]
kubelet_config_extra_args: {serializeImagePulls: false}
kubelet_custom_flags: [--v=2]
containerd_extra_runtime_args: {max_container_log_line_size: 32768}
loadbalancer_apiserver_healthcheck_port: 8081
containerd_registries_mirrors:
  - prefix: docker.io
    server: https://registry-1.docker.io
    mirrors:
      - {host: "https://z.example/v2/hub", override_path: true, ca: /etc/pki/site.crt, client: [[/etc/pki/node.crt, /etc/pki/node.key]]}
      - {host: "http://a.example:5000", skip_verify: true, capabilities: [pull]}
`

func decodeStrictly(t *testing.T, stream []byte) (documents []any) {
	t.Helper()
	for document := range strings.SplitSeq(string(stream), "\n---\n") {
		var meta metav1.TypeMeta
		_ = yaml.Unmarshal([]byte(document), &meta) // what is wrong shows below
		typed := map[string]any{
			"kubeadm.k8s.io/v1beta3 InitConfiguration":                &v1beta3.InitConfiguration{},
			"kubeadm.k8s.io/v1beta3 ClusterConfiguration":             &v1beta3.ClusterConfiguration{},
			"kubeadm.k8s.io/v1beta3 JoinConfiguration":                &v1beta3.JoinConfiguration{},
			"kubeadm.k8s.io/v1beta4 InitConfiguration":                &v1beta4.InitConfiguration{},
			"kubeadm.k8s.io/v1beta4 ClusterConfiguration":             &v1beta4.ClusterConfiguration{},
			"kubeadm.k8s.io/v1beta4 JoinConfiguration":                &v1beta4.JoinConfiguration{},
			"kubelet.config.k8s.io/v1beta1 KubeletConfiguration":      &kubeletv1.KubeletConfiguration{},
			"kubeproxy.config.k8s.io/v1alpha1 KubeProxyConfiguration": &kubeproxyv1.KubeProxyConfiguration{},
		}[meta.APIVersion+" "+meta.Kind]
		if err := yaml.UnmarshalStrict([]byte(document), typed); err != nil || typed == nil {
			t.Fatalf("not a known config (%v):\n%s", err, document)
		}
		documents = append(documents, typed)
	}
	return documents
}

func TestKubeadmConfig(t *testing.T) {
	for version, api := range map[string]string{"1.30.14": "v1beta3", "1.31.14": "v1beta4"} {
		scope := blank(t, 3, 1, siteVariables+"kube_version: "+version).apply().Scope
		controlPlane, worker := scope.Targets[1].Node, scope.Targets[3].Node
		for name, config := range map[string][]byte{
			"local":  configfile.LocalInit(scope.Cluster, controlPlane, configfile.EtcdStart{Members: scope.InitialMembers(), New: true}),
			"shared": configfile.SharedInit(scope.Cluster, controlPlane),
			"join":   configfile.Join(scope.Cluster, worker, "/run/discovery.conf"),
		} {
			golden(t, "kubeadm-"+api+"-"+name+".yaml", string(config))
			contains(t, fmt.Sprintf("%T", decodeStrictly(t, config)[0]), api)
		}
		if shared := string(render.YAML(configfile.Shared(scope.Cluster))); strings.Contains(shared, "192.0.2.") {
			t.Errorf("the uploaded config names a host:\n%s", shared)
		}
	}
}

func TestKubeProxyConfig(t *testing.T) {
	for _, mode := range []string{spec.IPTables, spec.IPVS, spec.NFTables} {
		cluster := blank(t, 1, 0, "kube_proxy_strict_arp: true\nkube_proxy_masquerade_all: true\nkube_proxy_mode: "+mode).apply().Scope.Cluster
		golden(t, "kube-proxy-"+mode+".yaml", string(render.YAML(configfile.KubeProxy(cluster))))
	}
}

func TestFilesOnAWorker(t *testing.T) {
	worker := running(t, 3, 1, siteVariables).hosts["w1"]
	for name, path := range map[string]string{
		"containerd-2.toml": configTOML, "hosts.toml": "/etc/containerd/certs.d/docker.io/hosts.toml",
		"kubelet.yaml": kubeletYAML, "kubelet.conf": spec.KubeletConf, "kubelet-drop-in.conf": kubeletDropIn,
		"nginx.conf": "/etc/nginx/nginx.conf", "nginx-proxy.yaml": spec.ManifestDir + "/nginx-proxy.yml",
		"bridge.conflist": spec.CNIConfDir + "/10-kubejet-bridge.conflist", "bridge-routes": "/etc/kubejet/bridge-routes",
	} {
		golden(t, name, worker.Text(path))
	}
	golden(t, "containerd-1.7.toml", running(t, 1, 0, siteVariables+"kube_version: 1.29.15").hosts["cp1"].Text(configTOML))
}

// awkwardValues are made of what means something in TOML, YAML, a unit file or a shell. Braces would be Jinja.
var awkwardValues = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
	`"`, `'`, `'''`, `\`, `\n`, " ", ": ", " #", "$HOME", "%n", ";", "[a]", "=", "---", "&a", "*", "`", "é", "null", "1e3", "\n", "\r",
}), 1, 5), func(parts []string) string { return "x" + strings.Join(parts, "") + "x" })

// unitWords splits a command line as systemd does, and fails where systemd would expand something.
func unitWords(t *testing.T, line string) (words []string) {
	t.Helper()
	for line != "" {
		rest, opened := strings.CutPrefix(line, ` "`)
		var word strings.Builder
		for ; opened && rest != "" && rest[0] != '"'; rest = rest[1:] {
			if strings.ContainsRune(`\$%`, rune(rest[0])) {
				opened = rest[1] == rest[0] || rest[:2] == `\"`
				rest = rest[1:]
			}
			word.WriteByte(rest[0])
		}
		if !opened || rest == "" {
			t.Fatalf("not plain quoted words: %s", line)
		}
		words, line = append(words, word.String()), rest[1:]
	}
	return words
}

func TestInventoryValuesStayData(t *testing.T) {
	base := running(t, 1, 0, "")
	for seed := range 40 {
		value, w := awkwardValues.Example(seed), base.fork(t)
		w.configure(string(must(json.Marshal(map[string]any{
			"kube_kubeadm_apiserver_extra_args": map[string]string{"audit-log-path": value},
			"kubelet_config_extra_args":         map[string]string{"providerID": value},
			"kubelet_custom_flags":              []string{"'" + strings.ReplaceAll(value, "'", `'\''`) + "'"},
			"containerd_extra_runtime_args":     map[string]string{value: value},
			"containerd_registry_auth":          []any{map[string]string{"registry": "r.example", "username": "user", "password": value}},
			"kube_oidc_auth":                    true, "kube_oidc_url": "https://login.example", "kube_oidc_client_id": value,
			"kube_vip_enabled": true, "kube_vip_arp_enabled": true, "kube_vip_interface": value,
			"containerd_registries_mirrors": []any{map[string]any{"prefix": "docker.io", "server": value, "mirrors": []any{map[string]string{"host": value, "ca": value}}}},
		}))))
		host := w.hosts["cp1"]
		for _, path := range []string{configTOML, kubeletYAML, kubeletDropIn} {
			delete(host.Files, path)
		}
		proposal := w.apply()
		if strings.ContainsFunc(value, unicode.IsControl) {
			same(t, fmt.Sprintf("refusals of %q", value), ids(proposal.Refusals), []string{"variable-invalid"})
			continue
		}
		w.absorb(w.accepted(proposal))
		var vip corev1.Pod
		if err := yaml.Unmarshal(host.Files[spec.ManifestDir+"/kube-vip.yml"].Content, &vip); err != nil {
			t.Fatalf("%q: %v", value, err)
		}
		contains(t, fmt.Sprint(vip.Spec.Containers[0].Env), "{vip_interface "+strings.ReplaceAll(value, "$", "$$")+" nil}")
		contains(t, shown(proposal.Steps(), "cp1 containerd"), "password = ********\n")

		// The plan has masked the password, which is then no TOML.
		w.edit("cp1", configTOML, "********", "0")
		var config struct{ Plugins map[string]map[string]any }
		var mirrors struct {
			Server string
			Host   map[string]struct{ CA []string }
		}
		if err := errors.Join(toml.Unmarshal([]byte(host.Text(configTOML)), &config),
			toml.Unmarshal([]byte(host.Text("/etc/containerd/certs.d/docker.io/hosts.toml")), &mirrors)); err != nil {
			t.Fatalf("%q: %v", value, err)
		}
		_, flags, _ := strings.Cut(host.Text(kubeletDropIn), "$KUBELET_KUBEADM_ARGS")
		kubeadm := decodeStrictly(t, configfile.SharedInit(proposal.Scope.Cluster, proposal.Scope.Targets[0].Node))
		contains(t, fmt.Sprint(kubeadm[1].(*v1beta4.ClusterConfiguration).APIServer.ExtraArgs), "{oidc-client-id "+value+"}")
		same(t, "the registry's password", proposal.Scope.Targets[0].Runtime.Logins["r.example"].Password, value)
		for file, got := range map[string]any{
			"config.toml":           config.Plugins["io.containerd.cri.v1.runtime"][value],
			"hosts.toml's server":   mirrors.Server,
			"hosts.toml's mirror":   strings.Join(mirrors.Host[value].CA, "|"),
			"the kubelet's config":  decodeStrictly(t, host.Files[kubeletYAML].Content)[0].(*kubeletv1.KubeletConfiguration).ProviderID,
			"the kubelet's drop-in": strings.Join(unitWords(t, strings.TrimSuffix(flags, "\n")), "|"),
			"kubeadm's config":      kubeadm[1].(*v1beta4.ClusterConfiguration).APIServer.ExtraArgs[0].Value,
		} {
			same(t, file, got, any(value))
		}
	}
}

// These reach nginx's and HAProxy's config, Corefiles, firewalld's XML, unit files, /etc/hosts and paths, which have no quoting to rely on.
func TestValuesThatCannotBeQuotedAreRefused(t *testing.T) {
	const context = "loadbalancer_apiserver_type: haproxy\nkube_reserved: true\nkubernetes_audit: true\n" + withBalancer + "loadbalancer_apiserver_localhost: true\n"
	base := blank(t, 1, 1, context)
	base.plan()
	for seed := range 12 {
		value := awkwardValues.Filter(func(value string) bool { return strings.ContainsAny(value, "\"'\\#$%;[=&*`\n\r") }).Example(seed)
		for name, written := range map[string]any{
			"bin_dir": "/" + value, "nginx_config_dir": "/" + value, "haproxy_config_dir": "/" + value, "audit_policy_file": "/" + value,
			"loadbalancer_apiserver_healthcheck_port": value, "loadbalancer_apiserver_keepalive_timeout": value, "kube_apiserver_port": value,
			"apiserver_loadbalancer_domain_name": value, "access_ip": value, "kube_pods_subnet": value, "kube_apiserver_node_port_range": value,
			"dns_domain": value, "old_dns_domains": []string{value}, "upstream_dns_servers": []string{value}, "nodelocaldns_ip": value,
			"kube_reserved_cgroups_for_service_slice": value, "containerd_limit_core": value, "node_labels": map[string]string{"a": value},
			"node_taints": []string{"a=" + value + ":NoSchedule"}, "supplementary_addresses_in_ssl_keys": []string{value},
		} {
			base.write("host_vars/cp1.json", string(must(json.Marshal(map[string]any{name: written}))))
			inventory := must(resolve.Read(t.Context(), resolve.Options{Sources: []string{filepath.Join(base.dir, "hosts.ini")}}))
			if _, _, err := inventory.Check(); !fail.Is(err, "variable-invalid") {
				t.Errorf("%s takes %q: %v", name, value, err)
			}
		}
	}
}

func TestFlannelPatch(t *testing.T) {
	const checkout = "../../../"
	cluster := blank(t, 1, 0, withFlannel+"docker_image_repo: mirror.example\nkube_proxy_mode: nftables\nflannel_vxlan_port: 4789").apply().Scope.Cluster
	for _, path := range []string{"test/lab/files/kube-flannel.yml", "../shared/upstream/kube-flannel-v0.28.4.yml"} {
		t.Run(filepath.Base(path), func(t *testing.T) {
			manifest, err := os.ReadFile(checkout + path)
			if errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(path, "..") {
				t.Skip("flannel's own manifest is not beside the checkout")
			}
			objects := must(flannel.Plugin(cluster).Build(manifest))
			same(t, "objects", len(objects), 6)
			var pod corev1.PodSpec
			var data map[string]string
			if err := errors.Join(
				kube.Edit(objects, "DaemonSet", "kube-flannel-ds", func(set *appsv1.DaemonSet) error { pod = set.Spec.Template.Spec; return nil }),
				kube.Edit(objects, "ConfigMap", "kube-flannel-cfg", func(config *corev1.ConfigMap) error { data = config.Data; return nil }),
			); err != nil {
				t.Fatal(err)
			}
			same(t, "net-conf.json", strings.Join(strings.Fields(data["net-conf.json"]), ""),
				`{"Network":"10.233.64.0/18","EnableNFTables":true,"Backend":{"Type":"vxlan","VNI":1,"Port":4789}}`)
			contains(t, data["cni-conf.json"], "portmap")
			daemon := pod.Containers[0]
			same(t, "images", []string{pod.InitContainers[0].Image, pod.InitContainers[1].Image, daemon.Image}, []string{
				"mirror.example/flannel/flannel-cni-plugin:" + cluster.Network.Image("flannel_init").Tag, "mirror.example/flannel/flannel:v0.28.4", "mirror.example/flannel/flannel:v0.28.4",
			})
			contains(t, strings.Join(daemon.Args, " "), "--ip-masq", "--kube-subnet-mgr", "--iface=$(NODE_IP)")
			contains(t, string(must(json.Marshal(daemon.Env))), `"POD_NAME"`, `"status.hostIP"`,
				`{"name":"KUBERNETES_SERVICE_HOST","value":"127.0.0.1"}`, `{"name":"KUBERNETES_SERVICE_PORT","value":"6443"}`)
			same(t, "tolerations", pod.Tolerations, []corev1.Toleration{{Operator: corev1.TolerationOpExists}})
		})
	}
	for _, manifest := range []string{"", "<html>", "apiVersion: v1\nkind: Namespace\nmetadata: {name: other}"} {
		if _, err := flannel.Plugin(cluster).Build([]byte(manifest)); err == nil {
			t.Errorf("%q passes as flannel's manifest", manifest)
		}
	}
}
