package authority

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file restarts pods, since a program reads the cluster's CA only when it starts.

// atOnce is how many workloads restart, or how many calls are made, at the same time.
const atOnce = 8

var podsRestarted = step.Condition{State: "pods restarted"}

// RestartPods is the step that replaces every pod which may have an older CA in its memory. unready is the id of a workload that does not come back.
func RestartPods(s converge.Scope, unready string) step.Step {
	return step.Step{
		Name: "restart-pods", Title: "restart the pods that use the API", Restarts: "the pods, each workload by its own rules for an update",
		Requires: []step.Condition{Published}, Provides: []step.Condition{podsRestarted},
		Run: func(ctx context.Context, job *step.Job) error {
			var holders Holders
			err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) (err error) {
				holders, err = FindHolders(ctx, client, s.Site.CA)
				return err
			})
			// The network's agents and kube-proxy go first and one after the other, since every new pod relies on them.
			isAgent := func(w *workload) bool { return w.Kind == "DaemonSet" && w.pods[0].Spec.HostNetwork }
			restart := func(w *workload) error {
				return w.explain(job, w.restart(ctx, job, step.Digest(s.Site.CA), s.Cluster.Drain.Limit()), unready, s.Cluster.Run.SkipWorkloads)
			}
			for _, agent := range lists.Filter(holders.workloads, isAgent) {
				if err == nil {
					err = restart(agent)
				}
			}
			if err != nil {
				return err
			}
			return errors.Join(lists.InParallel(atOnce, lists.Reject(holders.workloads, isAgent), restart)...)
		},
	}
}

// ReplacePods is RestartPods after a restore. The pods have only just started, with a CA that is of no use, so none is kept up or waited for.
func ReplacePods(s converge.Scope) step.Step {
	return step.Step{
		Name: "replace-pods", Title: "restart the pods that use the API", Restarts: "the pods, all at once", Requires: []step.Condition{Published},
		Run: func(ctx context.Context, job *step.Job) error {
			// Use the step's context: a large cluster's pods take longer than the limit of one call.
			return job.Kube(ctx, func(_ context.Context, client *kube.Client) error {
				holders, err := FindHolders(ctx, client, nil)
				var pods []corev1.Pod
				for _, each := range holders.workloads {
					pods = append(pods, each.pods...)
				}
				return errors.Join(err, errors.Join(lists.InParallel(atOnce, pods, func(pod corev1.Pod) error {
					return kube.IgnoreNotFound(client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}))
				})...))
			})
		},
	}
}

func (w *workload) explain(job *step.Job, err error, id string, waived bool) error {
	if !step.TimedOut(err) {
		return err
	}
	problem := &fail.Problem{
		ID: id, Cause: err.Error(),
		Next: fmt.Sprintf("See why with `kubectl -n %s get pods -o wide`, then run the same command again. To go on without it, add --ignore-check %s.", w.Namespace, id),
	}
	if !waived {
		return problem
	}
	job.Warn(problem, "Going on, as --ignore-check asks.")
	return nil
}

// restart has the workload roll out anew where that keeps it up, and otherwise evicts its pods one at a time. The limit is for each pod.
func (w *workload) restart(ctx context.Context, job *step.Job, note string, limit time.Duration) error {
	var selector string
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) (err error) {
		selector, err = w.rollOut(ctx, client, note)
		return kube.IgnoreNotFound(err)
	})
	if err != nil {
		return err
	}
	if selector != "" {
		return w.awaitRollOut(ctx, job, selector, limit)
	}
	for i := range w.pods {
		if err := w.evict(ctx, job, &w.pods[i], limit); err != nil {
			return err
		}
	}
	return nil
}

// rollOut gives the selector of the workload's pods, or "" for one that does not replace them a few at a time by itself.
func (w *workload) rollOut(ctx context.Context, client *kube.Client, note string) (string, error) {
	if w.APIVersion != "apps/v1" {
		return "", nil
	}
	object, err := client.Get(ctx, kube.Reference(w.APIVersion, w.Kind, w.Namespace, w.Name))
	if err != nil {
		return "", err
	}
	// These are the fields of a Deployment, a StatefulSet and a DaemonSet alike.
	var found struct {
		Spec struct {
			Paused         bool
			Selector       *metav1.LabelSelector
			Strategy       struct{ Type string }
			UpdateStrategy struct {
				Type          string
				RollingUpdate struct{ Partition int }
			}
		}
	}
	if err := json.Unmarshal(render.JSON(object.Object), &found); err != nil {
		return "", err
	}
	rules := found.Spec
	if cmp.Or(rules.Strategy.Type, rules.UpdateStrategy.Type) != "RollingUpdate" || rules.Paused || rules.UpdateStrategy.RollingUpdate.Partition > 0 {
		return "", nil
	}
	patch := json.RawMessage(fmt.Sprintf(`{"spec": {"template": {"metadata": {"annotations": {%q: %q}}}}}`, restartNote, note))
	_, err = client.Patch(ctx, object, patch)
	return metav1.FormatLabelSelector(rules.Selector), err
}

// awaitRollOut returns once no old pod serves, and as many new ones do. A pod that was not ready is not waited for.
func (w *workload) awaitRollOut(ctx context.Context, job *step.Job, selector string, limit time.Duration) error {
	isOld := func(pod corev1.Pod) bool {
		return slices.ContainsFunc(w.pods, func(old corev1.Pod) bool { return old.UID == pod.UID })
	}
	serving := func(pod corev1.Pod) bool { return kube.Serving(&pod) }
	w.Ready = int64(len(lists.Filter(w.pods, serving)))
	for left := int64(math.MaxInt64); left > 0; {
		// Each wait ends with one more pod replaced, so that a large workload gets more time than a small one.
		err := job.WaitKube(ctx, w.String(), limit, func(ctx context.Context, client *kube.Client) error {
			list, err := client.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
			if err != nil {
				return err
			}
			wanted, err := client.Wanted(ctx, w.Workload)
			if err != nil {
				return err
			}
			ready := lists.Filter(list.Items, serving)
			old := int64(len(lists.Filter(ready, isOld)))
			lacking := max(0, min(w.Ready, wanted)-(int64(len(ready))-old))
			if old+lacking >= left {
				return fmt.Errorf("%d old pod(s) still serve, and %d new one(s) are not ready", old, lacking)
			}
			left = old + lacking
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// evict keeps to the pod's disruption budget, and returns once its workload has as many ready pods as before.
func (w *workload) evict(ctx context.Context, job *step.Job, pod *corev1.Pod, limit time.Duration) error {
	owner, _ := kube.WorkloadOf(pod)
	err := job.WaitKube(ctx, w.String()+" to let "+pod.Name+" go", limit, func(ctx context.Context, client *kube.Client) (err error) {
		if owner.Ready, err = client.Census().Ready(ctx, owner); err != nil {
			return err
		}
		thisOne := &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		if !kube.Serving(pod) {
			// It serves nobody, and a budget that is used up would keep it for ever.
			err = client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *thisOne)
		} else {
			err = client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace}, DeleteOptions: thisOne})
		}
		if apierrors.IsConflict(err) {
			return nil // another pod has taken its name
		}
		return kube.IgnoreNotFound(err)
	})
	if err != nil {
		return err
	}
	return job.WaitKube(ctx, w.String(), limit, func(ctx context.Context, client *kube.Client) error {
		return client.Census().Recovered(ctx, owner)
	})
}
