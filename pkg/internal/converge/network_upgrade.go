package converge

import (
	"context"
	"errors"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"

	rbacv1 "k8s.io/api/rbac/v1"
)

// This file takes a pod network that another tool installed to a newer version. Its pods keep their settings, and get new images.

// definitionsApplied is the state in which the API has the new version's kinds and rights.
var definitionsApplied = step.Condition{State: "the network's definitions applied"}

// MovesNetwork reports whether an adopted network is to get a newer version.
func (s Scope) MovesNetwork() bool {
	return !s.Site.Manages(facts.PodNetwork) && len(s.Cluster.Network.Downloads()) > 0
}

// WithNetworkImages extends the amendment to give its containers the network's new images, after the new CRDs and RBAC rules are applied. roles
// maps the last part of an image's repository to the image's role.
func (a Amendment) WithNetworkImages(s Scope, roles map[string]string) Amendment {
	if !s.MovesNetwork() {
		return a
	}
	edit := a.Edit
	a.Requires, a.Pulls = append(slices.Clone(a.Requires), definitionsApplied), s.Cluster.Network.Images()
	a.Edit = func(pod *corev1.PodSpec) {
		if edit != nil {
			edit(pod)
		}
		for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
			for i, container := range containers {
				if image := s.Cluster.Network.Image(roles[path.Base(spec.SplitImage(container.Image).Repo)]); image.Repo != "" {
					containers[i].Image = image.String()
				}
			}
		}
	}
	return a
}

// PlanDefinitions is the step that gives the API the kinds, accounts and rights in the new version's manifest.
// The rights are added under names of kubejet's own. Those that the old pods rely on stay, and so do those that the site has added.
func PlanDefinitions(s Scope, namespace string) step.Plan {
	if !s.MovesNetwork() {
		return nil
	}
	network := s.Cluster.Network
	read := func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
		plugin := Plugin{Name: network.Plugin, Build: func(manifest []byte) ([]*kube.Object, error) { return definitionsIn(manifest, namespace) }}
		if err := job.Store.Fetch(ctx, network.Manifest, s.Leader().Origin(job.Env)); err != nil {
			return nil, err
		}
		return plugin.build(ctx, job, s)
	}
	return step.Plan{{
		Name: "network-definitions", Title: "prepare the API for " + network.Plugin + " " + network.Manifest.Version, Downloads: network.Downloads(),
		Changes:  []step.Change{{Action: step.Update, What: "its CustomResourceDefinitions"}, {Action: step.Create, What: "the accounts and rights that this version needs"}},
		Requires: []step.Condition{step.APIUp}, Provides: []step.Condition{definitionsApplied},
		Try: func(ctx context.Context, job *step.Job) error {
			_, err := read(ctx, job)
			return err
		},
		Run: func(ctx context.Context, job *step.Job) error {
			objects, err := read(ctx, job)
			if err == nil {
				_, err = applyAll(ctx, job, s, objects)
			}
			return err
		},
	}}
}

func definitionsIn(manifest []byte, namespace string) (definitions []*kube.Object, err error) {
	objects, err := kube.Decode(manifest)
	for _, object := range objects {
		switch object.GetKind() {
		case kube.DefinitionKind:
		case "ServiceAccount":
			object.SetNamespace(namespace)
		case "ClusterRole":
			object.SetName("kubejet:" + object.GetName())
		case "ClusterRoleBinding":
			object.SetName("kubejet:" + object.GetName())
			err = errors.Join(err, kube.Edit([]*kube.Object{object}, object.GetKind(), object.GetName(), func(binding *rbacv1.ClusterRoleBinding) error {
				binding.RoleRef.Name = "kubejet:" + binding.RoleRef.Name
				for i := range binding.Subjects {
					binding.Subjects[i].Namespace = namespace
				}
				return nil
			}))
		default:
			continue
		}
		definitions = append(definitions, object)
	}
	if err == nil && len(definitions) == 0 {
		err = errors.New("it has no account and no rights for the network's pods")
	}
	return definitions, err
}
