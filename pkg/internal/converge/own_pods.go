package converge

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const ownPodsPending = "own-pods"

// PlanOwnPods is the step that waits for the Deployments of a new cluster. The network check does not depend on them all: pods get their
// addresses also while Calico's controllers crash. Until they have run once, the step stays pending on a control plane.
func PlanOwnPods(s Scope) step.Plan {
	owing := lists.Filter(s.ControlPlanes(), func(t Target) bool { return t.Seen.Pending[ownPodsPending] })
	hasWorker := slices.ContainsFunc(s.All(), func(t Target) bool { return t.Worker })
	due := s.Site.Founding || len(owing) > 0 && s.Site.API != nil
	if !due || !hasWorker || s.NetworkPending() {
		return nil
	}
	planned := step.Step{
		Name: ownPodsPending, Title: "wait until the cluster's own pods run", Resumes: len(owing) > 0,
		Requires: []step.Condition{step.ServicesWorking, step.NetworkApplied, step.DNSApplied},
	}
	if len(owing) > 0 {
		planned.Changes = []step.Change{Fault("some have not been ready since the install")}
	} else {
		owing = []Target{s.Leader()}
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		if err := job.On(owing[0].Name).DoScript(ctx, "change", Archive(nil), ownPodsPending, "", ""); err != nil {
			return err
		}
		err := awaitDeployments(ctx, job)
		for _, t := range owing {
			if err == nil {
				err = Commit(ctx, job.On(t.Name), ownPodsPending)
			}
		}
		return err
	}
	return step.Plan{planned}
}

func awaitDeployments(ctx context.Context, job *step.Job) error {
	var records map[string]kube.Record
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) (err error) {
		records, err = client.Records(ctx)
		return err
	})
	for _, name := range slices.Sorted(maps.Keys(records)) {
		for _, object := range records[name].Objects {
			if err == nil && object.GetKind() == "Deployment" {
				err = awaitOnePod(ctx, job, object)
			}
		}
	}
	return err
}

// awaitOnePod asks for no more than one, since a small cluster may have no node for the second.
func awaitOnePod(ctx context.Context, job *step.Job, deployment *kube.Object) error {
	err := job.WaitKube(ctx, kube.Describe(deployment), rolloutStall, func(ctx context.Context, client *kube.Client) error {
		ready, wanted, err := rolloutProgress(ctx, client, deployment, 0)
		if err == nil && ready < min(wanted, 1) {
			return errors.New("none of its pods is ready")
		}
		return err
	})
	if !step.TimedOut(err) {
		return err
	}
	problem := &fail.Problem{ID: rolloutStuck, Cause: err.Error(), Next: "Correct what the lines above name, then run the same command again."}
	selector, _, _ := unstructured.NestedStringMap(deployment.Object, "spec", "selector", "matchLabels")
	return errors.Join(problem, job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		pods, err := client.PodsOn(ctx, "", labels.FormatLabels(selector))
		if len(pods) > 0 {
			problem.Detail = client.ExplainPod(ctx, &pods[0])
		}
		return err
	}))
}
