package teardown

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Prune is the step that deletes the Nodes of all control planes not named in keep, after a restore has brought them back into the API.
func Prune(keep []string, settings spec.Drain) step.Step {
	return step.Step{
		Name: "prune", Title: "delete the Nodes of control planes that are gone", Requires: []step.Condition{step.APIUp, step.Registered}, Provides: []step.Condition{step.Deleted},
		Run: func(ctx context.Context, job *step.Job) error {
			var controlPlanes *corev1.NodeList
			// Wait until the new Nodes have pod ranges before deleting the old ones, so that no range is reused. An agent that was cut off from the
			// API may see the deletion and the reuse in the wrong order, and flannel then drops the route for good. If no range is free, the wait
			// times out and the old Nodes are deleted anyway.
			err := job.WaitKube(ctx, "the new control planes' pod ranges", time.Minute, func(ctx context.Context, client *kube.Client) error {
				listed, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: spec.ControlPlaneRole})
				if err != nil {
					return err
				}
				controlPlanes = listed
				if slices.ContainsFunc(controlPlanes.Items, func(n corev1.Node) bool { return !slices.Contains(keep, n.Name) && n.Spec.PodCIDR != "" }) &&
					slices.ContainsFunc(controlPlanes.Items, func(n corev1.Node) bool { return slices.Contains(keep, n.Name) && n.Spec.PodCIDR == "" }) {
					return errors.New("the controller manager has yet to give them out")
				}
				return nil
			})
			if step.TimedOut(err) && controlPlanes != nil {
				err = nil
			}
			for i := 0; err == nil && i < len(controlPlanes.Items); i++ {
				if name := controlPlanes.Items[i].Name; !slices.Contains(keep, name) {
					err = Delete(name, settings).Run(ctx, job)
				}
			}
			return err
		},
	}
}

// Delete is the step that takes a Node out of the API, once its host runs nothing any more.
func Delete(name string, settings spec.Drain) step.Step {
	return step.Step{
		Name: "delete", Host: name, Title: "delete the Node",
		Requires: []step.Condition{step.Cordoned, step.Drained.On(name), step.EtcdLeft.On(name), step.Cleaned.On(name), step.Rerouted},
		Provides: []step.Condition{step.Deleted.On(name)},
		Run: func(ctx context.Context, job *step.Job) error {
			// The taint has the controller manager detach volumes without waiting for a kubelet that is gone.
			gone := corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "removed", Effect: corev1.TaintEffectNoExecute}
			err := converge.EditNode(ctx, job, name, func(node *corev1.Node) bool {
				node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&gone) }), gone)
				return true
			})
			if err == nil {
				err = job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.ForceOut(ctx, name) })
			}
			if err == nil {
				err = converge.AwaitDetached(ctx, job, name, settings.Limit())
			}
			if err != nil {
				return err
			}
			return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.DeleteNode(ctx, name) })
		},
	}
}
