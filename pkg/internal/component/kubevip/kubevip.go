// Package kubevip runs kube-vip on the control planes, where it holds an address for the API or for Services.
package kubevip

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	name         = "kube-vip"
	manifestFile = spec.ManifestDir + "/kube-vip.yml"
)

// Plan is the step for one node.
func Plan(t converge.Target) step.Plan {
	// A manifest that another tool wrote is edited, and never replaced or deleted.
	theirs := t.Keeps(facts.Manifests) && t.Seen.Text(manifestFile) != "" && !t.Added() && t.Seen.Text(spec.StateDir+"/written"+manifestFile) == ""
	if !t.ControlPlane || theirs && t.VIP == nil {
		return nil
	}
	part := converge.Part{Name: name, Title: "take kube-vip off", Restarts: name, Prune: true}
	if t.VIP == nil {
		return part.Plan(t)
	}
	pod := converge.StaticPod{Target: t, Name: name}
	_, installed := t.Seen.Files[manifestFile]
	part.Title, part.Running = "set up kube-vip", installed
	// The manifest may hold a BGP peer's password, and then counts as secret.
	wanted := manifest(pod)
	part.Files = []converge.File{{Path: manifestFile, Content: wanted, Mode: 0o600, Secret: strings.Contains(t.Seen.Text(manifestFile)+string(wanted), "bgp_")}}
	if theirs {
		part.Prune, part.Files[0].Content, part.Files[0].Amended, part.Files[0].Mode = false, amended(t), true, t.Seen.Files[manifestFile].Mode
	}
	// kube-vip uses admin.conf, which has its rights only once kubeadm's config is uploaded.
	if part.Requires = append(t.Conditions(step.APIReachable, step.ImagesPulled), step.Joinable); t.Site.Founding {
		part.Provides = t.Conditions(step.BalancerUp)
	}
	var before converge.Container
	part.Before = func(ctx context.Context, job *step.Job) (err error) {
		before, err = pod.Look(ctx, job)
		return err
	}
	part.Reactivate = pod.Revive
	part.Activate = func(ctx context.Context, job *step.Job) error {
		if err := pod.AwaitNew(ctx, job, before); err != nil {
			return err
		}
		return awaitAddress(ctx, job, pod)
	}
	return part.Plan(t)
}

// amended is another tool's manifest with the explicit settings and version.
func amended(t converge.Target) []byte {
	return []byte(configfile.AmendPod(t.Seen.Text(manifestFile), func(pod *corev1.Pod) {
		container := &pod.Spec.Containers[0]
		if t.Sets.Any("kube_vip_version", "kube_vip_image_tag") && !strings.HasSuffix(container.Image, ":"+t.VIP.Image.Tag) {
			container.Image = t.VIP.Image.String()
		}
		for _, name := range slices.Sorted(maps.Keys(t.VIP.Explicit)) {
			// Kubespray leaves out a switch that is off.
			has := slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool { return variable.Name == name })
			if t.Cluster.Run.AllSettings && (has || t.VIP.Explicit[name] != "false") {
				configfile.SetEnv(container, name, t.VIP.Explicit[name])
			}
		}
	}))
}

func awaitAddress(ctx context.Context, job *step.Job, pod converge.StaticPod) error {
	endpoint := spec.Endpoint{Host: pod.Target.VIP.APIAddress, Port: pod.Target.Cluster.API.Port}
	if endpoint.Host == "" {
		return nil
	}
	err := job.Wait(ctx, "kube-vip's address", 2*time.Minute, func(ctx context.Context) error { return job.Healthy(ctx, configfile.ReadyURL(endpoint)) })
	if !step.TimedOut(err) {
		return err
	}
	return &fail.Problem{
		ID: "vip-down", Cause: "the API does not answer at kube-vip's address " + endpoint.String(), Detail: pod.Log(ctx, job), Err: err,
		Next: "Check that kube_vip_address is free and on the network of kube_vip_interface, then run the same command again.",
	}
}

func manifest(pod converge.StaticPod) []byte {
	settings := pod.Target.VIP
	container := corev1.Container{
		Image: settings.Image.String(), Args: []string{"manager"}, Env: []corev1.EnvVar{{Name: "vip_nodename", Value: pod.Target.Name}},
		SecurityContext: &corev1.SecurityContext{
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_ADMIN", "NET_RAW"}},
		},
	}
	if settings.Privileged {
		container.SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	}
	for _, key := range slices.Sorted(maps.Keys(settings.Settings)) {
		container.Env = append(container.Env, corev1.EnvVar{Name: key, Value: kube.Literal(settings.Settings[key])})
	}
	return pod.Manifest(name, container, func(own *corev1.PodSpec) {
		// kube-vip dials the name "kubernetes", which this alias points at the host's own API server.
		own.HostAliases = []corev1.HostAlias{{IP: "127.0.0.1", Hostnames: []string{kube.ServerName}}}
		converge.MountHostPath(own, "kubeconfig", spec.AdminConf, spec.AdminConf)
	})
}
