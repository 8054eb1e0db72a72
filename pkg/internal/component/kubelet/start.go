package kubelet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file starts a new node's kubelet with the certificate, the kubeconfig and the settings that it keeps.
// It then needs no restart, which could interrupt the creation of a pod, whose name containerd would keep reserved for a minute.

// Joining is what a new node's kubelet gets from the other components.
type Joining struct {
	CA converge.CAReader
	// Taints are those that its Node has from the first moment.
	Taints []corev1.Taint
}

func planStart(t converge.Target, layout Layout, joining Joining) step.Plan {
	install := converge.Part{
		Name: converge.KubeletInstall, Title: "install the kubelet", Programs: program(t), Files: layout.Units(t), Provides: t.Conditions(step.KubeletInstalled),
		Activate: func(ctx context.Context, job *step.Job) error { return enable(ctx, job, t) },
	}

	hasStandIn := false
	start := converge.Part{
		Name: "kubelet-start", Title: "start the kubelet", Files: layout.JoinedFiles(t, joining.Taints),
		Requires: slices.Concat(t.ReadyToStart(), t.Conditions(step.Enrolled, step.ProxyWritten, step.NetworkFilesPlaced)),
		After:    t.Conditions(step.EtcdsTurn), Provides: t.Conditions(step.KubeletStarted),
		Before: func(ctx context.Context, job *step.Job) error { return giveCredentials(ctx, job, t, joining.CA) },
		Activate: func(ctx context.Context, job *step.Job) error {
			// The kubelet itself starts the proxy or the API server that it dials.
			hasStandIn = (!t.ControlPlane || !t.Site.Founding) && t.StandIn(ctx, job)
			return restart(ctx, job, t, 0)
		},
	}
	if t.ControlPlane && !t.Cluster.Etcd.OnHost {
		start.Provides = append(start.Provides, step.EtcdStarted.On(t.Name))
	}

	// The taints come out of its flags, or a Node that is deleted some day would get them back.
	settle := converge.Part{
		Name: "kubelet", Title: "finish the kubelet's start", Files: layout.JoinedFiles(t, nil),
		Requires: t.Conditions(step.KubeletStarted, step.APIReachable), Provides: t.Conditions(step.KubeletSettled),
		Activate: func(ctx context.Context, job *step.Job) error {
			if !t.ControlPlane || hasStandIn {
				return nil
			}
			// It has had no API so far, and so is making no pod. The restart ends its back-off and, after a restore, that of kube-proxy.
			return restart(ctx, job, t, 0, "kube-proxy")
		},
	}
	return slices.Concat(install.Plan(t), start.Plan(t), settle.Plan(t))
}

// giveCredentials spares the kubelet a request for its certificate. Its calls would fail until that is signed, and it would back off.
func giveCredentials(ctx context.Context, job *step.Job, t converge.Target, authority converge.CAReader) error {
	ca, err := authority(ctx, job)
	if err != nil {
		return err
	}
	return install(ctx, job, ca, "client", pki.NodeRequest(t.Name, t.Now(), signingDuration(t)))
}

// signingDuration is the life that the controller manager gives a kubelet's certificate. A site that has turned rotation off relies on it.
func signingDuration(t converge.Target) time.Duration {
	flags := []map[string]string{t.Cluster.ControlPlane.Components[spec.ControllerManager].Args}
	for _, host := range t.Site.Hosts {
		if manifest := host.StaticPod(spec.ControllerManager); manifest != "" {
			flags = append(flags, facts.PodFlags(manifest))
		}
	}
	for _, each := range flags {
		for _, name := range []string{"cluster-signing-duration", "experimental-cluster-signing-duration"} {
			if life, err := time.ParseDuration(each[name]); err == nil {
				return life
			}
		}
	}
	return 365 * 24 * time.Hour
}
