package resolve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/shlex"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// clusterWide are the variables that would break a node if it had its own value.
var clusterWide = []string{
	"kube_version", "cluster_name", "dns_domain", "kube_network_plugin", "kube_pods_subnet", "kube_service_addresses", "kube_apiserver_port", "kube_proxy_mode",
}

// Bystander is as much of a node as an operation needs that does not set it up.
func (s *Resolver) Bystander(machine *spec.Machine) *spec.Node {
	node := &spec.Node{Machine: machine}
	if view := s.views[machine.Name]; view != nil {
		node.Address, node.AccessAddress = s.addresses(s.inv.reader(view))
	}
	return node
}

// Node is all that is wanted of one host.
func (s *Resolver) Node(cluster *spec.Cluster, machine *spec.Machine) (*spec.Node, error) {
	r, first := s.inv.reader(s.views[machine.Name]), s.inv.reader(s.views[s.inv.names[0]])
	node := &spec.Node{Machine: machine, Labels: r.labels(), Taints: r.taints(), Kubelet: r.kubelet(), Runtime: r.runtime()}
	node.Address, node.AccessAddress = s.addresses(r)
	node.Programs = r.programs(machine.ControlPlane)
	node.HTTPProxy = r.httpProxy(cluster, node)
	if seen := s.site.Hosts[machine.Name]; seen != nil && node.Kubelet.ResolvConf == "" {
		node.Kubelet.ResolvConf = seen.ResolvConf
	}
	if len(validation.IsDNS1123Subdomain(machine.Name)) > 0 {
		r.problems = append(r.problems, &fail.Problem{
			Kind: fail.Usage, ID: "node-name", Where: r.host.Position().String(), Cause: machine.Name + " cannot be the name of a node",
			Next: "Rename the host in the inventory with lower-case letters, digits, - and . only; ansible_host keeps its address.",
		})
	}
	for _, name := range clusterWide {
		if own, common := r.text(name), first.text(name); strings.TrimPrefix(own, "v") != strings.TrimPrefix(common, "v") {
			r.invalid(name, fmt.Sprintf("is %s for some hosts and %s for %s", own, common, first.host.Name()),
				"Set it once for all nodes, in group_vars/k8s_cluster.")
		}
	}
	return node, r.err()
}

func (r *reader) labels() map[string]string {
	labels := r.table("node_labels")
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if faults := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])); len(faults) > 0 {
			r.invalid("node_labels", fmt.Sprintf("has %s=%s, which Kubernetes refuses", key, labels[key]),
				"Use at most 63 letters, digits, -, _ and . in a value, and the same after an optional domain/ in a key.")
		}
	}
	return labels
}

func (r *reader) taints() (taints []corev1.Taint) {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for _, written := range r.list("node_taints") {
		pair, effect, _ := strings.Cut(written, ":")
		key, value, _ := strings.Cut(pair, "=")
		taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
		if len(slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(value))) > 0 || !slices.Contains(effects, taint.Effect) {
			r.invalid("node_taints", fmt.Sprintf("lists %q", written), "Write each like key=value:NoSchedule, or with PreferNoSchedule or NoExecute.")
		} else if slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }) {
			r.invalid("node_taints", fmt.Sprintf("lists %s twice with the same effect", key), "Keep one of them.")
		}
		taints = append(taints, taint)
	}
	return taints
}

func (r *reader) kubelet() spec.Kubelet {
	kubelet := spec.Kubelet{
		MaxPods: r.number("kubelet_max_pods", 1, 1<<16), FailSwapOn: r.flag("kubelet_fail_swap_on"), AllowCgroupV1: !r.flag("kubelet_fail_cgroup_v1"),
		LogMaxFiles: r.number("kubelet_logfiles_max_nr", 2, 1<<16), LogMaxSize: r.quantity("kubelet_logfiles_max_size"),
		KubeReserved: r.reserved("kube"), SystemReserved: r.reserved("system"), EvictionHard: r.table("eviction_hard"),
		FeatureGates: r.gates("kubelet_feature_gates"), ResolvConf: r.text("kube_resolv_conf"),
	}
	for _, flags := range r.list("kubelet_custom_flags") {
		words, err := shlex.Split(flags)
		if err != nil {
			r.invalid("kubelet_custom_flags", "has a quote that is not closed", "Write each flag like --name=value.")
		}
		kubelet.Flags = append(kubelet.Flags, words...)
	}
	overlays := []json.RawMessage{r.kubeletOverlay("kubelet_config_extra_args", r.object("kubelet_config_extra_args"))}
	for _, patch := range r.patches() {
		if patch.Target == kubeletTarget {
			overlay, _ := yaml.YAMLToJSON([]byte(patch.YAML)) // it was JSON a moment ago
			overlays = append(overlays, r.kubeletOverlay("kubeadm_patches", overlay))
		}
	}
	kubelet.ExtraConfig = render.Overlay([]byte("{}"), overlays...)
	return kubelet
}

// kubeletOverlay refuses what the kubelet would silently ignore or choke on.
func (r *reader) kubeletOverlay(name string, overlay json.RawMessage) json.RawMessage {
	if err := yaml.UnmarshalStrict(overlay, &kubeletv1.KubeletConfiguration{}); err != nil {
		_, why, _ := strings.Cut(err.Error(), "json: ")
		r.invalid(name, "does not fit the kubelet's configuration: "+cmp.Or(why, err.Error()), "Use the field names and types of KubeletConfiguration.")
		return nil
	}
	return overlay
}

func (r *reader) reserved(owner string) map[string]string {
	return map[string]string{
		"cpu": r.quantity(owner + "_cpu_reserved"), "memory": r.quantity(owner + "_memory_reserved"),
		"ephemeral-storage": r.quantity(owner + "_ephemeral_storage_reserved"), "pid": r.quantity(owner + "_pid_reserved"),
	}
}

func (r *reader) quantity(name string) string {
	written := r.text(name)
	if _, err := resource.ParseQuantity(written); err != nil {
		r.invalid(name, fmt.Sprintf("is %q", written), "Write it like 500m or 256Mi.")
	}
	return written
}
