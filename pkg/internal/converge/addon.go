package converge

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// KubeadmAddon returns an Installer that takes an add-on's manifest from the cluster's own kubeadm, passes it to edit and applies it. args[0]
// names the add-on, and kind is its workload's kind. kubeadm gets flags, since older releases refuse a config file together with
// --print-manifest.
func KubeadmAddon(s Scope, kind string, args []string, edit func([]*kube.Object) error) Installer {
	return func(ctx context.Context, job *step.Job) (objects []*kube.Object, err error) {
		leader := s.Leader()
		kubeadm := func(more ...string) (string, error) {
			return job.On(leader.Name).Shell(ctx, `"$@"`, slices.Concat([]string{leader.Bin("kubeadm"), "init", "phase", "addon"}, args,
				[]string{"--kubernetes-version", s.Cluster.Version.Tag(), "--image-repository", s.Cluster.Images.Kube.Repo}, more)...)
		}
		if s.Cluster.Version.AtLeast(1, 25) {
			var manifest string
			if manifest, err = kubeadm("--print-manifest"); err == nil {
				// kubeadm prints some separators with no line break after them.
				objects, err = kube.Decode([]byte(strings.ReplaceAll("\n"+manifest, "\n---", "\n---\n")))
			}
		} else if objects, err = liveAddon(ctx, job, kind, args[0]); apierrors.IsNotFound(err) {
			// kubeadm before 1.25 cannot print the manifest, and would overwrite an existing add-on's settings. So it runs only to create a
			// missing add-on.
			if _, err = kubeadm(); err == nil {
				objects, err = liveAddon(ctx, job, kind, args[0])
			}
		}
		if err == nil {
			err = edit(objects)
		}
		if err != nil {
			return nil, err
		}
		return applyAll(ctx, job, s, objects)
	}
}

// liveAddon is an add-on's ConfigMap and workload as they are stored, less what the server has added.
func liveAddon(ctx context.Context, job *step.Job, kind, name string) ([]*kube.Object, error) {
	objects := []*kube.Object{kube.Reference("v1", "ConfigMap", metav1.NamespaceSystem, name), kube.Reference("apps/v1", kind, metav1.NamespaceSystem, name)}
	return objects, job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		for _, object := range objects {
			live, err := client.Get(ctx, object)
			if err != nil {
				return err
			}
			object.SetLabels(live.GetLabels())
			for _, field := range []string{"data", "spec"} {
				if value, has := live.Object[field]; has {
					object.Object[field] = value
				}
			}
		}
		return nil
	})
}

// Typed returns an Installer that applies objects which kubejet builds from Go types.
func Typed(s Scope, values ...any) Installer {
	return func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
		objects, err := kube.Objects(values...)
		if err != nil {
			return nil, err
		}
		return applyAll(ctx, job, s, objects)
	}
}
