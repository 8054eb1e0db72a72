package upkeep

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

var (
	begun      = step.Condition{State: "upkeep begun"}
	approved   = step.Condition{State: "approved for service"}
	uncordoned = step.Condition{State: "uncordoned"}
	// cleared means that the site's "before" hooks have run for the host.
	cleared = step.Condition{State: "cleared for upkeep"}
)

// drained reports whether the node is annotated as drained and is still cordoned.
// An uncordoned node may have new pods, whatever the annotation says.
func drained(t converge.Target) bool {
	return t.Note(spec.DrainedNote) != "" && t.Object().Unschedulable
}

// Drains reports whether the node's pods are to be evicted, no matter who cordoned it.
// The pods of a node that is not Ready serve nobody, so they stay unless AlwaysDrain is set.
func Drains(t converge.Target) bool {
	node := t.Object()
	if node == nil || t.Upkeep.SkipDrain || len(t.Site.API.Nodes) == 1 || drained(t) {
		return false
	}
	return t.Upkeep.AlwaysDrain || node.Ready
}

// TakeOutOfService is the steps that take a host out of service for a command. They end in Drained.
func TakeOutOfService(t converge.Target, command string, batch Batch) step.Plan {
	begin := step.Step{
		Name: "begin", Host: t.Name, Title: "note what is ready on it", Opens: true, Requires: []step.Condition{earlierReady}, Provides: t.Conditions(begun, step.Drained, step.Changed),
		Run: func(ctx context.Context, job *step.Job) error {
			if t.Dedicated() {
				return nil
			}
			return noteBegun(ctx, job, t.Name, command)
		},
	}
	plan := step.Plan{begin}
	if !drained(t) {
		plan = append(plan, hookSteps(t, command, "before", t.Upkeep.Before, t.Conditions(begun), t.Conditions(cleared, step.Drained))...)
	}
	if t.Dedicated() {
		return plan
	}
	cordon := Cordon(t.Name, command)
	cordon.Requires = append(cordon.Requires, cleared.On(t.Name))
	drain := step.Step{
		Name: "drain", Host: t.Name, Title: "leave its pods where they are", Requires: []step.Condition{step.Cordoned}, Provides: t.Conditions(step.Drained),
		Run: func(ctx context.Context, job *step.Job) error {
			if Drains(t) {
				if err := empty(ctx, job, t, batch); err != nil {
					return err
				}
			}
			return converge.Annotate(ctx, job, t.Name, spec.DrainedNote, command)
		},
	}
	if Drains(t) {
		drain.Title, drain.Changes = "move the pods away", []step.Change{{Action: step.Delete, What: "its pods, with their emptyDir volumes"}}
		drain.Effect = draining
	}
	return append(plan, cordon, drain)
}

func empty(ctx context.Context, job *step.Job, t converge.Target, batch Batch) error {
	gentle := eviction{node: t.Name, batch: batch, alive: t.Object().Ready, returns: true, Drain: t.Upkeep.Drain}
	err := gentle.run(ctx, job)
	if fail.Is(err, drainStuck) && gentle.Fallback != nil {
		job.Warn(err, "Deleting them, as drain_fallback_enabled asks.")
		forced := gentle
		forced.forced, forced.Drain = true, *gentle.Fallback
		err = forced.run(ctx, job)
	}
	if fail.Is(err, drainStuck) && t.Upkeep.GoOnUndrained {
		job.Warn(err, "Going on, since upgrade_node_fail_if_drain_fails is false.")
		return nil
	}
	return err
}

// ReturnToService is the steps that put a host back into service once it has passed its check, and wait for its workloads.
func ReturnToService(t converge.Target, command string) step.Plan {
	verified := t.Conditions(step.Drained, step.Changed, step.ServicesWorking, step.Verified)
	plan := hookSteps(t, command, "after", t.Upkeep.After, verified, t.Conditions(approved))
	uncordon := step.Step{
		Name: "uncordon", Host: t.Name, Title: "let pods come again", Requires: append(verified, approved.On(t.Name)), Provides: t.Conditions(uncordoned), Finishes: true,
		Run: func(ctx context.Context, job *step.Job) error {
			return converge.EditNode(ctx, job, t.Name, func(node *corev1.Node) bool {
				converge.Uncordon(node)
				metav1.SetMetaDataAnnotation(&node.ObjectMeta, spec.ServicedNote, command)
				return true
			})
		},
	}
	if t.Dedicated() {
		uncordon.Name, uncordon.Title = "end", "note that it is done"
		uncordon.Run = func(ctx context.Context, job *step.Job) error { return job.Do(ctx, `rm -f "$1"`, rebootFile) }
		return append(plan, uncordon)
	}
	end := endMaintenance(t.Name, t.Upkeep.Drain.Limit(), t.Cluster.Run.SkipWorkloads)
	end.Requires = t.Conditions(uncordoned)
	return append(plan, uncordon, end)
}
