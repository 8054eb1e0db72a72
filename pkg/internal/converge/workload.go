package converge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/lists"

	appsv1 "k8s.io/api/apps/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// configStamp on a pod template restarts the pods when one of their ConfigMaps has changed, and tells new pods from old.
const configStamp = "kubejet.io/config-version"

// rolloutStall is how long a rollout may go without one more pod coming up.
const rolloutStall = 5 * time.Minute

const rolloutStuck = "rollout-stuck"

func stampOf(object *kube.Object) string {
	return kube.Text(object.Object, "spec", "template", "metadata", "annotations", configStamp)
}

func isWorkload(object *kube.Object) bool {
	return object.GetKind() == "DaemonSet" || object.GetKind() == "Deployment"
}

// applyAll applies a manifest, workloads last, and on a running cluster waits for their pods.
// It returns each object as stored, cut down to the fields that were applied.
// A Deployment that names no number of pods keeps the one that it has.
func applyAll(ctx context.Context, job *step.Job, s Scope, objects []*kube.Object) ([]*kube.Object, error) {
	workloads := lists.Filter(objects, isWorkload)
	var stored []*kube.Object
	versions, stamps := "", map[*kube.Object]string{}
	for _, object := range append(lists.Reject(objects, isWorkload), workloads...) {
		object.SetResourceVersion("")
		edit, err := handEdit(ctx, job, s, object)
		if err = errors.Join(err, edit.Redo(object)); err != nil {
			return nil, err
		}
		if isWorkload(object) {
			template, _, _ := unstructured.NestedMap(object.Object, "spec", "template", "spec")
			stamps[object] = versions + "-" + step.Digest(render.JSON(template))
			// A chart may have rendered the annotations as null.
			annotations := []string{"spec", "template", "metadata", "annotations"}
			if written, _, _ := unstructured.NestedFieldNoCopy(object.Object, annotations...); written == nil {
				unstructured.RemoveNestedField(object.Object, annotations...)
			}
			if err := unstructured.SetNestedField(object.Object, stamps[object], append(annotations, configStamp)...); err != nil {
				return nil, err
			}
		}
		var live *kube.Object
		err = job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
			scaled, err := keepReplicas(ctx, client, object)
			if err == nil {
				live, err = client.Apply(ctx, scaled)
			}
			return err
		})
		if kube.AddressTaken(err) {
			live, err = reclaimAddress(ctx, job, object)
		}
		if err != nil {
			return nil, err
		}
		if object.GetKind() == "ConfigMap" {
			versions += live.GetResourceVersion()
		}
		if kube.KeptAsOutline(object) {
			object = kube.Outline(object)
		}
		// Leave the hand edit out of the record, so that later runs still recognise it as a hand edit.
		own := &kube.Object{Object: kube.Project(live.Object, object.Object).(map[string]any)}
		if err := edit.Undo(own); err != nil {
			return nil, err
		}
		stored = append(stored, own)
	}
	// On a cluster that has yet to work, the network check does the waiting.
	if !slices.ContainsFunc(s.All(), Target.Working) {
		return stored, nil
	}
	apply := func(ctx context.Context, client *kube.Client, object *kube.Object) (*kube.Object, error) {
		return client.Apply(ctx, object)
	}
	for _, workload := range workloads {
		if err := awaitPastDownNodes(ctx, job, s, workload, stamps[workload], apply); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// reclaimAddress applies a Service whose cluster IP stayed allocated because a killed run disconnected while creating it. Before 1.33 only the
// API server can free the address, which takes up to four rounds of three minutes.
func reclaimAddress(ctx context.Context, job *step.Job, service *kube.Object) (live *kube.Object, err error) {
	address, _, _ := unstructured.NestedString(service.Object, "spec", "clusterIP")
	err = job.WaitKube(ctx, "the API server to free "+address, 13*time.Minute, func(ctx context.Context, client *kube.Client) error {
		owner, err := client.FreeAddress(ctx, address)
		if err == nil && owner != "" && owner != kube.Describe(service) {
			return step.Hopeless(&fail.Problem{
				ID: "address-taken", Cause: fmt.Sprintf("%s needs the address %s, which %s has", kube.Describe(service), address, owner),
				Next: "Delete that Service and create it again with another address, then run the same command again.",
			})
		} else if err == nil {
			live, err = client.Apply(ctx, service)
		}
		return err
	})
	return live, err
}

func (s Scope) nodesDown() (down int32) {
	for _, node := range s.Site.API.Nodes {
		if !node.Ready {
			down++
		}
	}
	return down
}

// writer stores a workload with another update strategy.
type writer func(context.Context, *kube.Client, *kube.Object) (*kube.Object, error)

// awaitPastDownNodes awaits a rollout with a DaemonSet's maxUnavailable raised by the number of nodes that are down, and then restores it. The pods on
// those nodes count as unavailable, and would otherwise block the rollout.
func awaitPastDownNodes(ctx context.Context, job *step.Job, s Scope, workload *kube.Object, stamp string, write writer) error {
	await := func() error { return awaitRollout(ctx, job, s, workload, stamp) }
	strategy, _, _ := unstructured.NestedString(workload.Object, "spec", "updateStrategy", "type")
	// The API allows no unavailable pods beside a surge.
	surges := rollingLimit(workload, maxSurge, len(s.Site.API.Nodes)) > 0
	if workload.GetKind() != "DaemonSet" || strategy == "OnDelete" || surges || s.nodesDown() == 0 {
		return await()
	}
	apply := func(object *kube.Object) error {
		return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
			_, err := write(ctx, client, object)
			return err
		})
	}
	wider := workload.DeepCopy()
	if unstructured.SetNestedField(wider.Object, int64(s.nodesDown())+atOnce(workload, len(s.Site.API.Nodes)), maxUnavailable...) != nil {
		return await()
	}
	if err := apply(wider); err != nil {
		return err
	}
	return errors.Join(await(), apply(workload))
}

