package adopt

import (
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/vars"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// podLayout edits the static pods in place, and never has them rendered anew.
// kubeadm's stored config may lag behind them, and knows nothing of edits by hand.
type podLayout struct{}

func (podLayout) Manifest(t converge.Target, name string) (string, []converge.File, error) {
	reference := podReference(t, name)
	if reference == nil || t.Fresh() && !copiesPods(t) {
		return "", nil, nil
	}
	manifest := facts.Unmarked(reference.Seen.Manifest(name))
	if reference.Name != t.Name {
		// The list of a second etcd's members may name the reference, and is the same on every control plane.
		events := "=" + facts.PodFlags(manifest)[eventsFlag]
		manifest = withOwnAddresses(t, reference, manifest)
		manifest = strings.Replace(manifest, eventsFlag+withOwnAddresses(t, reference, events), eventsFlag+events, 1)
	}
	var edit featureEdit
	var err error
	if name == spec.APIServer {
		edit, err = editFeatures(t, reference)
	}
	manifest = configfile.AmendPod(manifest, func(pod *corev1.Pod) {
		edit.applyTo(&pod.Spec)
		amendPod(t, name, &pod.Spec, facts.PodFlags(manifest))
		if t.Cluster.Run.AllSettings {
			files, unfit := patchPod(t, reference, name, pod)
			edit.files, err = append(edit.files, files...), errors.Join(err, unfit)
		}
		configfile.RemoveFlags(&pod.Spec.Containers[0], slices.Concat(configfile.DroppedFlags(name, t.Cluster.Version), t.Cluster.Removed[name]))
	})
	return manifest, append(edit.files, editedFiles(t, name, manifest)...), err
}

func (podLayout) Supply(t converge.Target, start *converge.Part) {
	if copiesPods(t) && t.Seen.Stage != facts.Founding {
		start.Faults = append(start.Faults, step.Change{Action: step.Create, What: "the files that those read, from " + t.Reference.Name})
		start.Before = func(ctx context.Context, job *step.Job) error { return copyPodFiles(ctx, job, t) }
	}
}

// podReference is the control plane whose pod the target should run, or nil for one that kubeadm renders.
func podReference(t converge.Target, name string) *converge.Target {
	switch {
	// A new member of etcd needs a list of the others that is known only during the run.
	case name == spec.Etcd && t.Fresh():
	case facts.ParsePod(t.Seen.Manifest(name)) != nil && (!t.Fresh() || t.Seen.Stage == facts.Founding):
		return &t
	case name != spec.Etcd && t.Reference != nil && facts.ParsePod(t.Reference.Seen.Manifest(name)) != nil:
		return t.Reference
	}
	return nil
}

// copiesPods reports whether a new control plane has a reference for all three of Kubernetes' pods.
func copiesPods(t converge.Target) bool {
	return !slices.ContainsFunc(spec.KubePods, func(name string) bool { return podReference(t, name) == nil })
}

// amendPod gives a pod its version, and its explicit flags and volumes.
func amendPod(t converge.Target, name string, pod *corev1.PodSpec, has map[string]string) {
	container, image := &pod.Containers[0], t.Cluster.KubeImage(name)
	if name == spec.Etcd {
		image = t.Cluster.Images.Etcd
	}
	if !strings.HasSuffix(container.Image, ":"+image.Tag) {
		container.Image = image.String()
	}
	flags := wantedFlags(t, name, has)
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		// A flag that is set here and removed later must not move to the end each time.
		if value, stays := configfile.FlagWithout(flag, flags[flag], t.Cluster.Removed[name]); stays {
			configfile.SetFlag(container, flag, value)
		}
	}
	for _, volume := range t.Pods[name].ExplicitVolumes {
		if !slices.ContainsFunc(container.VolumeMounts, func(has corev1.VolumeMount) bool { return path.Clean(has.MountPath) == path.Clean(volume.MountPath) }) {
			converge.MountHostPath(pod, volume.Name, volume.HostPath, volume.MountPath)
			container.VolumeMounts[len(container.VolumeMounts)-1].ReadOnly = volume.ReadOnly
		}
	}
}

func wantedFlags(t converge.Target, name string, has map[string]string) map[string]string {
	flags := map[string]string{}
	if name == spec.ControllerManager && !t.Fresh() {
		maps.Copy(flags, signingFlags(t, has))
	}
	maps.Copy(flags, t.Pods[name].ExplicitArgs)
	if keepMetricsURLs(flags, has); has["authorization-config"] != "" {
		delete(flags, "authorization-mode")
	}
	if name == spec.Scheduler && has["config"] == "" {
		maps.Copy(flags, leaderElection(t))
	}
	if flags[admissionPlugins] != "" {
		flags[admissionPlugins] = withRunningPlugins(t, flags, has)
	}
	if name != spec.APIServer || !t.Cluster.Etcd.OnHost {
		return flags
	}
	// The reference node's names its own certificate, or the first control plane's.
	if flags["etcd-servers"] = strings.Join(t.Cluster.Etcd.Endpoints(), ","); t.Fresh() {
		own := spec.EtcdCertDir + "/node-" + t.Name
		flags["etcd-certfile"], flags["etcd-keyfile"] = own+".pem", own+"-key.pem"
	}
	return flags
}

