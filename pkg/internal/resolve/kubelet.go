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

	"github.com/kubejet/kubejet/pkg/internal/vars"

	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func (r *reader) kubelet() spec.Kubelet {
	kubelet := spec.Kubelet{
		FailSwapOn: r.Flag("kubelet_fail_swap_on"), AllowCgroupV1: !r.Flag("kubelet_fail_cgroup_v1"), ResolvConf: r.Text("kube_resolv_conf"),
		SignedByCluster: r.Flag("kubelet_rotate_server_certificates"), Reserves: r.Flag("kube_reserved"), SystemReserves: r.Flag("system_reserved"),
	}
	if r.Text("kube_log_level") != "" {
		kubelet.Flags = []string{"--v=" + strconv.Itoa(r.Number("kube_log_level", 0, 10))}
	}
	flagVariables, configVariables := []string{"kubelet_custom_flags"}, []string{"kubelet_config_extra_args"}
	// Up to kubespray 2.26, workers had a second pair of variables for flags and config.
	if r.inv.workers[r.Host.Name()] {
		flagVariables, configVariables = append(flagVariables, "kubelet_node_custom_flags"), append(configVariables, "kubelet_node_config_extra_args")
	}
	for _, name := range flagVariables {
		for _, flags := range r.List(name) {
			words, err := shlex.Split(flags)
			if err != nil {
				r.Invalid(name, "has a quote that is not closed", "Write each flag like --name=value.")
			}
			kubelet.Flags = append(kubelet.Flags, words...)
		}
	}
	if r.Flag("kube_reserved") {
		kubelet.Slice = r.Matching("kube_reserved_cgroups_for_service_slice", sliceName, "kube.slice")
	}
	kubelet.Settings = append(r.kubeletSettings(), r.reservations()...)
	for _, name := range configVariables {
		kubelet.Settings = append(kubelet.Settings, r.kubeletOverlay(name, r.Object(name)))
	}
	for _, patch := range r.kubeletPatches() {
		overlay, _ := yaml.YAMLToJSON([]byte(patch.YAML)) // it was JSON a moment ago
		kubelet.Settings = append(kubelet.Settings, r.kubeletOverlay("kubeadm_patches", overlay))
	}
	return kubelet
}

var sliceName = regexp.MustCompile(`^\w+\.slice$`)

// kubeletSettings are the variables that have a default of ours or bear on each other. The plain ones are in passed.yaml.
func (r *reader) kubeletSettings() spec.Settings {
	settings := spec.Settings{
		vars.Field(r.Reader, "kubelet_max_pods", "maxPods", r.Between(1, 1<<16)),
		vars.Field(r.Reader, "kubelet_fail_swap_on", "failSwapOn", r.Flag),
		vars.Field(r.Reader, "kubelet_logfiles_max_nr", "containerLogMaxFiles", r.Between(2, 1<<16)),
		vars.Field(r.Reader, "kubelet_logfiles_max_size", "containerLogMaxSize", r.Quantity),
		vars.Field(r.Reader, "kube_resolv_conf", "resolvConf", r.Text),
		r.GateSetting("kubelet_feature_gates"),
		vars.Explicit(vars.Fields[kubeletv1.KubeletConfiguration](r.Reader, "kubelet")),
	}
	if r.Version("kube_version").AtLeast(1, 35) {
		settings = append(settings, r.SwitchSetting("kubelet_fail_cgroup_v1", "failCgroupV1", true))
	}
	if !r.Flag("kubelet_fail_swap_on") {
		settings = append(settings, vars.Explicit(vars.Fields[kubeletv1.KubeletConfiguration](r.Reader, "kubelet-with-swap")))
	}
	// The kubelet refuses a grace period for critical pods without a total grace period, so use kubespray's default total.
	if r.Text("kubelet_shutdown_grace_period") == "" && r.Text("kubelet_shutdown_grace_period_critical_pods") != "" {
		settings = append(settings, vars.Explicit(vars.Nested("shutdownGracePeriod", "60s")))
	}
	// kubeadm's config sets serializeImagePulls, with which the kubelet refuses parallel pulls. If the field is unset, the kubelet derives it by
	// itself.
	if r.Number("kubelet_max_parallel_image_pulls", 1, 1<<16) > 1 {
		settings = append(settings, spec.Setting{Fields: vars.Nested("serializeImagePulls", false)})
	}
	return settings
}

