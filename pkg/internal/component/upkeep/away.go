package upkeep

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file keeps a node out of service after its command has ended, for as long as the site needs.

// The names of the two commands in a Node's annotations.
const (
	DrainCommand  = "node drain"
	ReturnCommand = "node return"
)

// SendAway is the steps that drain a node, see its workloads ready elsewhere, and note that it is in maintenance.
func SendAway(t converge.Target, batch Batch, why facts.Maintenance) step.Plan {
	limit := t.Upkeep.Drain.Limit()
	settled := endMaintenance(t.Name, limit, t.Cluster.Run.SkipWorkloads)
	ready := step.Condition{State: "workloads ready elsewhere", Host: t.Name}
	settled.Requires, settled.Provides = t.Conditions(step.Drained), []step.Condition{ready}
	note := NoteAway(t.Site, t.Name, why)
	write := note.Run
	note.Host, note.Title, note.Requires = t.Name, "note that it is in maintenance", []step.Condition{ready}
	note.Run = func(ctx context.Context, job *step.Job) error {
		if Drains(t) {
			if err := converge.AwaitDetached(ctx, job, t.Name, limit); err != nil {
				return err
			}
		}
		return write(ctx, job)
	}
	return append(TakeOutOfService(t, DrainCommand, batch), settled, note)
}

// NoteAway is the step that cordons a Node and writes the reason on it. It needs only the API.
func NoteAway(site *facts.Site, name string, why facts.Maintenance) step.Step {
	return step.Step{
		Name: "maintenance", Title: "note that " + name + " is in maintenance", Changes: []step.Change{{Action: step.Create, What: "the reason: " + why.Reason}},
		Run: func(ctx context.Context, job *step.Job) error {
			return converge.EditNode(ctx, job, name, func(node *corev1.Node) bool {
				if earlier := site.Maintenance(name); earlier != nil {
					why.Since, why.WasCordoned = earlier.Since, earlier.WasCordoned
				} else {
					why.WasCordoned = node.Spec.Unschedulable && node.Annotations[spec.CordonedNote] == ""
				}
				// The cordon no longer counts as a command's own, so that no other command lifts it.
				delete(node.Annotations, spec.CordonedNote)
				node.Spec.Unschedulable = true
				written, _ := json.Marshal(why) // plain values cannot fail
				metav1.SetMetaDataAnnotation(&node.ObjectMeta, spec.MaintenanceNote, string(written))
				return true
			})
		},
	}
}

// TakeBack is the step that ends a node's maintenance.
func TakeBack(name string, away facts.Maintenance) step.Step {
	return step.Step{
		Name: "return", Host: name, Title: "end its maintenance, and let pods come again", Changes: []step.Change{{Action: step.Delete, What: "the reason: " + away.Reason}},
		Run: func(ctx context.Context, job *step.Job) error {
			return converge.EditNode(ctx, job, name, func(node *corev1.Node) bool {
				node.Spec.Unschedulable = away.WasCordoned
				delete(node.Annotations, spec.MaintenanceNote)
				return true
			})
		},
	}
}
