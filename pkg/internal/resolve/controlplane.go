package resolve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const kubeletTarget = "kubeletconfiguration"

func (r *reader) controlPlane() spec.ControlPlane {
	plane := spec.ControlPlane{
		APIServer: r.component("kube_kubeadm_apiserver_extra_args", "apiserver_extra_volumes", "kube_apiserver_feature_gates", map[string]string{
			"enable-admission-plugins":  r.admissionPlugins(),
			"disable-admission-plugins": strings.Join(r.list("kube_apiserver_disable_admission_plugins"), ","),
			"event-ttl":                 r.text("event_ttl_duration"),
		}),
		ControllerManager: r.component("kube_kubeadm_controller_extra_args", "controller_manager_extra_volumes", "kube_controller_feature_gates", nil),
		Scheduler:         r.component("kube_kubeadm_scheduler_extra_args", "scheduler_extra_volumes", "kube_scheduler_feature_gates", nil),
		EtcdDataDir:       r.path("etcd_data_dir"),
	}
	plane.Patches = slices.DeleteFunc(r.patches(), func(p spec.Patch) bool { return p.Target == kubeletTarget })
	return plane
}

// admissionPlugins keeps the one that kubeadm turns on, since the flag replaces kubeadm's.
func (r *reader) admissionPlugins() string {
	plugins := r.list("kube_apiserver_enable_admission_plugins")
	if len(plugins) > 0 && !slices.Contains(slices.Concat(plugins, r.list("kube_apiserver_disable_admission_plugins")), "NodeRestriction") {
		plugins = append([]string{"NodeRestriction"}, plugins...)
	}
	return strings.Join(plugins, ",")
}

func (r *reader) component(argsVariable, volumesVariable, gatesVariable string, derived map[string]string) spec.Component {
	component := spec.Component{Args: map[string]string{}}
	var gates []string
	for name, on := range r.gates(gatesVariable) {
		gates = append(gates, fmt.Sprintf("%s=%t", name, on))
	}
	slices.Sort(gates)
	component.Args["feature-gates"] = strings.Join(gates, ",")
	component.Args["profiling"] = strconv.FormatBool(r.flag("kube_profiling"))
	maps.Copy(component.Args, derived)
	maps.DeleteFunc(component.Args, func(_, value string) bool { return value == "" })
	for name, value := range r.table(argsVariable) {
		component.Args[strings.TrimLeft(name, "-")] = value
	}
	var volumes []struct {
		Name, HostPath, MountPath string
		ReadOnly, Writable        *flag
	}
	r.decode(volumesVariable, "a list of name, hostPath, mountPath and readOnly", &volumes)
	for _, volume := range volumes {
		if volume.Name == "" || !strings.HasPrefix(volume.HostPath, "/") || !strings.HasPrefix(volume.MountPath, "/") {
			r.invalid(volumesVariable, "has an entry that is incomplete", "Give each a name, and an absolute hostPath and mountPath.")
		}
		readOnly := volume.Writable == nil || !*volume.Writable
		if volume.ReadOnly != nil {
			readOnly = *volume.ReadOnly
		}
		component.Volumes = append(component.Volumes, spec.Volume{Name: volume.Name, HostPath: volume.HostPath, MountPath: volume.MountPath, ReadOnly: bool(readOnly)})
	}
	return component
}

// gates are a component's own feature gates or, as in kubespray, the common ones if it has none.
func (r *reader) gates(name string) map[string]bool {
	list := r.list(name)
	if len(list) == 0 {
		name = "kube_feature_gates"
		list = r.list(name)
	}
	gates := map[string]bool{}
	for _, item := range list {
		gate, value, _ := strings.Cut(item, "=")
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		if err != nil {
			r.invalid(name, fmt.Sprintf("lists %q", item), "Write each like SomeFeature=true.")
		}
		gates[strings.TrimSpace(gate)] = on
	}
	return gates
}

func (r *reader) patches() (patches []spec.Patch) {
	const name = "kubeadm_patches"
	// Before kubespray 2.27 it was a map, which nearly all inventories have with enabled: false.
	if old, isMap := r.value(name).(map[string]any); isMap && canonical(old["enabled"]) == off {
		return nil
	}
	var entries []struct {
		Target, Type string
		Patch        json.RawMessage
	}
	r.decode(name, "a list of target, type and patch", &entries)
	targets := []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", kubeletTarget}
	for _, entry := range entries {
		kind := cmp.Or(entry.Type, "strategic")
		switch {
		case !slices.Contains(targets, entry.Target):
			r.invalid(name, fmt.Sprintf("has the target %q", entry.Target), "Use one of: "+strings.Join(targets, ", ")+".")
		case !slices.Contains([]string{"strategic", "merge", "json"}, kind) || len(entry.Patch) == 0:
			r.invalid(name, "has an entry without a patch, or with an unknown type", "Use the type strategic, merge or json.")
		case entry.Target == kubeletTarget && entry.Patch[0] != '{':
			r.invalid(name, "patches the kubelet with a list of operations", "Write that patch as a map, or use kubelet_config_extra_args.")
		default:
			patches = append(patches, spec.Patch{Target: entry.Target, Type: kind, YAML: string(render.YAML(entry.Patch))})
		}
	}
	return patches
}
