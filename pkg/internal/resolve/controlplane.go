package resolve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

const kubeletTarget = "kubeletconfiguration"

// controlPlane resolves the settings for kubeadm's shared config. It keeps only the flags on which all control planes agree; the others become
// per-host patches.
func (s *Resolver) controlPlane(r *reader, version spec.Version) spec.ControlPlane {
	settings := spec.ControlPlane{
		Components: r.pods(version), EtcdDataDir: r.Path("etcd_data_dir"), Encryption: r.encryption(), HideClusterInfo: r.Flag("remove_anonymous_access"),
	}
	settings.FoundKeys = s.site.Record.SiteKeys
	r.certificateSettings(&settings, version)
	settings.CompanyCA, settings.CompanyKey = r.companyCA(s.site)
	if r.Flag("auto_renew_certificates") {
		settings.RenewAt = r.Text("auto_renew_certificates_systemd_calendar")
	}
	for _, name := range s.inv.ControlPlanes()[1:] {
		other := s.reader(name)
		pods := other.pods(version)
		// Skip a control plane with errors. If it is a target, resolving its node reports them.
		if other.Err() != nil {
			continue
		}
		for pod, component := range settings.Components {
			maps.DeleteFunc(component.Args, func(flag, value string) bool { return pods[pod].Args[flag] != value })
			maps.DeleteFunc(component.ExplicitArgs, func(flag, value string) bool { return pods[pod].ExplicitArgs[flag] != value })
		}
	}
	return settings
}

func (r *reader) certificateSettings(settings *spec.ControlPlane, version spec.Version) {
	const keyType, life, caLife = "kube_asymmetric_encryption_algorithm", "kube_cert_validity_period", "kube_ca_cert_validity_period"
	note := func(name string, isDefault bool) bool {
		if !isDefault && !version.AtLeast(1, 31) {
			r.Invalid(name, "is not kubeadm's default, which before Kubernetes 1.31 cannot be changed", "Remove it.")
		}
		return !isDefault
	}
	if value := r.Choice(keyType, "RSA-2048", "RSA-3072", "RSA-4096", "ECDSA-P256", "ECDSA-P384"); note(keyType, value == "RSA-2048") {
		settings.KeyType = value
	}
	if value := r.Duration(life); note(life, value == 8760*time.Hour) {
		settings.CertificateLife = value
	}
	if value := r.Duration(caLife); note(caLife, value == 87600*time.Hour) {
		settings.CALife = value
	}
}

// pods are the static pods as this host's variables have them.
func (r *reader) pods(version spec.Version) map[string]spec.Component {
	plain := func(pod string) spec.Component {
		return spec.Component{Args: r.Flags(pod), ExplicitArgs: r.explicitFlags(pod)}
	}
	server := r.ifApplied(facts.APIFeatures).apiServer(version)
	server.ExplicitArgs = r.explicitFlags(spec.APIServer)
	pods := map[string]spec.Component{
		spec.Etcd:      {Args: r.etcdFlags(), ExplicitArgs: r.etcdFlags()},
		spec.APIServer: r.component(server, "kube_kubeadm_apiserver_extra_args", "apiserver_extra_volumes", "kube_apiserver_feature_gates"),
		spec.ControllerManager: r.component(plain(spec.ControllerManager),
			"kube_kubeadm_controller_extra_args", "controller_manager_extra_volumes", "kube_controller_feature_gates"),
		spec.Scheduler: r.component(r.withSchedulerConfig(plain(spec.Scheduler)),
			"kube_kubeadm_scheduler_extra_args", "scheduler_extra_volumes", "kube_scheduler_feature_gates"),
	}
	patches := r.ifApplied(facts.APIFeatures).patches()
	for name, pod := range pods {
		pod.Patches = patches[name]
		pods[name] = pod
	}
	return pods
}

// ownPods are a control plane's pods, with patches for whatever the shared config does not say.
func (r *reader) ownPods(cluster *spec.Cluster, node *spec.Node) map[string]spec.Component {
	pods := r.pods(cluster.Version)
	const encrypts = "kube_encrypt_secret_data"
	if r.encrypts() != (cluster.ControlPlane.Encryption != nil) {
		r.Invalid(encrypts, "differs between the control planes, so some could not read what others write", "Set it once for all, in group_vars/k8s_cluster.")
	} else if r.encrypts() && pods[spec.APIServer].Args[spec.EncryptionFlag] != spec.EncryptionConfig {
		r.Invalid(encrypts, "is true, and the API server's extra args name another "+spec.EncryptionFlag, "Keep one of the two.")
	}
	for name, pod := range pods {
		shared := cluster.ControlPlane.Components[name]
		if !slices.Equal(pod.Volumes, shared.Volumes) {
			r.Problems = append(r.Problems, &fail.Problem{
				Kind: fail.Usage, ID: "variable-invalid", Where: r.Host.Position().String(),
				Cause: fmt.Sprintf("%s gives %s other files or volumes than the first control plane does", node.Name, name),
				Next:  "Set those variables once for all control planes, in group_vars/k8s_cluster.",
			})
		}
		pod.Patches = slices.Concat(ownPatches(name, pod, shared, node.Runtime.SELinux), pod.Patches)
		// kubeadm's config takes only the folder of etcd's image, and a flat registry has it under another name.
		if _, last := cluster.Images.Etcd.Split(); name == spec.Etcd && last != spec.Etcd && r.Manages(facts.ImageNames) {
			image := vars.Nested("spec.containers", []tree{{"name": name, "image": cluster.Images.Etcd.String()}})
			pod.Patches = slices.Insert(pod.Patches, 0, spec.Patch{Type: "strategic", YAML: string(image)})
		}
		pods[name] = pod
	}
	return pods
}