// signingFlags follow the CA's key as it leaves the hosts and comes back. A controller manager that is told of a missing key does not start.
// kubeadm writes both flags with no value for a CA whose key is elsewhere.
func signingFlags(t converge.Target, has map[string]string) map[string]string {
	const certFlag, keyFlag = "cluster-signing-cert-file", "cluster-signing-key-file"
	ca := has["root-ca-file"]
	usualKey := path.Join(path.Dir(ca), path.Base(spec.CAKey))
	switch key, given := has[keyFlag]; {
	case key == usualKey && !t.Site.CAKeyHeld():
		return map[string]string{certFlag: "", keyFlag: ""}
	case given && key == "" && t.Seen.Present[spec.CAKey] && t.Cluster.Run.AllSettings:
		return map[string]string{certFlag: ca, keyFlag: usualKey}
	}
	return nil
}

const admissionPlugins = "enable-admission-plugins"

// withRunningPlugins is the inventory's list with the plugins that must not go merely because it does not name them.
// Kubespray adds two by itself, and each guards the cluster. Only apply drops any other.
func withRunningPlugins(t converge.Target, wanted, has map[string]string) string {
	listed := strings.Split(wanted[admissionPlugins], ",")
	kept := lists.Filter(strings.Split(has[admissionPlugins], ","), func(plugin string) bool {
		return !t.Cluster.Run.AllSettings || plugin == "NodeRestriction" || plugin == "PodSecurityPolicy"
	})
	return strings.Join(slices.Concat(lists.Except(lists.NonZero(kept), slices.Concat(listed, strings.Split(wanted["disable-admission-plugins"], ","))), listed), ",")
}

// leaderElection are the scheduler's explicit flags of that name. Kubespray has them in the scheduler's config file.
func leaderElection(t converge.Target) map[string]string {
	flags := maps.Clone(t.Pods[spec.Scheduler].Args)
	maps.DeleteFunc(flags, func(flag, _ string) bool {
		return !t.Cluster.Run.AllSettings || !strings.HasPrefix(flag, "leader-elect-")
	})
	return flags
}

var schedulerBeta = regexp.MustCompile(`kubescheduler\.config\.k8s\.io/v1beta\d`)

// editedFiles are those of a pod that have to change.
func editedFiles(t converge.Target, name, manifest string) (files []converge.File) {
	if name == spec.Scheduler && strings.Contains(manifest, spec.SchedulerConfig) {
		files = schedulerFiles(t)
	}
	return append(files, fileLike(t, &t, spec.ManifestDir+"/"+name+".yaml", manifest)...)
}

// schedulerFiles holds the scheduler's config, if that has to change. A control plane that has none to start from gets kubejet's.
func schedulerFiles(t converge.Target) []converge.File {
	reference, own := referenceOf(t, spec.SchedulerConfig), t.Pods[spec.Scheduler].Files
	if reference == nil {
		return lists.Map(own, func(file spec.PodFile) converge.File {
			return converge.File{Path: file.Path, Content: file.Content, Mode: 0o600, Amended: true}
		})
	}
	// Each beta went with a later minor. The file moves on only with the pod, so that kubespray's own choice is no drift.
	config := reference.Seen.Text(spec.SchedulerConfig)
	if moves := !t.Fresh() && t.Seen.PodVersion(spec.Scheduler).Minor < t.Cluster.Version.Minor; moves && t.Cluster.Version.AtLeast(1, 25) {
		config = schedulerBeta.ReplaceAllString(config, "kubescheduler.config.k8s.io/v1")
	} else if moves {
		config = strings.ReplaceAll(config, "k8s.io/v1beta1", "k8s.io/v1beta2")
	}
	for flag, field := range map[string]string{"leader-elect-lease-duration": "leaseDuration", "leader-elect-renew-deadline": "renewDeadline"} {
		if value := leaderElection(t)[flag]; value != "" {
			config = configfile.AmendYAML(config, vars.Nested("leaderElection."+field, value))
		}
	}
	if len(own) > 0 && t.Cluster.Run.AllSettings {
		config, _ = configfile.SetYAML(config, own[0].Explicit) // a file that cannot be read stays as it is
	}
	return fileLike(t, reference, spec.SchedulerConfig, config)
}

// hostsOwn are the folders that pods mount and each host has by itself.
var hostsOwn = regexp.MustCompile(`^/(etc/(ssl(/certs|/etcd.*)?|pki(/(tls|ca-trust).*)?|ca-certificates|localtime)$|usr/(share|libexec|local/share)/|var/(log|run|lib/etcd)|run|dev|sys|proc|tmp)`)

// copyPodFiles gives a new control plane what the reference node's pods mount: the encryption key, policies, webhooks' configs and the like.
func copyPodFiles(ctx context.Context, job *step.Job, t converge.Target) error {
	args := []string{t.Reference.BinDir, "pod-files"}
	for _, name := range spec.KubePods {
		for _, volume := range facts.ParsePod(t.Reference.Seen.Manifest(name)).Spec.Volumes {
			if volume.HostPath != nil && !hostsOwn.MatchString(path.Clean(volume.HostPath.Path)) {
				args = append(args, path.Clean(volume.HostPath.Path))
			}
		}
	}
	archive, err := job.Hosts[t.Reference.Name].Run(ctx, remote.Command{Name: "read the pods' files", Script: render.Script("give"), Args: args, Secret: true})
	if err != nil {
		return err
	}
	files, err := probe.ReadFiles(archive)
	if err != nil {
		return err
	}
	part := converge.Part{Name: "pod-files", Unchecked: true}
	for path, file := range files {
		part.Files = append(part.Files, converge.File{Path: path, Content: file.Content, Mode: file.Mode, Stale: true, Secret: true, Amended: true})
	}
	return part.Apply(ctx, job, t)
}
