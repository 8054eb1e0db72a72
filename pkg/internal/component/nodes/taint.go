package nodes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// PlanTaintMigration renames a control plane's master taint as `kubeadm upgrade` does: 1.24 adds the new name, and 1.25 takes the old one away.
// Later releases' manifests tolerate only the new name. The old label stays, since pods may select by it.
func PlanTaintMigration(t converge.Target) step.Plan {
	if minor := t.Cluster.Version.Minor; t.Object() == nil || minor != 24 && minor != 25 {
		return nil
	}
	_, changes := migrated(t.Object().Taints, t.Cluster.Version)
	if len(changes) == 0 {
		return nil
	}
	return step.Plan{{
		Name: "master-taint", Host: t.Name, Title: "rename the control plane's taint", Changes: changes, Requires: t.Conditions(step.APIReachable),
		Run: func(ctx context.Context, job *step.Job) error {
			return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
				node, err := client.CoreV1().Nodes().Get(ctx, t.Name, metav1.GetOptions{})
				if err != nil {
					return err
				}
				node.Spec.Taints, _ = migrated(node.Spec.Taints, t.Cluster.Version)
				_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
				return err
			})
		},
	}}
}

func migrated(taints []corev1.Taint, to spec.Version) (_ []corev1.Taint, changes []step.Change) {
	old := corev1.Taint{Key: masterRole, Effect: corev1.TaintEffectNoSchedule}
	renamed := corev1.Taint{Key: spec.ControlPlaneRole, Effect: old.Effect}
	is := func(wanted corev1.Taint) func(corev1.Taint) bool {
		return func(has corev1.Taint) bool { return has.MatchTaint(&wanted) }
	}
	if taints = slices.Clone(taints); !slices.ContainsFunc(taints, is(old)) {
		return taints, nil
	}
	if !slices.ContainsFunc(taints, is(renamed)) {
		taints, changes = append(taints, renamed), append(changes, step.Change{Action: step.Create, What: "taint " + renamed.ToString()})
	}
	if to.AtLeast(1, 25) {
		taints, changes = slices.DeleteFunc(taints, is(old)), append(changes, step.Change{Action: step.Delete, What: "taint " + old.ToString()})
	}
	return taints, changes
}
