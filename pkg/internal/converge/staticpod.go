package converge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// StaticPod is a pod that the kubelet runs from a file. Its one container has the pod's name.
type StaticPod struct {
	Target Target
	Name   string
	// Health is a URL, or "" for a pod that serves none.
	Health string
	// NewImage says that the image changes, so the old container is never accepted as the result, however long it stays healthy.
	NewImage bool
}

// APIServer is the control plane's own. It is asked at the node's address, since the answer on loopback may be a stand-in's.
func (t Target) APIServer() StaticPod {
	return StaticPod{Target: t, Name: spec.APIServer, Health: configfile.ReadyURL(t.Cluster.API.At(t.Address))}
}

// Manifest is a static pod of our own, on the host's network. It starts with no API, DNS or mirror.
func (p StaticPod) Manifest(app string, container corev1.Container, edit func(*corev1.PodSpec)) []byte {
	container.Name, container.ImagePullPolicy = p.Name, corev1.PullIfNotPresent
	pod := corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, Namespace: metav1.NamespaceSystem, Labels: map[string]string{"k8s-app": app}},
		Spec: corev1.PodSpec{
			HostNetwork: true, Containers: []corev1.Container{container}, PriorityClassName: "system-node-critical",
			// The kubelet cannot look up a class without the API, and would otherwise evict this pod like any other.
			Priority: new(int32(2000001000)),
		},
	}
	if p.Target.Runtime.SELinux {
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{SELinuxOptions: &corev1.SELinuxOptions{Type: spec.Unconfined}}
	}
	edit(&pod.Spec)
	return render.YAML(render.Sparse(pod))
}

// MountHostPath shows a path of the host to a pod's one container, read-only.
func MountHostPath(pod *corev1.PodSpec, name, hostPath, mountPath string) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: hostPath}}})
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: mountPath, ReadOnly: true})
}

// Container is the state of a static pod's newest container.
type Container struct {
	// Pod is the kubelet's hash of the manifest.
	Pod     string
	Running bool
	Attempt int
	ID      string
	// Spec is the kubelet's hash of the container, which changes with its image.
	Spec string
}

// Look reads the container's state from the runtime, so it works with the API down.
func (p StaticPod) Look(ctx context.Context, job *step.Job) (Container, error) {
	out, err := job.Script(ctx, "static-pod", nil, p.Target.BinDir, p.Name, "state")
	var container Container
	if err != nil || strings.TrimSpace(out) == "" {
		return container, err
	}
	var state string
	_, err = fmt.Sscan(out, &container.Pod, &state, &container.Attempt, &container.ID, &container.Spec)
	container.Running = state == "CONTAINER_RUNNING"
	return container, err
}

// Log is the end of the newest container's output.
func (p StaticPod) Log(ctx context.Context, job *step.Job) string {
	out, _ := job.Script(ctx, "static-pod", nil, p.Target.BinDir, p.Name, "log")
	return strings.TrimSpace(out)
}

// Kick removes the containers that have exited, which ends the kubelet's wait of up to five minutes between tries.
func (p StaticPod) Kick(ctx context.Context, job *step.Job) error {
	return job.DoScript(ctx, "static-pod", nil, p.Target.BinDir, p.Name, "kick")
}

// Restart stops the container, so that the kubelet starts it again, and waits until it is healthy. Use it after changing a file that is read
// only at startup.
func (p StaticPod) Restart(ctx context.Context, job *step.Job) error {
	return RestartTogether(ctx, job, p)
}

// RestartTogether is Restart for pods that do not need each other.
func RestartTogether(ctx context.Context, job *step.Job, pods ...StaticPod) error {
	for _, p := range pods {
		if err := p.end(ctx, job, "static-pod", p.Target.BinDir, p.Name, "stop"); err != nil {
			return err
		}
	}
	for _, p := range pods {
		if err := p.AwaitNew(ctx, job, Container{}); err != nil {
			return err
		}
	}
	return nil
}

// Vacate ends the pod, so that the manifest which is written next starts at once.
func (p StaticPod) Vacate(ctx context.Context, job *step.Job, running Container) error {
	if p.Name == spec.Etcd {
		if err := p.Target.APIServer().Suspend(ctx, job); err != nil {
			return err
		}
	}
	return p.end(ctx, job, "vacate-pod", p.Target.BinDir, p.Name, running.Pod)
}

// Suspend stops an API server whose etcd is about to restart. It would keep its clients waiting, and with them the kubelet that is to start the new etcd.
func (p StaticPod) Suspend(ctx context.Context, job *step.Job) error {
	return p.end(ctx, job, "static-pod", p.Target.BinDir, p.Name, "suspend")
}

// end runs a script that ends the container, and passes its work on to another control plane.
func (p StaticPod) end(ctx context.Context, job *step.Job, script string, args ...string) error {
	switch p.Name {
	case spec.APIServer:
		p.Target.StandIn(ctx, job)
	case spec.ControllerManager:
		defer p.passLeaseOn(ctx, job)()
	}
	return job.DoScript(ctx, script, nil, args...)
}

// Revive waits for a pod that does not run now.
func (p StaticPod) Revive(ctx context.Context, job *step.Job) error {
	if err := p.Kick(ctx, job); err != nil {
		return err
	}
	return p.AwaitNew(ctx, job, Container{})
}

// StrayManifests is the refusal for each second file that defines one of the node's static pods, or nil.
func StrayManifests(t Target) (errs error) {
	strays := t.Seen.StrayManifests()
	for _, stray := range slices.Sorted(maps.Keys(strays)) {
		errs = errors.Join(errs, &fail.Problem{
			Kind: fail.Refused, ID: "stray-manifest", Host: t.Name,
			Cause: fmt.Sprintf("%s defines the same pod as %s, and the kubelet may run it in that one's place", stray, path.Base(strays[stray])),
			Next:  fmt.Sprintf("Move it out of %s, then run the same command again.", spec.ManifestDir),
		})
	}
	return errs
}
