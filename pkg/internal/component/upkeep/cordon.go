// Package upkeep takes nodes out of service and back: cordons, drains, the site's hooks and reboots.
//
// How far a node has come is noted on its Node, so that any workstation can go on from there.
package upkeep

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Cordon is the step that closes a node to new pods. Every drain waits for all cordons,
// so that no pod moves to a node that is about to be drained.
func Cordon(name, command string) step.Step {
	return step.Step{
		Name: "cordon", Host: name, Title: "stop new pods from coming", Needs: []step.Mark{begun.On(name)}, Gives: []step.Mark{step.Cordoned.On(name)},
		Run: func(ctx context.Context, job *step.Job) error {
			return converge.EditNode(ctx, job, name, func(node *corev1.Node) bool {
				if node.Spec.Unschedulable {
					return false
				}
				node.Spec.Unschedulable = true
				delete(node.Annotations, spec.DrainedNote)
				metav1.SetMetaDataAnnotation(&node.ObjectMeta, spec.CordonedNote, command)
				return true
			})
		},
	}
}

// lift undoes no one else's cordon.
func lift(node *corev1.Node) bool {
	if node.Annotations[spec.CordonedNote] == "" {
		return false
	}
	node.Spec.Unschedulable = false
	delete(node.Annotations, spec.CordonedNote)
	return true
}

// Reopen is the step that, whatever became of the run, lifts our cordon from the nodes whose drain did not finish. They still work.
func Reopen(names []string) step.Step {
	return step.Step{
		Name: "reopen", Title: "reopen any node that could not be drained", Cleanup: true,
		Run: func(ctx context.Context, job *step.Job) (errs error) {
			for _, name := range names {
				errs = errors.Join(errs, converge.EditNode(ctx, job, name, func(node *corev1.Node) bool {
					return node.Annotations[spec.DrainedNote] == "" && lift(node)
				}))
			}
			return errs
		},
	}
}
