package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/drain"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	drainStuck = "drain-stuck"
	// reliefLimit is how long a workload's last ready pod stays for another to come up.
	reliefLimit = 2 * time.Minute
)

// Drain is the step that empties a node which is to leave the cluster, and waits for its volumes to detach.
// Without a live kubelet no pod can end, so there it only evicts.
func Drain(name string, pods int, alive bool, settings spec.Drain) step.Step {
	return step.Step{
		Name: "drain", Host: name, Title: "move the pods away", Opens: true,
		Changes: []step.Change{{Action: step.Delete, What: fmt.Sprintf("%d pod(s), with their emptyDir volumes", pods)}},
		Needs:   []step.Mark{step.Cordoned}, Gives: []step.Mark{step.Drained.On(name)},
		Run: func(ctx context.Context, job *step.Job) error {
			err := eviction{node: name, alive: alive, Drain: settings}.run(ctx, job)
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
	alive, forced bool
}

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
		// Its containers may well run on, so the pods must stay in the API until the host is cleaned or rebooted.
		helper.GracePeriodSeconds, helper.SkipWaitForDeleteTimeoutSeconds = 1, 1
	}
	began, limit := time.Now(), e.Limit()
	err = job.Wait(ctx, "its pods to end", limit, func(context.Context) error {
		helper.Timeout = max(time.Second, limit-time.Since(began))
		return e.round(stoppable, client, helper, time.Since(began) < min(reliefLimit, limit/2))
	})
	if cause := context.Cause(stoppable); err == nil || cause != nil {
		return cause
	} else if !step.Failed(ctx, err) {
		return err
	}
	left, _ := client.Holdouts(ctx, e.node)
	return &fail.Problem{
		ID: drainStuck, Cause: fmt.Sprintf("its pods did not all leave within drain_timeout (%s)", e.Timeout), Detail: cmp.Or(strings.Join(left, "\n"), err.Error()),
		Next: "Make room for them on other nodes, or have their owner relax the disruption budget, then run the same command again.",
	}
}

// round evicts all that can go now. While patient, it keeps a workload with no budget from losing all its replicas at once.
func (e eviction) round(ctx context.Context, client *kube.Client, helper *drain.Helper, patient bool) (err error) {
	list, errs := helper.GetPodsForDeletion(e.node)
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	spare, last := list.Pods(), []corev1.Pod(nil)
	if e.alive && patient {
		if spare, last, err = client.SplitLastReplicas(ctx, spare); err != nil {
			return err
		}
	}
	if err := helper.DeleteOrEvictPods(spare); err != nil || len(last) == 0 {
		return err
	}
	select {
	case <-time.After(500 * time.Millisecond): // each look lists the pods of whole namespaces
	case <-ctx.Done():
	}
	return fmt.Errorf("pod %s/%s is the last ready replica of its workload", last[0].Namespace, last[0].Name)
}