var (
	maxUnavailable = []string{"spec", "updateStrategy", "rollingUpdate", "maxUnavailable"}
	maxSurge       = []string{"spec", "updateStrategy", "rollingUpdate", "maxSurge"}
)

// rollingLimit is one of those two as a number of pods. It is 0 if it is unset.
func rollingLimit(set *kube.Object, field []string, nodes int) int {
	setting, _, _ := unstructured.NestedFieldNoCopy(set.Object, field...)
	count, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(fmt.Sprint(setting))), nodes, true) // an unset value is no number
	return count
}

// atOnce is how many pods a DaemonSet replaces together. The default is 1.
func atOnce(set *kube.Object, nodes int) int64 {
	return int64(max(rollingLimit(set, maxUnavailable, nodes), 1))
}

// keepReplicas fills in the replicas of a Deployment that sets none. It keeps the live number. A new Deployment gets one pod, and a new CoreDNS
// two, as with kubeadm.
func keepReplicas(ctx context.Context, client *kube.Client, object *kube.Object) (*kube.Object, error) {
	if _, named, _ := unstructured.NestedInt64(object.Object, "spec", "replicas"); named || object.GetKind() != "Deployment" {
		return object, nil
	}
	replicas := int64(1)
	if object.GetName() == "coredns" {
		replicas = 2
	}
	if live, err := client.Get(ctx, object); err == nil {
		replicas, _, _ = unstructured.NestedInt64(live.Object, "spec", "replicas")
	} else if kube.IgnoreNotFound(err) != nil {
		return nil, err
	}
	scaled := object.DeepCopy()
	return scaled, unstructured.SetNestedField(scaled.Object, replicas, "spec", "replicas")
}

func awaitRollout(ctx context.Context, job *step.Job, s Scope, workload *kube.Object, stamp string) error {
	down := s.nodesDown()
	labels, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	stuck := func(cause, detail string) error {
		return &fail.Problem{
			ID: rolloutStuck, Cause: cause, Detail: detail,
			Next: fmt.Sprintf("See why with `kubectl -n %s get pods -o wide` on a control plane, correct it, and run the same command again.",
				workload.GetNamespace()),
		}
	}
	for best, lookedAt := int32(-1), time.Now(); ; {
		before := best
		err := job.WaitKube(ctx, kube.Describe(workload), rolloutStall, func(ctx context.Context, client *kube.Client) error {
			done, wanted, err := rolloutProgress(ctx, client, workload, down)
			if err == nil && done < wanted {
				best, err = max(best, done), fmt.Errorf("%d of %d pods are new and ready", done, wanted)
			}
			if err != nil && time.Since(lookedAt) > 5*time.Second {
				lookedAt = time.Now()
				if pod := client.Crashing(ctx, workload.GetNamespace(), labels, configStamp, stamp); pod != nil {
					return step.Hopeless(stuck("a new pod of "+kube.Describe(workload)+" exits as soon as it starts", client.ExplainPod(ctx, pod)))
				}
			}
			return err
		})
		if !step.TimedOut(err) {
			return err
		}
		if best <= max(before, 0) {
			return stuck(err.Error(), "")
		}
	}
}

// rolloutProgress returns how many of a workload's pods are new and available, and how many are wanted. DaemonSet pods on nodes that are down do
// not count.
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
