// Package apiproxy runs nginx on each worker's loopback, balancing over all control planes.
package apiproxy

import (
	"bytes"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	podName      = "nginx-proxy"
	manifestFile = spec.ManifestDir + "/nginx-proxy.yml"
)

// Plan is the steps for one node. A control plane needs no proxy: its own API server has the port.
func Plan(t converge.Target) step.Plan {
	if t.ControlPlane {
		return nil
	}
	pod := converge.StaticPod{Target: t, Name: podName, Health: configfile.URL(t.Cluster.API.Endpoint()) + "/readyz"}
	wanted := manifest(t)
	part := converge.Part{
		Name: "api-proxy", Title: "set up the local API proxy",
		Files: []converge.File{
			{Path: t.ProxyDir + "/nginx.conf", Content: render.Template("nginx.conf", t.Cluster.API)},
			{Path: manifestFile, Content: wanted, Mode: 0o600},
		},
	}
	if t.Fresh() {
		part.Gives = t.Marks(step.ProxyWritten)
		return append(part.Plan(t), step.Step{
			Name: "api-proxy-check", Host: t.Name, Title: "reach the API through the local proxy",
			Needs: t.Marks(step.KubeletStarted), Gives: t.Marks(step.APIAtHand, step.Changed),
			Run: func(ctx context.Context, job *step.Job) error { return await(ctx, job, pod) },
		})
	}
	if !t.Seen.Health.API {
		part.Faults = []step.Change{converge.Fault("the API does not answer through the proxy")}
	}
	part.Restarts, part.Running = "the API proxy", t.Seen.Health.API
	part.Needs, part.Gives = t.Marks(step.KubeletSettled, step.RuntimeUp, step.ImagesPulled), t.Marks(step.APIAtHand)
	var before converge.Container
	part.Before = func(ctx context.Context, job *step.Job) (err error) {
		before, err = pod.Look(ctx, job)
		return err
	}
	part.Reactivate = func(ctx context.Context, job *step.Job) error { return reload(ctx, job, pod) }
	part.Activate = part.Reactivate
	if t.Seen.Health.API && !bytes.Equal(t.Seen.Files[manifestFile].Content, wanted) {
		part.Activate = func(ctx context.Context, job *step.Job) error {
			if err := pod.AwaitNew(ctx, job, before); err != nil {
				return err
			}
			return reload(ctx, job, pod)
		}
	}
	return part.Plan(t)
}

// reload has a running nginx read its config again, which closes no port.
func reload(ctx context.Context, job *step.Job, pod converge.StaticPod) error {
	container, err := pod.Look(ctx, job)
	if err == nil && container.Running {
		_, err = job.Script(ctx, "reload-nginx", nil, container.ID)
		err = pod.Explain(ctx, job, err)
	} else if err == nil {
		err = pod.Kick(ctx, job)
	}
	if err != nil {
		return err
	}
	return await(ctx, job, pod)
}

// manifest is a pod that starts with no API, DNS or mirror.
func manifest(t converge.Target) []byte {
	return render.YAML(render.Sparse(corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: podName, Namespace: metav1.NamespaceSystem, Labels: map[string]string{"k8s-app": "kube-nginx"}},
		Spec: corev1.PodSpec{
			HostNetwork:       true,
			PriorityClassName: "system-node-critical",
			// The kubelet cannot look up a class without the API, and would otherwise evict the proxy like any pod.
			Priority: new(int32(2000001000)),
			Containers: []corev1.Container{{
				Name: podName, Image: t.Cluster.Images.Nginx.String(), ImagePullPolicy: corev1.PullIfNotPresent,
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
					corev1.ResourceCPU: resource.MustParse("25m"), corev1.ResourceMemory: resource.MustParse("32Mi"),
				}},
				VolumeMounts: []corev1.VolumeMount{{Name: "config", MountPath: "/etc/nginx", ReadOnly: true}},
			}},
			Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: t.ProxyDir}}}},
		},
	}))
}
