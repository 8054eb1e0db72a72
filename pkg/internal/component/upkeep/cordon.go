// Package upkeep takes nodes out of service and back: cordons, drains, the site's hooks and reboots.
//
// How far a node has come is noted on its Node, so that any workstation can go on from there.
package upkeep

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Cordon is the step that closes a node to new pods. Every drain waits for all cordons,
// so that no pod moves to a node that is about to be drained.
func Cordon(name, command string) step.Step {
	return step.Step{
		Name: "cordon", Host: name, Title: "stop new pods from coming", Requires: []step.Condition{begun.On(name)}, Provides: []step.Condition{step.Cordoned.On(name)},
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

// reopenLimit is how long to wait for a node to be Ready after its kubelet has been rolled back.
const reopenLimit = 30 * time.Second

// Suspects are the nodes that this run has seen not to work.
type Suspects struct{ nodes sync.Map }

// harmless are the ids of the failures that leave a node as it was before.
var harmless = []string{"rolled-back", "command-failed", "hook-failed"}

// Watch wraps each step of the plan, so that its host becomes a suspect if the step fails with an error that is not in harmless.
func (s *Suspects) Watch(plan step.Plan) {
	for i, each := range plan {
		plan[i].Run = func(ctx context.Context, job *step.Job) error {
			err := each.Run(ctx, job)
			if step.Failed(ctx, err) && !slices.ContainsFunc(harmless, func(id string) bool { return fail.Is(err, id) }) {
				s.nodes.Store(each.Host, true)
			}
			return err
		}
	}
}

func (s *Suspects) has(node string) bool {
	if s == nil {
		return false
	}
	_, found := s.nodes.Load(node)
	return found
}

// Reopen is the clean-up step that lifts kubejet's cordon from each named node that works, even if the run failed. suspects may be nil.
func Reopen(names []string, suspects *Suspects) step.Step {
	return step.Step{
		Name: "reopen", Title: "reopen any node that is left cordoned and works", Cleanup: true,
		Run: func(ctx context.Context, job *step.Job) error {
			errs := make([]error, len(names))
			var reopening sync.WaitGroup
			for i, name := range names {
				reopening.Go(func() { errs[i] = reopen(ctx, job.On(name), name, suspects.has(name)) })
			}
			reopening.Wait()
			return errors.Join(errs...)
		},
	}
}

func reopen(ctx context.Context, job *step.Job, name string, suspect bool) error {
	var drained bool
	err := converge.EditNode(ctx, job, name, func(node *corev1.Node) bool {
		if node.Annotations[spec.MaintenanceNote] != "" && node.Annotations[spec.CordonedNote] == "" {
			return false
		}
		// Nothing has been done to a node whose drain did not finish.
		drained = node.Annotations[spec.DrainedNote] != ""
		return !drained && converge.Uncordon(node)
	})
	if err != nil || !drained || suspect || job.Host == nil || !works(ctx, job, name) {
		return err
	}
	return converge.EditNode(ctx, job, name, converge.Uncordon)
}

// works reports whether the node is healthy.
// It also checks the kubelet on the host, because a Node stays Ready for most of a minute after its kubelet has stopped.
func works(ctx context.Context, job *step.Job, name string) bool {
	if job.Do(ctx, `! grep -qsx leaving "$1/stage" && systemctl -q is-active kubelet`, spec.StateDir) != nil {
		return false
	}
	return job.WaitKube(ctx, name+" to be Ready", reopenLimit, func(ctx context.Context, client *kube.Client) error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ready, why := kube.NodeReady(node); !ready {
			return errors.New(why)
		}
		return converge.KubeletHealthy(ctx, job, probe.Node(node).Address)
	}) == nil
}
