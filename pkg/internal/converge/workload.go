package converge

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// configStamp on a pod template restarts the pods exactly when one of their ConfigMaps has changed.
const configStamp = "kubejet.io/config-version"

// rolloutStall is how long a rollout may go without one more pod coming up.
const rolloutStall = 5 * time.Minute

func isWorkload(object *kube.Object) bool {
	return object.GetKind() == "DaemonSet" || object.GetKind() == "Deployment"
}

// ApplyAll applies a manifest, workloads last, and on a running cluster waits for their pods.
// It returns each object as stored, cut down to the fields that were applied.
func ApplyAll(ctx context.Context, job *step.Job, s Scope, objects []*kube.Object) ([]*kube.Object, error) {
	workloads := slices.DeleteFunc(slices.Clone(objects), func(o *kube.Object) bool { return !isWorkload(o) })
	var stored []*kube.Object
	stamp := ""
	for _, object := range append(slices.DeleteFunc(slices.Clone(objects), isWorkload), workloads...) {
		object.SetResourceVersion("")
		if isWorkload(object) {
			if err := unstructured.SetNestedField(object.Object, stamp, "spec", "template", "metadata", "annotations", configStamp); err != nil {
				return nil, err
			}
		}
		var live *kube.Object
		err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) (err error) {
			live, err = client.Apply(ctx, object)
			return err
		})
		if err != nil {
			return nil, err
		}
		if object.GetKind() == "ConfigMap" {
			stamp += live.GetResourceVersion()
		}
		stored = append(stored, &kube.Object{Object: kube.Project(live.Object, object.Object).(map[string]any)})
	}
	// On a cluster that has yet to work, the network check does the waiting.
	if !slices.ContainsFunc(s.All(), Target.Working) {
		return stored, nil
	}
	for _, workload := range workloads {
		if err := awaitRollout(ctx, job, s, workload); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func awaitRollout(ctx context.Context, job *step.Job, s Scope, workload *kube.Object) error {
	down := int32(0)
	for _, node := range s.Site.API.Nodes {
		if !node.Ready {
			down++
		}
	}
	for best := int32(-1); ; {
		before := best
		err := job.WaitKube(ctx, kube.Describe(workload), rolloutStall, func(ctx context.Context, client *kube.Client) error {
			done, wanted, err := rolloutProgress(ctx, client, workload, down)
			if err == nil && done < wanted {
				best, err = max(best, done), fmt.Errorf("%d of %d pods are new and ready", done, wanted)
			}
			return err
		})
		if !step.TimedOut(err) {
			return err
		}
		if best <= max(before, 0) {
			return &fail.Problem{
				ID: "rollout-stuck", Cause: err.Error(),
				Next: fmt.Sprintf("See why with `kubectl -n %s get pods -o wide` on a control plane, correct it, and run the same command again.",
					workload.GetNamespace()),
			}
		}
	}
}

// rolloutProgress leaves out the DaemonSet pods of the nodes that are down.
func rolloutProgress(ctx context.Context, client *kube.Client, workload *kube.Object, down int32) (done, wanted int32, err error) {
	if workload.GetKind() == "DaemonSet" {
		var set *appsv1.DaemonSet
		set, err = client.AppsV1().DaemonSets(workload.GetNamespace()).Get(ctx, workload.GetName(), metav1.GetOptions{})
		if err != nil || set.Status.ObservedGeneration < set.Generation {
			return 0, 1, err
		}
		return min(set.Status.UpdatedNumberScheduled, set.Status.NumberAvailable), set.Status.DesiredNumberScheduled - down, nil
	}
	deployment, err := client.AppsV1().Deployments(workload.GetNamespace()).Get(ctx, workload.GetName(), metav1.GetOptions{})
	if err != nil || deployment.Status.ObservedGeneration < deployment.Generation {
		return 0, 1, err
	}
	old := deployment.Status.Replicas - deployment.Status.UpdatedReplicas
	return max(0, deployment.Status.AvailableReplicas-old), *deployment.Spec.Replicas, nil
}
