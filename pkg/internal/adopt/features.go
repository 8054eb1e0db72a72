package adopt

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file turns the API server's features on and off in a manifest that another tool wrote, and sets their explicit flags.

// feature is something that the API server does once it has certain flags.
type feature struct {
	// switches are the variables that turn it on.
	switches []string
	// marker is the flag that a server has exactly when the feature is on.
	marker string
	// flags are all of the feature's, each with the variable that sets it, or "".
	flags map[string]string
}

const (
	auditLogFlag, auditPolicyFlag, admissionFlag = "audit-log-path", "audit-policy-file", "admission-control-config-file"
	oidcCAFlag, anonymousFlag                    = "oidc-ca-file", "anonymous-auth"
)

var features = []feature{
	{[]string{"kubernetes_audit", "kubernetes_audit_webhook"}, auditPolicyFlag, map[string]string{auditPolicyFlag: "audit_policy_file"}},
	{[]string{"kubernetes_audit"}, auditLogFlag, withPassed("audit-log", map[string]string{auditLogFlag: "audit_log_path"})},
	{[]string{"kubernetes_audit_webhook"}, "audit-webhook-config-file",
		withPassed("audit-batch", map[string]string{"audit-webhook-config-file": "audit_webhook_config_file", "audit-webhook-mode": "audit_webhook_mode"})},
	{[]string{"kube_oidc_auth"}, "oidc-issuer-url", withPassed("oidc", map[string]string{oidcCAFlag: "kube_oidc_ca_file"})},
	oneFile("kube_webhook_token_auth", "authentication-token-webhook-config-file"),
	oneFile("kube_webhook_authorization", "authorization-webhook-config-file"),
	oneFile("kube_apiserver_admission_control_config_file", admissionFlag),
}

func oneFile(variable, flag string) feature {
	return feature{[]string{variable}, flag, map[string]string{flag: ""}}
}

func withPassed(section string, flags map[string]string) map[string]string {
	for variable, flag := range vars.Passed()[section] {
		flags[flag] = variable
	}
	return flags
}

// featureEdit is what the features need of one control plane.
type featureEdit struct {
	configfile.Features
	files []converge.File
}

// editFeatures compares the target's variables with the API server of its reference, which may be the target itself.
func editFeatures(t converge.Target, reference *converge.Target) (edit featureEdit, errs error) {
	manifest, wanted := reference.Seen.Manifest(spec.APIServer), t.Pods[spec.APIServer]
	pod, has := facts.ParsePod(manifest), facts.PodFlags(manifest)
	edit.Flags = map[string]string{}
	if t.Cluster.ControlPlane.Encryption != nil && t.Site.Manages(facts.Encryption) {
		// The pod mounts the folder of its certificates, which in kubespray's layout has another name.
		edit.Flags[spec.EncryptionFlag] = path.Join(path.Dir(cmp.Or(has["client-ca-file"], spec.CACert)), path.Base(spec.EncryptionConfig))
	}
	if !t.Cluster.Run.AllSettings {
		return edit, nil
	}
	for _, each := range features {
		switch on, runs := wanted.Args[each.marker] != "", has[each.marker] != ""; {
		// The site has taken the feature into its own hands, in the extra args or in a structured config.
		case wanted.ExplicitArgs[each.marker] != "" || has["authorization-config"] != "" && each.switches[0] == "kube_webhook_authorization":
		case on:
			edit.turnOn(t, each, has)
		case runs && each.isTurnedOff(t, has):
			edit.Dropped = slices.AppendSeq(edit.Dropped, maps.Keys(each.flags))
		}
	}
	edit.setAnonymous(t, has)
	if t.Sets.Any("kube_apiserver_node_port_range") && t.Cluster.Network.NodePorts != cmp.Or(has["service-node-port-range"], "30000-32767") {
		edit.Flags["service-node-port-range"] = t.Cluster.Network.NodePorts
	}
	for _, file := range wanted.Files {
		if edit.Flags[file.Flag] != "" {
			files, err := featureFiles(t, reference, pod, file, has[file.Flag], edit.Flags[file.Flag])
			edit.files, errs = append(edit.files, files...), errors.Join(errs, err)
		}
	}
	edit.mount(t, pod, has)
	return edit, errs
}

// turnOn gives a feature that runs already only its explicit flags, and any other all of them.
func (e *featureEdit) turnOn(t converge.Target, each feature, has map[string]string) {
	for flag, variable := range each.flags {
		value := t.Pods[spec.APIServer].Args[flag]
		if has[each.marker] != "" && !t.Sets.Any(variable) && (has[flag] != "" || flag != oidcCAFlag) {
			value = has[flag]
		}
		if value != "" {
			e.Flags[flag] = value
		}
	}
}