// reservations returns the kubelet's settings for reserved resources and hard eviction.
func (r *reader) reservations() spec.Settings {
	amounts, cgroups := spec.Settings{vars.Field(r.Reader, "eviction_hard", "evictionHard", r.Table)}, spec.Settings{}
	for _, owner := range []string{"kube", "system"} {
		for _, resource := range []string{"cpu", "memory", "ephemeral-storage", "pid"} {
			variable := owner + "_" + strings.ReplaceAll(resource, "-", "_") + "_reserved"
			amounts = append(amounts, vars.Field(r.Reader, variable, owner+"Reserved."+resource, r.Quantity))
		}
		if r.Flag(owner + "_reserved") {
			cgroups = append(cgroups, vars.Explicit(vars.Nested(owner+"ReservedCgroup", r.Path(owner+"_reserved_cgroups"))))
		}
	}
	// Kubespray has used other variables for control planes' reservations, so these must not change a file that it wrote on a control plane.
	for i := range amounts {
		amounts[i].Explicit = amounts[i].Explicit && !r.inv.controlPlanes[r.Host.Name()]
	}
	return append(amounts, cgroups...)
}

// kubeletOverlay turns a user's config overlay into a setting. It refuses unknown fields, which the kubelet would ignore, and values of the
// wrong type.
func (r *reader) kubeletOverlay(name string, overlay json.RawMessage) spec.Setting {
	if err := yaml.UnmarshalStrict(overlay, &kubeletv1.KubeletConfiguration{}); err != nil {
		_, why, _ := strings.Cut(err.Error(), "json: ")
		r.Invalid(name, "does not fit the kubelet's configuration: "+cmp.Or(why, err.Error()), "Use the field names and types of KubeletConfiguration.")
		return spec.Setting{}
	}
	// This drops its null values, which would take away kubejet's defaults.
	return vars.Explicit(render.Overlay([]byte("{}"), overlay))
}

// kubeletPatches returns the kubeadm_patches for the kubelet, or nil in an adopted cluster: in kubespray's layout the kubelet does not read what
// kubeadm writes.
func (r *reader) kubeletPatches() []spec.Patch {
	if !r.Manages(facts.UnsetSettings) {
		return nil
	}
	return r.patches()[kubeletTarget]
}

// kubeletSysctls are the sysctls that the kubelet sets by itself or, with protectKernelDefaults, requires to be set already.
var kubeletSysctls = map[string]string{
	"kernel.panic": "10", "kernel.panic_on_oops": "1", "vm.overcommit_memory": "1", "vm.panic_on_oom": "0",
	"kernel.keys.root_maxkeys": "1000000", "kernel.keys.root_maxbytes": "25000000",
}

// addKubeletSysctls adds kubeletSysctls to a node whose kubelet has protectKernelDefaults, and would not start without them.
func (r *reader) addKubeletSysctls(node *spec.Node) {
	var config struct{ ProtectKernelDefaults bool }
	_ = json.Unmarshal(configfile.All(node.Kubelet.Settings), &config) // it has been checked against the kubelet's own type
	// A cluster with revision 0 of the defaults gets them only if kubelet_protect_kernel_defaults is true.
	if !config.ProtectKernelDefaults || r.revision() < 1 && !r.Flag("kubelet_protect_kernel_defaults") {
		return
	}
	machine := *node.Machine
	machine.Sysctls = maps.Clone(kubeletSysctls)
	maps.Copy(machine.Sysctls, node.Sysctls)
	node.Machine = &machine
	for key, value := range r.sysctls() {
		if needed, insists := kubeletSysctls[key]; insists && value != needed {
			r.Invalid("additional_sysctl", fmt.Sprintf("sets %s to %s, and the kubelet does not start unless it is %s", key, value, needed),
				"Remove that entry. With kubelet_protect_kernel_defaults: false the kubelet starts, and overwrites the value.")
		}
	}
}
