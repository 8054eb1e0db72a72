package converge

import (
	"context"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// KubeadmAddon installs the manifest that the cluster's own kubeadm prints for an add-on, once it is edited.
// kubeadm gets flags and not the config file, which older releases refuse beside --print-manifest.
func KubeadmAddon(s Scope, args []string, edit func([]*kube.Object) error) Installer {
	return func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
		leader := s.Leader()
		manifest, err := job.On(leader.Name).Shell(ctx, `"$@" --print-manifest`, slices.Concat([]string{leader.Bin("kubeadm"), "init", "phase", "addon"}, args,
			[]string{"--kubernetes-version", s.Cluster.Version.Tag(), "--image-repository", s.Cluster.Images.KubeRepo})...)
		if err != nil {
			return nil, err
		}
		// kubeadm prints some separators with no line break after them.
		objects, err := kube.Decode([]byte(strings.ReplaceAll("\n"+manifest, "\n---", "\n---\n")))
		if err == nil {
			err = edit(objects)
		}
		if err != nil {
			return nil, err
		}
		return ApplyAll(ctx, job, s, objects)
	}
}

// Typed installs objects of our own.
func Typed(s Scope, values ...any) Installer {
	return func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
		objects, err := kube.Objects(values...)
		if err != nil {
			return nil, err
		}
		return ApplyAll(ctx, job, s, objects)
	}
}