func ownPatches(name string, pod, shared spec.Component, confined bool) (patches []spec.Patch) {
	var operations []map[string]string
	for _, flag := range slices.Sorted(maps.Keys(pod.Args)) {
		if _, isShared := shared.Args[flag]; !isShared {
			operations = append(operations, map[string]string{"op": "add", "path": "/spec/containers/0/command/-", "value": "--" + flag + "=" + pod.Args[flag]})
		}
	}
	if len(operations) > 0 {
		patches = append(patches, spec.Patch{Type: "json", YAML: string(render.YAML(operations))})
	}
	if bound := pod.Args["bind-address"]; bound != shared.Args["bind-address"] && name != spec.APIServer {
		patches = append(patches, probesAt(name, bound))
	}
	if confined {
		// A confined container could not use the host's folders, whose labels the next relabelling would undo.
		patches = append(patches, spec.Patch{Type: "strategic", YAML: string(vars.Nested("spec.securityContext.seLinuxOptions.type", spec.Unconfined))})
	}
	return patches
}

// probesAt moves a controller's probes, whose host kubeadm takes from the shared flags.
func probesAt(pod, address string) spec.Patch {
	probe := map[string]any{"httpGet": map[string]any{"host": address}}
	container := map[string]any{"name": pod, "livenessProbe": probe, "startupProbe": probe}
	if pod == spec.Scheduler {
		// Older releases give the scheduler no readiness probe to patch, so the patch holds a complete one.
		container["readinessProbe"] = map[string]any{"httpGet": map[string]any{"host": address, "port": 10259, "scheme": "HTTPS", "path": "/healthz"}}
	}
	return spec.Patch{Type: "strategic", YAML: string(vars.Nested("spec.containers", []any{container}))}
}

// component adds extra args, extra volumes, feature gates and profiling, which the API server, controller manager and scheduler all have
// variables for.
func (r *reader) component(component spec.Component, argsVariable, volumesVariable, gatesVariable string) spec.Component {
	var gates []string
	for name, on := range r.Gates(gatesVariable) {
		gates = append(gates, fmt.Sprintf("%s=%t", name, on))
	}
	set := func(flag, value string) { component.Args[flag], component.ExplicitArgs[flag] = value, value }
	if slices.Sort(gates); len(gates) > 0 {
		set("feature-gates", strings.Join(gates, ","))
	}
	if set("profiling", strconv.FormatBool(r.Flag("kube_profiling"))); !r.Defined("kube_profiling") {
		delete(component.ExplicitArgs, "profiling")
	}
	for name, value := range r.Table(argsVariable) {
		set(strings.TrimLeft(name, "-"), value)
	}
	var volumes []struct {
		Name, HostPath, MountPath string
		ReadOnly, Writable        *vars.Flag
	}
	r.Decode(volumesVariable, "a list of name, hostPath, mountPath and readOnly", &volumes)
	for _, volume := range volumes {
		if volume.Name == "" || !strings.HasPrefix(volume.HostPath, "/") || !strings.HasPrefix(volume.MountPath, "/") {
			r.Invalid(volumesVariable, "has an entry that is incomplete", "Give each a name, and an absolute hostPath and mountPath.")
		}
		readOnly := volume.Writable == nil || !*volume.Writable
		if volume.ReadOnly != nil {
			readOnly = *volume.ReadOnly
		}
		// Drop kubejet's own mount if the user's volume has the same path, or already contains a file that kubejet mounts but does not write.
		component.Volumes = slices.DeleteFunc(component.Volumes, func(own spec.Volume) bool {
			written := slices.ContainsFunc(component.Files, func(file spec.PodFile) bool { return file.Path == own.HostPath })
			return own.MountPath == volume.MountPath || own.IsFile && !written && strings.HasPrefix(own.MountPath, path.Clean(volume.MountPath)+"/")
		})
		mount := spec.Volume{Name: volume.Name, HostPath: volume.HostPath, MountPath: volume.MountPath, ReadOnly: bool(readOnly)}
		component.Volumes, component.ExplicitVolumes = append(component.Volumes, mount), append(component.ExplicitVolumes, mount)
	}
	return component
}

// patches returns kubeadm_patches, keyed by target.
func (r *reader) patches() map[string][]spec.Patch {
	const name = "kubeadm_patches"
	// Before kubespray 2.27 it was a map, which nearly all inventories have with enabled: false.
	if old, isMap := r.Value(name).(map[string]any); isMap && canonical(old["enabled"]) == off {
		return nil
	}
	var entries []struct {
		Target, Type string
		Patch        json.RawMessage
	}
	r.Decode(name, "a list of target, type and patch", &entries)
	patches, targets := map[string][]spec.Patch{}, append(slices.Clone(spec.ControlPlanePods), kubeletTarget)
	for _, entry := range entries {
		kind := cmp.Or(entry.Type, "strategic")
		switch {
		case !slices.Contains(targets, entry.Target):
			r.Invalid(name, fmt.Sprintf("has the target %q", entry.Target), "Use one of: "+strings.Join(targets, ", ")+".")
		case !slices.Contains([]string{"strategic", "merge", "json"}, kind) || len(entry.Patch) == 0:
			r.Invalid(name, "has an entry without a patch, or with an unknown type", "Use the type strategic, merge or json.")
		case entry.Target == kubeletTarget && entry.Patch[0] != '{':
			r.Invalid(name, "patches the kubelet with a list of operations", "Write that patch as a map, or use kubelet_config_extra_args.")
		default:
			patches[entry.Target] = append(patches[entry.Target], spec.Patch{Type: kind, YAML: string(render.YAML(entry.Patch))})
		}
	}
	return patches
}
