package resolve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/shlex"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func (r *reader) kubelet() spec.Kubelet {
	kubelet := spec.Kubelet{
		MaxPods: r.number("kubelet_max_pods", 1, 1<<16), FailSwapOn: r.flag("kubelet_fail_swap_on"), AllowCgroupV1: !r.flag("kubelet_fail_cgroup_v1"),
		LogMaxFiles: r.number("kubelet_logfiles_max_nr", 2, 1<<16), LogMaxSize: r.quantity("kubelet_logfiles_max_size"),
		KubeReserved: r.reserved("kube"), SystemReserved: r.reserved("system"), EvictionHard: r.table("eviction_hard"),
		FeatureGates: r.gates("kubelet_feature_gates"), ResolvConf: r.text("kube_resolv_conf"),
		SignedByCluster: r.flag("kubelet_rotate_server_certificates"),
	}
	if r.text("kube_log_level") != "" {
		kubelet.Flags = []string{"--v=" + strconv.Itoa(r.number("kube_log_level", 0, 10))}
	}
	flagVariables, configVariables := []string{"kubelet_custom_flags"}, []string{"kubelet_config_extra_args"}
	// Up to kubespray 2.26 workers had a second pair.
	if r.inv.workers[r.host.Name()] {
		flagVariables, configVariables = append(flagVariables, "kubelet_node_custom_flags"), append(configVariables, "kubelet_node_config_extra_args")
	}
	for _, name := range flagVariables {
		for _, flags := range r.list(name) {
			words, err := shlex.Split(flags)
			if err != nil {
				r.invalid(name, "has a quote that is not closed", "Write each flag like --name=value.")
			}
			kubelet.Flags = append(kubelet.Flags, words...)
		}
	}
	overlays := r.kubeletFields(&kubelet)
	for _, name := range configVariables {
		overlays = append(overlays, r.kubeletOverlay(name, r.object(name)))
	}
	for _, patch := range r.kubeletPatches() {
		overlay, _ := yaml.YAMLToJSON([]byte(patch.YAML)) // it was JSON a moment ago
		overlays = append(overlays, r.kubeletOverlay("kubeadm_patches", overlay))
	}
	kubelet.ExtraConfig = render.Overlay([]byte("{}"), overlays...)
	if !r.manages(facts.UnsetSettings) {
		kubelet.Said = r.saidOfKubelet(kubelet)
	}
	return kubelet
}

var sliceName = regexp.MustCompile(`^\w+\.slice$`)

// kubeletFields are the settings that have a variable of their own and no bearing on anything else.
func (r *reader) kubeletFields(kubelet *spec.Kubelet) []json.RawMessage {
	overlays := []json.RawMessage{fields[kubeletv1.KubeletConfiguration](r, "kubelet")}
	if !kubelet.FailSwapOn {
		overlays = append(overlays, fields[kubeletv1.KubeletConfiguration](r, "kubelet-with-swap"))
	}
	// The kubelet refuses a share for critical pods with no whole, which kubespray's default gives.
	if r.text("kubelet_shutdown_grace_period") == "" && r.text("kubelet_shutdown_grace_period_critical_pods") != "" {
		overlays = append(overlays, nested("shutdownGracePeriod", "60s"))
	}
	// The kubelet refuses several pulls at once unless it is also told not to queue them.
	if r.number("kubelet_max_parallel_image_pulls", 1, 1<<16) > 1 {
		overlays = append(overlays, nested("serializeImagePulls", false))
	}
	if r.flag("kube_reserved") {
		kubelet.Slice = r.matching("kube_reserved_cgroups_for_service_slice", sliceName, "kube.slice")
		overlays = append(overlays, nested("kubeReservedCgroup", r.path("kube_reserved_cgroups")))
	}
	if r.flag("system_reserved") {
		overlays = append(overlays, nested("systemReservedCgroup", r.path("system_reserved_cgroups")))
	}
	return overlays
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

// kubeletPatches have no effect in kubespray's layout, whose kubelet does not read what kubeadm writes.
func (r *reader) kubeletPatches() []spec.Patch {
	if !r.manages(facts.UnsetSettings) {
		return nil
	}
	return r.patches()[kubeletTarget]
}

// kubeletSysctls are those that the kubelet sets by itself or, when it is told to protect the kernel's, insists on.
var kubeletSysctls = map[string]string{
	"kernel.panic": "10", "kernel.panic_on_oops": "1", "vm.overcommit_memory": "1", "vm.panic_on_oom": "0",
	"kernel.keys.root_maxkeys": "1000000", "kernel.keys.root_maxbytes": "25000000",
}

// addKubeletSysctls gives a node those sysctls if its kubelet would not start without them.
func (r *reader) addKubeletSysctls(node *spec.Node) {
	var config struct{ ProtectKernelDefaults bool }
	_ = json.Unmarshal(node.Kubelet.ExtraConfig, &config) // it has been checked against the kubelet's own type
	// An older cluster has them only where its inventory has the variable.
	if !config.ProtectKernelDefaults || r.revision() < 1 && !r.flag("kubelet_protect_kernel_defaults") {
		return
	}
	machine := *node.Machine
	machine.Sysctls = maps.Clone(kubeletSysctls)
	maps.Copy(machine.Sysctls, node.Sysctls)
	node.Machine = &machine
	for key, value := range r.sysctls() {
		if needed, insists := kubeletSysctls[key]; insists && value != needed {
			r.invalid("additional_sysctl", fmt.Sprintf("sets %s to %s, and the kubelet does not start unless it is %s", key, value, needed),
				"Remove that entry. With kubelet_protect_kernel_defaults: false the kubelet starts, and overwrites the value.")
		}
	}
}
