package resolve

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// kubespraysNames are nil where the list is not beside the checkout.
func kubespraysNames() (names []string) {
	list, _ := os.ReadFile("../../../../shared/upstream/kubespray-variables.tsv")
	for row := range strings.Lines(string(list)) {
		if name, _, _ := strings.Cut(row, "\t"); name != "variable" {
			names = append(names, name)
		}
	}
	return names
}

func isHonoured(name string) bool {
	rule, _ := spec.Variables().Find(name)
	return rule != nil && rule.Class == spec.Honoured
}

// readingContexts between them reach the variables that are read only under another.
var readingContexts = []string{"", `
http_proxy: http://proxy.example
containerd_static_binary: true
ipv6_stack: true
loadbalancer_apiserver_type: haproxy
kube_vip_enabled: true
kube_vip_bgp_enabled: true
kube_vip_metrics_enabled: true
kube_encrypt_secret_data: true
kubernetes_audit: true
kubernetes_audit_webhook: true
audit_webhook_server_url: https://audit.example
kube_oidc_auth: true
kube_oidc_url: https://login.example
kube_oidc_client_id: kubernetes
kube_webhook_token_auth: true
kube_webhook_token_auth_url: https://login.example
kube_webhook_authorization: true
kube_webhook_authorization_url: https://rights.example
authorization_modes: [Node, RBAC, Webhook]
kube_apiserver_admission_control_config_file: true
kube_pod_security_use_default: true
kubelet_fail_swap_on: false
kube_reserved: true
system_reserved: true
enable_coredns_k8s_external: true
etcd_deployment_type: host
drain_fallback_enabled: true
auto_renew_certificates: true
kubejet_etcd_backup_schedule: daily
helm_enabled: true
argocd_enabled: true
cert_manager_enabled: true
gateway_api_enabled: true
local_path_provisioner_enabled: true
metallb_enabled: true
metrics_server_enabled: true
ntp_enabled: true
ntp_manage_config: true
ntp_filter_interface: true
kubelet_systemd_hardening: true
kubeconfig_localhost: true
metallb_ip_range: [192.0.2.64/28]
kube_proxy_strict_arp: true
`, `
prometheus_operator_crds_enabled: true
ingress_nginx_enabled: true
dashboard_enabled: true
local_volume_provisioner_enabled: true
csi_snapshot_controller_enabled: true
node_feature_discovery_enabled: true
kubelet_csr_approver_enabled: true
kube_network_plugin_multus: true
registry_enabled: true
registry_storage_class: shared
registry_storage_access_mode: ReadWriteMany
registry_ingress_host: registry.example
`, "-- addons/README --\n", "dns_mode: manual\nmanual_dns_server: 192.0.2.53\n",
	"kube_network_plugin: calico\ntypha_enabled: true\ntypha_prometheusmetricsenabled: true\nipv6_stack: true\npeer_with_router: true\ncalico_network_backend: bird\npeers: [{router_id: 192.0.2.1, as: 1}]\n",
	"kube_network_plugin: calico\ncalico_version: 3.33.0\nkubejet_cni_manifest_checksum: " + strings.Repeat("a", 64) + "\n",
	"kube_network_plugin: cilium\nipv6_stack: true\ncilium_enable_hubble: true\ncilium_hubble_metrics: [dns]\ncilium_enable_bgp_control_plane: true\n",
	"kube_network_plugin: custom_cni\ncustom_cni_manifests: [/dev/null]\n", `
kube_network_plugin: custom_cni
custom_cni_chart_release_name: net
custom_cni_chart_repository_url: https://charts.example
custom_cni_chart_ref: repo/net
custom_cni_chart_version: 1.0.0
kubejet_cni_manifest_checksum: "` + strings.Repeat("a", 64) + `"
`}

// withBroken breaks these variables on both hosts.
func withBroken(t *testing.T, context string, names ...string) *Inventory {
	variables := strings.Join(names, ": "+broken+"\n") + ": " + broken + "\n"
	return load(t, context+"-- host_vars/cp1.yml --\n"+variables+"-- host_vars/w1.yml --\n"+variables)
}