// isTurnedOff reports whether the inventory says so itself. Auditing to a file and to a webhook share the policy, which stays while either does.
func (f feature) isTurnedOff(t converge.Target, has map[string]string) bool {
	if f.marker == auditPolicyFlag {
		stays := func(variable, flag string) bool {
			return t.Pods[spec.APIServer].ExplicitArgs[flag] != "" || has[flag] != "" && !t.Sets.Any(variable)
		}
		return t.Sets.Any(f.switches...) && !stays(f.switches[0], auditLogFlag) && !stays(f.switches[1], "audit-webhook-config-file")
	}
	// With the switch on and no plugin to configure, kubejet has no file for the flag, and the site's stays.
	return t.Sets.Any(f.switches...) && (f.marker != admissionFlag || !t.Pods[spec.APIServer].ConfiguresAdmission)
}

// setAnonymous follows kube_api_anonymous_auth. Kubespray turns it off by a flag, and kubejet by a file that leaves the health paths open.
func (e *featureEdit) setAnonymous(t converge.Target, has map[string]string) {
	const flag = "authentication-config"
	wanted := t.Pods[spec.APIServer]
	switch ours := wanted.Args[flag]; {
	case !t.Sets.Any("kube_api_anonymous_auth") || wanted.ExplicitArgs[flag]+wanted.ExplicitArgs[anonymousFlag] != "":
	case ours != "" && (has[flag] == "" || has[flag] == ours):
		// The server refuses the flag beside the file.
		e.Flags[flag], e.Dropped = ours, append(e.Dropped, anonymousFlag)
	case wanted.Anonymous && has[flag] == spec.AuthenticationConfig:
		e.Dropped = append(e.Dropped, flag)
	case wanted.Anonymous && has[anonymousFlag] != "":
		e.Flags[anonymousFlag] = "true"
	}
}

// mount lists the volumes of the flags that get a new path, or that kubejet has given one before.
func (e *featureEdit) mount(t converge.Target, pod *corev1.Pod, has map[string]string) {
	for _, flag := range slices.Sorted(maps.Keys(e.Flags)) {
		file := e.Flags[flag]
		volume := spec.Volume{Name: flag, HostPath: file, MountPath: file, ReadOnly: true, IsFile: true}
		if flag == auditLogFlag {
			volume, _ = lists.Find(t.Pods[spec.APIServer].Volumes, func(own spec.Volume) bool { return own.Name == "audit-logs" })
			volume.MountPath = path.Dir(file)
		}
		hostPath, mounted := hostPathOf(pod, volume.MountPath)
		moves := has[flag] != file || flag == auditLogFlag && t.Sets.Any("audit_log_hostpath")
		ours := slices.ContainsFunc(pod.Spec.Volumes, func(own corev1.Volume) bool { return own.Name == flag })
		if path.IsAbs(file) && flag != spec.EncryptionFlag && (ours || moves && (!mounted || hostPath != volume.HostPath)) {
			e.Volumes = append(e.Volumes, volume)
		}
	}
}

// putVolume mounts a path of the host, in the place of any mount at that path or of that name.
func putVolume(pod *corev1.PodSpec, volume spec.Volume) {
	container := &pod.Containers[0]
	i := slices.IndexFunc(container.VolumeMounts, func(has corev1.VolumeMount) bool {
		return has.Name == volume.Name || path.Clean(has.MountPath) == volume.MountPath
	})
	if i < 0 {
		i = len(container.VolumeMounts)
		converge.MountHostPath(pod, volume.Name, volume.HostPath, volume.MountPath)
	}
	mount := &container.VolumeMounts[i]
	mount.MountPath, mount.ReadOnly = volume.MountPath, volume.ReadOnly
	for j, has := range pod.Volumes {
		if has.Name == mount.Name {
			// The runtime would make a folder in the place of a missing file.
			kind := map[bool]corev1.HostPathType{true: corev1.HostPathFile, false: corev1.HostPathDirectoryOrCreate}[volume.IsFile]
			pod.Volumes[j].HostPath = &corev1.HostPathVolumeSource{Path: volume.HostPath, Type: &kind}
		}
	}
}

// applyTo edits the pod.
func (e featureEdit) applyTo(pod *corev1.PodSpec) {
	container := &pod.Containers[0]
	for _, flag := range e.Dropped {
		configfile.DropFlag(container, flag)
		// The mounts that kubejet adds have the names of their flags.
		container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == flag })
		pod.Volumes = slices.DeleteFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == flag })
	}
	for _, flag := range slices.Sorted(maps.Keys(e.Flags)) {
		configfile.SetFlag(container, flag, e.Flags[flag])
	}
	for _, volume := range e.Volumes {
		putVolume(pod, volume)
	}
}
