package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/drain"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const drainStuck = "drain-stuck"

var draining = step.Effect{Drains: true, Irreversible: "moved pods lose what is in their emptyDir volumes"}

// Batch is the nodes that are drained together, with the predicted effect on their workloads.
type Batch struct {
	Nodes []string
	*facts.Workloads
}

// Drain is the step that empties a node which is to leave the cluster, and waits for its volumes to detach.
// If the kubelet is down (alive is false), no pod can terminate, so the step evicts the pods and waits for neither them nor their volumes.
func Drain(name string, batch Batch, alive bool, settings spec.Drain) step.Step {
	return step.Step{
		Name: "drain", Host: name, Title: "move the pods away", Opens: true, Effect: draining,
		Changes:  []step.Change{{Action: step.Delete, What: fmt.Sprintf("%d pod(s), with their emptyDir volumes", batch.Evictions[name])}},
		Requires: []step.Condition{step.Cordoned}, Provides: []step.Condition{step.Drained.On(name)},
		Run: func(ctx context.Context, job *step.Job) error {
			err := eviction{node: name, batch: batch, alive: alive, Drain: settings}.run(ctx, job)
			if err == nil && alive {
				err = converge.AwaitDetached(ctx, job, name, settings.Limit())
			}
			if err != nil {
				return err
			}
			return converge.Annotate(ctx, job, name, spec.DrainedNote, "node remove")
		},
	}
}

// eviction moves a node's pods within their disruption budgets or, if forced, in spite of them.
type eviction struct {
	spec.Drain
	node          string
	batch         Batch
	alive, forced bool
	// returns is set for a node that comes back. A pod with no owner then stays on it, since nothing would make that pod again.
	returns bool
}

func (e eviction) leaves(pod *corev1.Pod) bool {
	return e.returns && metav1.GetControllerOf(pod) == nil
}

// evictionRound bounds one look at the pods, so that a pod which a budget holds does not keep the others waiting.
const evictionRound = 10 * time.Second

func (e eviction) run(ctx context.Context, job *step.Job) error {
	client, err := job.API.Client(ctx)
	if err != nil {
		return err
	}
	stoppable, cancel := job.Stoppable(ctx)
	defer cancel()
	helper := &drain.Helper{
		Ctx: stoppable, Client: client, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, PodSelector: e.Selector, DisableEviction: e.forced,
		GracePeriodSeconds: int(e.GracePeriod.Seconds()), EvictErrorRetryDelay: time.Second, Out: io.Discard, ErrOut: io.Discard,
	}
	if !e.alive {
		// The kubelet is down but its containers may still run, so the pods must stay in the API until the host is cleaned or rebooted.
		helper.GracePeriodSeconds, helper.SkipWaitForDeleteTimeoutSeconds = 1, 1
	}
	var kept []corev1.Pod
	began, limit := time.Now(), e.Limit()
	err = job.Wait(ctx, "its pods to end", limit, func(context.Context) (err error) {
		helper.Timeout = max(time.Second, min(evictionRound, limit-time.Since(began)))
		kept, err = e.round(stoppable, client, helper)
		return err
	})
	if cause := context.Cause(stoppable); err == nil || cause != nil {
		return cause
	} else if !step.Failed(ctx, err) {
		return err
	}
	left, _ := client.Holdouts(ctx, e.node, e.Selector)
	return e.stuck(slices.DeleteFunc(left, func(each kube.Holdout) bool { return e.leaves(each.Pod) }), kept, err)
}

// round evicts every pod that can go now, and returns the pods that it holds back as the last ready replicas of their workloads.
func (e eviction) round(ctx context.Context, client *kube.Client, helper *drain.Helper) (kept []corev1.Pod, err error) {
	list, errs := helper.GetPodsForDeletion(e.node)
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	var spare []corev1.Pod
	census := client.Census()
	for _, pod := range list.Pods() {
		keep, err := e.keeps(ctx, census, &pod)
		switch {
		case err != nil:
			return nil, err
		case keep:
			kept = append(kept, pod)
		case !e.leaves(&pod):
			spare = append(spare, pod)
		}
	}
	if err := helper.DeleteOrEvictPods(spare); err != nil || len(kept) == 0 {
		return kept, err
	}
	select {
	case <-time.After(500 * time.Millisecond): // each look lists the pods of whole namespaces
	case <-ctx.Done():
	}
	return kept, fmt.Errorf("pod %s/%s is the last ready replica of its workload", kept[0].Namespace, kept[0].Name)
}

// keeps reports whether the pod must stay because it is its workload's last ready replica, with or without a disruption budget.
// It is false for a workload that the plan has said will stop.
func (e eviction) keeps(ctx context.Context, census *kube.Census, pod *corev1.Pod) (bool, error) {
	workload, _ := kube.WorkloadOf(pod)
	if !e.alive || e.forced || !e.batch.Movable[workload.String()] {
		return false, nil
	}
	replicas, err := census.Replicas(ctx, workload)
	return kube.LastReplica(pod, replicas, e.batch.Nodes), err
}

// stuck returns the error of a drain that timed out. It says why each pod is still there, and gives advice for just those causes.
func (e eviction) stuck(left []kube.Holdout, kept []corev1.Pod, last error) error {
	var lines, advice []string
	for _, each := range left {
		why, next := holdingBack(each, slices.ContainsFunc(kept, func(pod corev1.Pod) bool { return pod.Namespace == each.Pod.Namespace && pod.Name == each.Pod.Name }))
		lines = append(lines, fmt.Sprintf("pod %s/%s %s", each.Pod.Namespace, each.Pod.Name, why))
		if !slices.Contains(advice, next) {
			advice = append(advice, next)
		}
	}
	return &fail.Problem{
		ID: drainStuck, Cause: fmt.Sprintf("its pods did not all leave within drain_timeout (%s)", e.Timeout), Detail: cmp.Or(strings.Join(lines, "\n"), last.Error()),
		Next: strings.Join(append(advice, "Then run the same command again."), " "),
	}
}

func holdingBack(holdout kube.Holdout, lastReplica bool) (why, next string) {
	pod, budget := holdout.Pod, holdout.Budget
	switch {
	case pod.DeletionTimestamp != nil && len(pod.Finalizers) > 0:
		return "is held by the finalizer " + strings.Join(pod.Finalizers, ", "), "Ask the owner of the finalizer why its controller does not take it off."
	case pod.DeletionTimestamp != nil:
		return "was told to end, and has not", "Wait longer with -e drain_timeout=20m, or see why with `kubectl describe pod`."
	case budget != nil:
		return fmt.Sprintf("is held by the disruption budget %s (%d healthy, %d required)", budget.Name, budget.Status.CurrentHealthy, budget.Status.DesiredHealthy),
			"Make room on other nodes, or have the owner relax the disruption budget."
	case lastReplica:
		workload, _ := kube.WorkloadOf(pod)
		return "is the last ready replica of " + workload.String(), "See with `kubectl get pods -o wide` why no other replica gets ready, or wait longer with -e drain_timeout=20m."
	}
	return "could not be evicted", "See why with `kubectl drain --dry-run=server`."
}
