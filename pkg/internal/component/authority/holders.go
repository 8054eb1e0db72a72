package authority

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file finds who has the cluster's CA or a token in a place where kubejet cannot simply replace it.

// restartNote is the annotation of a workload's pods that says for which CA they were restarted.
const restartNote = "kubejet.io/restarted-for"

// Holders are the pods that have read the CA when they started, and the Secrets with tokens that never end.
type Holders struct {
	workloads []*workload
	// alone are the pods that nothing would make again.
	alone  []corev1.Pod
	tokens []corev1.Secret
}

// workload is the owner of pods that have to restart. Where their ReplicaSet has a Deployment, it is that.
type workload struct {
	kube.Workload
	pods []corev1.Pod
}

// FindHolders leaves out the pods that have been restarted for this CA, which may be nil.
func FindHolders(ctx context.Context, client *kube.Client, ca []byte) (found Holders, err error) {
	if found.tokens, err = secretsOfType(ctx, client, corev1.SecretTypeServiceAccountToken); err != nil {
		return found, err
	}
	pods, err := client.PodsOn(ctx, "", "")
	if err != nil {
		return found, err
	}
	deployments, err := deploymentsOfSets(ctx, client)
	byName := map[string]*workload{}
	for _, pod := range pods {
		if kube.PodEnded(&pod) || pod.DeletionTimestamp != nil || !found.readsCA(&pod) || ca != nil && pod.Annotations[restartNote] == step.Digest(ca) {
			continue
		}
		owner, owned := kube.WorkloadOf(&pod)
		if !owned {
			found.alone = append(found.alone, pod)
			continue
		}
		if owner.Node = ""; owner.Kind == "ReplicaSet" && deployments[pod.Namespace+"/"+owner.Name] != "" {
			owner.Kind, owner.Name = "Deployment", deployments[pod.Namespace+"/"+owner.Name]
		}
		if byName[owner.String()] == nil {
			byName[owner.String()] = &workload{Workload: owner}
			found.workloads = append(found.workloads, byName[owner.String()])
		}
		byName[owner.String()].pods = append(byName[owner.String()].pods, pod)
	}
	return found, err
}

// deploymentsOfSets names the Deployment of each ReplicaSet that has one, by the set's namespace and name.
func deploymentsOfSets(ctx context.Context, client *kube.Client) (map[string]string, error) {
	sets, err := client.AppsV1().ReplicaSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	owners := map[string]string{}
	for _, set := range sets.Items {
		if owner := metav1.GetControllerOf(&set); owner != nil && owner.Kind == "Deployment" && owner.APIVersion == "apps/v1" {
			owners[set.Namespace+"/"+set.Name] = owner.Name
		}
	}
	return owners, nil
}

// readsCA reports whether the pod is given the cluster's CA or a token. A static pod never is.
func (h Holders) readsCA(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		switch {
		case volume.Projected != nil:
			return slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
				return source.ServiceAccountToken != nil || source.ConfigMap != nil && source.ConfigMap.Name == rootCAName
			})
		case volume.Secret != nil:
			return slices.ContainsFunc(h.tokens, func(token corev1.Secret) bool {
				return token.Namespace == pod.Namespace && token.Name == volume.Secret.SecretName
			})
		}
		return volume.ConfigMap != nil && volume.ConfigMap.Name == rootCAName
	})
}

// PodChanges list the pods for a plan. They come and go, so they do not count in its hash.
func (h Holders) PodChanges() (changes []step.Change) {
	for _, each := range h.workloads {
		names := lists.Map(each.pods, func(pod corev1.Pod) string { return pod.Name })
		changes = append(changes, shown("later restarts %s: %s", each, strings.Join(names, ", ")))
	}
	for _, pod := range h.alone {
		changes = append(changes, shown("does not restart the pod %s/%s, which nothing would make again; if it uses the API, its owner has to", pod.Namespace, pod.Name))
	}
	return changes
}

// TokenChanges list the old-style tokens for a plan.
func (h Holders) TokenChanges() []step.Change {
	return lists.Map(h.tokens, func(secret corev1.Secret) step.Change {
		return shown("later replaces the token of the service account %s in the Secret %s/%s; any copy of it stops working",
			secret.Annotations[corev1.ServiceAccountNameKey], secret.Namespace, secret.Name)
	})
}

func shown(format string, args ...any) step.Change {
	return step.Change{Action: step.Repair, What: fmt.Sprintf(format, args...), Shown: true}
}
