package etcd

import (
	"context"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file takes the needless waits out of the start of a restored cluster.

// turnLimit is short, since a member that starts out of turn only loses time.
const turnLimit = 15 * time.Second

// PlanTurns has kubeadm's members start one after the other.
// One that has data asks the others for their hashes before it serves. Members that start together wait half a minute for each other.
func PlanTurns(s converge.Scope, controlPlanes []converge.Target) (plan step.Plan) {
	for i := 1; i < len(controlPlanes) && !s.Cluster.Etcd.OnHost; i++ {
		first, next := controlPlanes[i-1], controlPlanes[i]
		plan = append(plan, step.Step{
			Name: "etcd-turn", Host: first.Name, Title: "let its etcd start before that of " + next.Name,
			Requires: first.Conditions(step.KubeletStarted), Provides: next.Conditions(step.EtcdsTurn),
			Run: func(ctx context.Context, job *step.Job) error {
				err := job.Wait(ctx, spec.Etcd, turnLimit, func(ctx context.Context) error { return job.Answers(ctx, spec.EtcdAliveURL) })
				if step.TimedOut(err) {
					return nil
				}
				return err
			},
		})
	}
	return plan
}

// PlanLeases is the step that frees the leases of the controller manager and the scheduler, whose holders in the backup are gone.
func PlanLeases() step.Step {
	return step.Step{
		Name: "leases", Title: "let the new controllers take over", Requires: []step.Condition{step.APIUp},
		Run: func(ctx context.Context, job *step.Job) error { return job.Kube(ctx, releaseRestoredLeases) },
	}
}

func releaseRestoredLeases(ctx context.Context, client *kube.Client) error {
	leases, err := client.CoordinationV1().Leases(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	now, _ := strconv.ParseInt(leases.ResourceVersion, 10, 64)
	for _, lease := range leases.Items {
		written, unknown := strconv.ParseInt(lease.ResourceVersion, 10, 64)
		if (lease.Name == spec.ControllerManager || lease.Name == spec.Scheduler) && unknown == nil && now-written >= revisionLeap {
			_ = client.ReleaseLease(ctx, &lease) // it lapses by itself
		}
	}
	return nil
}
