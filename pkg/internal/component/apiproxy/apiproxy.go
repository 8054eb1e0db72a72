// Package apiproxy gives each node its way to the API: a proxy on a worker's loopback that balances over all
// control planes, or the site's own balancer.
package apiproxy

import (
	"bytes"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const partName = "api-proxy"

// kind is what differs between the proxies.
type kind struct{ pod, app, manifestPath, config, mountPath string }

var kinds = map[string]kind{
	spec.Nginx:   newKind(spec.Nginx, "kube-nginx", "/etc/nginx"),
	spec.HAProxy: newKind(spec.HAProxy, "kube-haproxy", "/usr/local/etc/haproxy"),
}

func newKind(name, app, mountPath string) kind {
	proxy := &spec.Proxy{Kind: name}
	return kind{proxy.Pod(), app, proxy.Manifest(), proxy.ConfigName(), mountPath}
}

// Layout turns the proxy's files as kubejet would write them into those that a worker is to have.
type Layout interface {
	// Files returns all files that may have to change, and the content that the manifest will have afterwards.
	Files(t converge.Target, config, manifest converge.File) (files []converge.File, wanted []byte)
	// Relisted is only what has to change for the proxy to list the cluster's control planes.
	Relisted(t converge.Target, config converge.File) []converge.File
}

// Own is the layout of a cluster that kubejet built.
type Own struct{}

// Files returns the config and the manifest unchanged.
func (Own) Files(_ converge.Target, config, manifest converge.File) ([]converge.File, []byte) {
	return []converge.File{config, manifest}, manifest.Content
}

// Relisted returns the whole config file, which holds the list of control planes.
func (Own) Relisted(_ converge.Target, config converge.File) []converge.File {
	return []converge.File{config}
}

// Plan is the steps for one node. A control plane needs no proxy: its own API server has the port.
// A worker's proxy is given a joining control plane only after the conditions in joined hold, which mean that its API server serves.
func Plan(t converge.Target, layout Layout, joined []step.Condition) step.Plan {
	if t.Cluster.API.Proxy == nil {
		return planBalancer(t)
	} else if t.ControlPlane {
		return nil
	}
	proxy := kinds[t.Cluster.API.Proxy.Kind]
	pod := proxy.on(t)
	manifest := converge.File{Path: proxy.manifestPath, Content: proxy.manifest(pod), Mode: 0o600}
	part := converge.Part{Name: partName, Title: "set up the local API proxy", Prune: t.Site.Manages(facts.Manifests)}
	part.Files, manifest.Content = layout.Files(t, proxy.configFile(t), manifest)
	if t.Fresh() {
		part.Provides = t.Conditions(step.ProxyWritten)
		return append(part.Plan(t), step.Step{
			Name: "api-proxy-check", Host: t.Name, Title: "reach the API through the local proxy",
			Requires: t.Conditions(step.KubeletStarted), Provides: t.Conditions(step.APIReachable, step.Changed),
			Run: func(ctx context.Context, job *step.Job) error { return awaitFirst(ctx, job, pod) },
		})
	}
	if !t.Seen.Health.API {
		part.Faults = []step.Change{converge.Fault("the API does not answer through the proxy")}
	}
	part.Conflict = converge.StrayManifests(t)
	part.Restarts, part.Running = "the API proxy", t.Seen.Health.API
	part.Requires, part.Provides = append(t.Conditions(step.KubeletSettled, step.RuntimeUp, step.ImagesPulled), joined...), t.Conditions(step.APIReachable, step.ProxyRunning)
	var before converge.Container
	part.Before = func(ctx context.Context, job *step.Job) (err error) {
		before, err = pod.Look(ctx, job)
		return err
	}
	// If the kind of proxy changes (nginx or HAProxy), a rollback brings the former kind back, so that is the pod to reload.
	former := pod
	for _, other := range kinds {
		if slices.Contains(t.Seen.Owned[part.Name], other.manifestPath) && other != proxy {
			former.Name = other.pod
		}
	}
	part.Reactivate = func(ctx context.Context, job *step.Job) error { return reload(ctx, job, former) }
	part.Activate = func(ctx context.Context, job *step.Job) error {
		if t.Seen.Health.API && !bytes.Equal(t.Seen.Files[manifest.Path].Content, manifest.Content) {
			if err := pod.AwaitNew(ctx, job, before); err != nil {
				return err
			}
		}
		return reload(ctx, job, pod)
	}
	return part.Plan(t)
}

// reload has a running proxy read its config again, which closes no port.
func reload(ctx context.Context, job *step.Job, pod converge.StaticPod) error {
	container, err := pod.Look(ctx, job)
	if err == nil && container.Running {
		signal := "HUP"
		if pod.Name == kinds[spec.HAProxy].pod {
			signal = "USR2"
		}
		if err = job.DoScript(ctx, "reload-proxy", nil, container.ID, signal); err != nil && ended(ctx, job, pod, container) {
			return await(ctx, job, pod)
		}
		err = pod.Explain(ctx, job, err)
	} else if err == nil {
		err = pod.Kick(ctx, job)
	}
	if err != nil {
		return err
	}
	return await(ctx, job, pod)
}

// ended reports whether the container has stopped or been replaced, as happens after its manifest was deleted. The next one reads the new config.
func ended(ctx context.Context, job *step.Job, pod converge.StaticPod, container converge.Container) bool {
	now, err := pod.Look(ctx, job)
	return err == nil && (now.ID != container.ID || !now.Running)
}

func (k kind) on(t converge.Target) converge.StaticPod {
	return converge.StaticPod{Target: t, Name: k.pod, Health: configfile.ReadyURL(t.Cluster.API.Endpoint())}
}

func (k kind) configFile(t converge.Target) converge.File {
	return converge.File{Path: t.ProxyDir + "/" + k.config, Content: render.Template(k.config, t.Cluster.API)}
}

func (k kind) manifest(pod converge.StaticPod) []byte {
	settings := pod.Target.Cluster.API.Proxy
	container := corev1.Container{Image: settings.Image.String(), Resources: corev1.ResourceRequirements{Requests: settings.Requests}}
	// HAProxy's image runs as a user of its own, whom the kernel gives no port below 1024 even with the capability.
	privileged := func(port int) bool { return port > 0 && port < 1024 }
	if settings.Kind == spec.HAProxy && (privileged(pod.Target.Cluster.API.Port) || privileged(settings.HealthPort)) {
		container.SecurityContext = &corev1.SecurityContext{
			RunAsUser: new(int64(0)), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_BIND_SERVICE"}},
		}
	}
	return pod.Manifest(k.app, container, func(own *corev1.PodSpec) { converge.MountHostPath(own, "config", pod.Target.ProxyDir, k.mountPath) })
}