func TestEveryHonouredVariableIsRead(t *testing.T) {
	for _, name := range slices.DeleteFunc(slices.Clone(spec.Variables().Names), func(name string) bool { return !isHonoured(name) }) {
		if !slices.ContainsFunc(readingContexts, func(context string) bool {
			inv := withBroken(t, context, name)
			_, _, err := inv.Check()
			_, variablesErr := inv.CheckVariables(inv.Names(), Applying)
			err = errors.Join(err, variablesErr)
			return err != nil && strings.Contains(err.Error(), "cannot evaluate "+name+":")
		}) {
			t.Errorf("%s is classed as honoured, and nothing reads it. If it is read only under another variable, add that to readingContexts", name)
		}
	}
}

// This one is refused for a new cluster, and tells which members of an adopted one move to containerd.
const readForAdopted = "container_manager"

func TestNoOtherVariableIsRead(t *testing.T) {
	others := slices.DeleteFunc(slices.Concat(spec.Variables().Names, kubespraysNames()), isHonoured)
	others = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(others))), func(name string) bool { return name == readForAdopted })
	for _, context := range readingContexts {
		if _, _, err := withBroken(t, context, others...).Check(); err != nil {
			t.Errorf("these are read, and are not classed as honoured:\n%v", err)
		}
	}
}

// The test above cannot try a name that the table lacks.
func TestEveryVariableInTheSourceIsHonoured(t *testing.T) {
	variable := regexp.MustCompile(`^[a-z][a-z0-9]*(_[a-z0-9]+)+$`)
	otherWords := append([]string{"paramiko_ssh", "endpoint_pod_names", "prometheus_server", "vip_subnet", "vip_cidr", "cp_namespace", "x86_64",
		"client_cert", "client_key", "inventory_dir", "playbook_dir", "router_id", "calico_backend", "veth_mtu", "cni_network_config", "etcd_endpoints",
		"coredns_dual", "ssh_connection", "ssh_args", "ssh_common_args", "ssh_extra_args", "remote_user", "remote_port", "private_key_file",
		"host_resolvconf", "runtime_type", "base_runtime_spec", "default_runtime_name", "log_file_path", "container_settings", "allow_ip_forwarding",
		// This one is read only to refuse a new node.
		"cloud_provider", readForAdopted}, knownGroups...)
	for _, path := range slices.Concat(must(filepath.Glob("*.go")), must(filepath.Glob("../vars/*.go")), must(filepath.Glob("../component/cni/*/*.go"))) {
		// extras.go reads only for adopted clusters.
		if strings.HasSuffix(path, "_test.go") || path == "extras.go" {
			continue
		}
		ast.Inspect(must(parser.ParseFile(token.NewFileSet(), path, nil, 0)), func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				return !strings.HasSuffix(node.Name.Name, "Facts")
			case *ast.BasicLit:
				name, _ := strconv.Unquote(node.Value)
				if variable.MatchString(name) && !isHonoured(name) && !isHonoured(name+"_image_repo") && !slices.Contains(otherWords, name) {
					t.Errorf("%s names %s, which is not classed as honoured", path, name)
				}
			}
			return true
		})
	}
}

func TestNoNameOfKubesprayLooksMisspelt(t *testing.T) {
	names := kubespraysNames()
	if names == nil {
		t.Skip("the list of kubespray's variables is not beside the checkout")
	}
	for _, name := range names {
		if _, family := spec.Variables().Find(name); family != "" {
			if near := nearestVariable(name, family); near != "" {
				t.Errorf("%s would be taken for %s; spell it out in the table", name, near)
			}
		}
	}
}

func TestEveryDefaultEvaluates(t *testing.T) {
	host := load(t, "").source.Host("w1").WithFacts(assumedFacts())
	for name := range defaults() {
		if _, _, err := host.Get(name); err != nil && !strings.HasPrefix(name, "_kubejet") {
			t.Error(err)
		}
	}
}
