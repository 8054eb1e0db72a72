package upkeep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

var (
	begun      = step.Mark{State: "upkeep begun"}
	approved   = step.Mark{State: "approved for service"}
	uncordoned = step.Mark{State: "uncordoned"}
)

// drained does not trust the note of a node that has been open since.
func drained(t converge.Target) bool {
	return t.Note(spec.DrainedNote) != "" && t.Object().Unschedulable
}

// Drains reports whether the node's pods are to be moved. As in kubespray, one that is down or that someone else has cordoned is left as it is.
func Drains(t converge.Target) bool {
	node := t.Object()
	if node == nil || t.Upkeep.SkipDrain || len(t.Site.API.Nodes) == 1 || drained(t) {
		return false
	}
	return t.Upkeep.AlwaysDrain || node.Ready && (!node.Unschedulable || t.Note(spec.CordonedNote) != "")
}

// Close is the steps that take a host out of service for a command. They end in Drained.
func Close(t converge.Target, command string) step.Plan {
	begin := step.Step{
		Name: "begin", Host: t.Name, Title: "begin its turn", Opens: true, Gives: t.Marks(begun, step.Drained, step.Changed),
		Run: func(ctx context.Context, job *step.Job) error {
			return converge.Annotate(ctx, job, t.Name, spec.UpkeepNote, command)
		},
	}
	plan := step.Plan{begin}
	if !drained(t) {
		plan = append(plan, interlude(t, command, "before", t.Upkeep.Before, t.Marks(begun), t.Marks(cleared, step.Drained))...)
	}
	if t.Dedicated() {
		return plan
	}
	cordon := Cordon(t.Name, command)
	cordon.Needs = append(cordon.Needs, cleared.On(t.Name))
	drain := step.Step{
		Name: "drain", Host: t.Name, Title: "leave its pods where they are", Needs: []step.Mark{step.Cordoned}, Gives: t.Marks(step.Drained),
		Run: func(ctx context.Context, job *step.Job) error {
			if Drains(t) {
				if err := empty(ctx, job, t); err != nil {
					return err
				}
			}
			return converge.Annotate(ctx, job, t.Name, spec.DrainedNote, command)
		},
	}
	if Drains(t) {
		drain.Title, drain.Changes = "move the pods away", []step.Change{{Action: step.Delete, What: "its pods, with their emptyDir volumes"}}
	}
	return append(plan, cordon, drain)
}

// cleared is the state of a host for which the site's first hooks have run.
var cleared = step.Mark{State: "cleared for upkeep"}

func empty(ctx context.Context, job *step.Job, t converge.Target) error {
	if err := noteWorkloads(ctx, job, t); err != nil {
		return err
	}
	settings, alive := t.Upkeep.Drain, t.Object().Ready
	err := eviction{node: t.Name, alive: alive, Drain: settings}.run(ctx, job)
	if fail.Is(err, drainStuck) && settings.Fallback != nil {
		job.Warn(err, "Deleting them, as drain_fallback_enabled asks.")
		err = eviction{node: t.Name, alive: alive, forced: true, Drain: *settings.Fallback}.run(ctx, job)
	}
	if fail.Is(err, drainStuck) && t.Upkeep.GoOnUndrained {
		job.Warn(err, "Going on, since upgrade_node_fail_if_drain_fails is false.")
		return nil
	}
	return err
}

func evicted(node *corev1.Node) (workloads []kube.Workload) {
	_ = json.Unmarshal([]byte(node.Annotations[spec.EvictedNote]), &workloads) // without the note there is nothing to wait for
	return workloads
}

// noteWorkloads keeps what an interrupted drain has noted, since that was before any pod had gone.
func noteWorkloads(ctx context.Context, job *step.Job, t converge.Target) error {
	var found []kube.Workload
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		pods, err := client.PodsOn(ctx, t.Name, t.Upkeep.Drain.Selector)
		for i := range pods {
			if workload, replicated := kube.WorkloadOf(&pods[i]); err == nil && replicated && !lists(found, workload) {
				if workload.Ready, _, err = client.Replicas(ctx, workload); err == nil {
					found = append(found, workload)
				}
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return converge.EditNode(ctx, job, t.Name, func(node *corev1.Node) bool {
		noted := evicted(node)
		note, _ := json.Marshal(append(noted, slices.DeleteFunc(slices.Clone(found), func(w kube.Workload) bool { return lists(noted, w) })...)) // plain values
		node.Annotations[spec.EvictedNote] = string(note)
		return true
	})
}

func lists(workloads []kube.Workload, wanted kube.Workload) bool {
	return slices.ContainsFunc(workloads, func(w kube.Workload) bool { return w.String() == wanted.String() })
}

// Open is the steps that put a host back into service once it has passed its check.
func Open(t converge.Target, command string) step.Plan {
	verified := t.Marks(step.Drained, step.Changed, step.ServicesWorking, step.Verified)
	plan := interlude(t, command, "after", t.Upkeep.After, verified, t.Marks(approved))
	end := step.Step{Name: "end", Host: t.Name, Title: "end its turn", Needs: append(verified, approved.On(t.Name))}
	if t.Dedicated() {
		end.Run = func(ctx context.Context, job *step.Job) error { return job.Do(ctx, `rm -f "$1"`, rebootFile) }
		return append(plan, end)
	}
	uncordon := step.Step{
		Name: "uncordon", Host: t.Name, Title: "let pods come again", Needs: end.Needs, Gives: t.Marks(uncordoned),
		Run: func(ctx context.Context, job *step.Job) error { return converge.EditNode(ctx, job, t.Name, lift) },
	}
	end.Title, end.Needs, end.After = "wait until the evicted workloads are ready", t.Marks(uncordoned), []step.Mark{uncordoned}
	end.Run = func(ctx context.Context, job *step.Job) error {
		err := awaitWorkloads(ctx, job, t)
		if err != nil && !fail.Is(err, workloadsUnready) {
			return err
		}
		// The node itself is done, so a workload that never recovers stops this run and not every later one.
		return errors.Join(err, converge.EditNode(ctx, job, t.Name, func(node *corev1.Node) bool {
			for _, note := range []string{spec.UpkeepNote, spec.DrainedNote, spec.EvictedNote} {
				delete(node.Annotations, note)
			}
			if command == RebootCommand {
				delete(node.Annotations, spec.RebootNote)
			}
			return true
		}))
	}
	return append(plan, uncordon, end)
}

const workloadsUnready = "workloads-unready"

func awaitWorkloads(ctx context.Context, job *step.Job, t converge.Target) error {
	var workloads []kube.Workload
	if err := converge.EditNode(ctx, job, t.Name, func(node *corev1.Node) bool { workloads = evicted(node); return false }); err != nil {
		return err
	}
	err := job.WaitKube(ctx, "the evicted workloads", t.Upkeep.Drain.Limit(), func(ctx context.Context, client *kube.Client) error {
		for ; len(workloads) > 0; workloads = workloads[1:] {
			ready, wanted, err := client.Replicas(ctx, workloads[0])
			if err != nil {
				return err
			} else if ready < min(wanted, workloads[0].Ready) {
				return fmt.Errorf("%s has %d ready pod(s), and had %d", workloads[0], ready, workloads[0].Ready)
			}
		}
		return nil
	})
	if !step.TimedOut(err) {
		return err
	}
	return &fail.Problem{
		ID: workloadsUnready, Cause: err.Error(),
		Next: fmt.Sprintf("See why with `kubectl -n %s get pods -o wide`. If hosts are left, the same command then goes on with them.", workloads[0].Namespace),
	}
}
