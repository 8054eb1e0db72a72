package teardown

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

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// cordonAnnotation marks a cordon as ours, so that a failed run undoes no one else's.
const cordonAnnotation = "kubejet.io/cordoned"

// editNode changes a Node if it still exists.
func editNode(ctx context.Context, job *step.Job, name string, edit func(*corev1.Node) (changed bool)) error {
	return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && edit(node) {
			_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		}
		return kube.IgnoreNotFound(err)
	})
}

// Cordon is the step that closes a node to new pods. Every drain waits for all cordons,
// so that no pod moves to a node that is about to go.
func Cordon(name string) step.Step {
	return step.Step{
		Name: "cordon", Host: name, Title: "stop new pods from coming", Gives: []step.Mark{step.Cordoned.On(name)},
		Run: func(ctx context.Context, job *step.Job) error {
			return editNode(ctx, job, name, func(node *corev1.Node) bool {
				if node.Spec.Unschedulable {
					return false
				}
				node.Spec.Unschedulable = true
				metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonAnnotation, "node remove")
				return true
			})
		},
	}
}

// Reopen is the step that, whatever became of the run, lifts our cordon from those nodes that stay and still work.
func Reopen(names []string) step.Step {
	return step.Step{
		Name: "uncordon", Title: "reopen any node that could not be removed", Cleanup: true,
		Run: func(ctx context.Context, job *step.Job) (errs error) {
			for _, name := range names {
				errs = errors.Join(errs, editNode(ctx, job, name, func(node *corev1.Node) bool {
					if _, ours := node.Annotations[cordonAnnotation]; !ours || node.Annotations[drainedAnnotation] != "" {
						return false
					}
					node.Spec.Unschedulable = false
					delete(node.Annotations, cordonAnnotation)
					return true
				}))
			}
			return errs
		},
	}
}

// drainedAnnotation marks a node whose host is being cleaned. It stays closed until its removal is finished.
const drainedAnnotation = "kubejet.io/drained"

// Drain is the step that evicts a node's pods within their disruption budgets, and waits for their volumes to detach.
// Without a live kubelet no pod can end, so there it only evicts.
func Drain(name string, pods int, alive bool, settings spec.Drain) step.Step {
	return step.Step{
		Name: "drain", Host: name, Title: "move the pods away", Opens: true,
		Changes: []step.Change{{Action: step.Delete, What: fmt.Sprintf("%d pod(s), with their emptyDir volumes", pods)}},
		Needs:   []step.Mark{step.Cordoned}, Gives: []step.Mark{step.Drained.On(name)},
		Run: func(ctx context.Context, job *step.Job) error {
			err := evict(ctx, job, name, alive, settings)
			if err == nil && alive {
				err = awaitDetached(ctx, job, name, settings.Timeout)
			}
			if err != nil {
				return err
			}
			return editNode(ctx, job, name, func(node *corev1.Node) bool {
				metav1.SetMetaDataAnnotation(&node.ObjectMeta, drainedAnnotation, "node remove")
				return true
			})
		},
	}
}

func evict(ctx context.Context, job *step.Job, name string, alive bool, settings spec.Drain) error {
	client, err := job.API.Client(ctx)
	if err != nil {
		return err
	}
	stoppable, cancel := job.Stoppable(ctx)
	defer cancel()
	helper := &drain.Helper{
		Ctx: stoppable, Client: client, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		GracePeriodSeconds: int(settings.GracePeriod.Seconds()), Timeout: settings.Timeout, EvictErrorRetryDelay: time.Second,
		Out: io.Discard, ErrOut: io.Discard,
	}
	if !alive {
		// Its containers may well run on, so the pods must stay in the API until the host is cleaned.
		helper.GracePeriodSeconds, helper.SkipWaitForDeleteTimeoutSeconds = 1, 1
	}
	job.Emit(event.Event{Kind: event.Waiting, Host: name, Step: job.Step.Name, Text: "its pods to end"})
	err = drain.RunNodeDrain(helper, name)
	if err == nil {
		return nil
	} else if cause := context.Cause(stoppable); cause != nil {
		return cause
	}
	left, _ := client.Holdouts(ctx, name)
	return &fail.Problem{
		ID: "drain-stuck", Cause: fmt.Sprintf("its pods did not all leave within drain_timeout (%s)", settings.Timeout),
		Detail: cmp.Or(strings.Join(left, "\n"), err.Error()),
		Next:   "Make room for them on other nodes, or have their owner relax the disruption budget, then run the same command again.",
	}
}

// awaitDetached passes over the volumes of the pods that stay until the end, which are those of DaemonSets.
func awaitDetached(ctx context.Context, job *step.Job, name string, limit time.Duration) error {
	err := job.WaitKube(ctx, "its volumes to detach", limit, func(ctx context.Context, client *kube.Client) error {
		attached, err := client.AttachedAndUnused(ctx, name)
		if err == nil && len(attached) > 0 {
			err = fmt.Errorf("still attached: %s", strings.Join(attached, ", "))
		}
		return err
	})
	if !step.TimedOut(err) {
		return err
	}
	return &fail.Problem{
		ID: "volumes-attached", Cause: err.Error(),
		Next: "See why with `kubectl get volumeattachments` and in the storage driver's log, then run the same command again.",
	}
}

// Delete is the step that takes a Node out of the API, once its host runs nothing any more.
func Delete(name string, settings spec.Drain) step.Step {
	return step.Step{
		Name: "delete", Host: name, Title: "delete the Node",
		Needs: []step.Mark{step.Cordoned, step.Drained.On(name), step.EtcdLeft.On(name), step.Cleaned.On(name), step.Rerouted},
		Gives: []step.Mark{step.Deleted.On(name)},
		Run: func(ctx context.Context, job *step.Job) error {
			// The taint has the controller manager detach volumes without waiting for a kubelet that is gone.
			gone := corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "removed", Effect: corev1.TaintEffectNoExecute}
			err := editNode(ctx, job, name, func(node *corev1.Node) bool {
				node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&gone) }), gone)
				return true
			})
			if err == nil {
				err = job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.ForceOut(ctx, name) })
			}
			if err == nil {
				err = awaitDetached(ctx, job, name, settings.Timeout)
			}
			if err != nil {
				return err
			}
			return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
				if err := kube.IgnoreNotFound(client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})); err != nil {
					return err
				}
				// DaemonSets have made new pods meanwhile, which a node of the same name would inherit.
				return client.ForceOut(ctx, name)
			})
		},
	}
}
