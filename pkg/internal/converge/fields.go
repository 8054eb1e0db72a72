package converge

import (
	"context"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// Fields are explicit values for an object that another tool made or would make, and that needs no restart.
type Fields struct {
	// Object identifies the object. Live is the object as the API stores it, or nil if it does not exist.
	Object, Live *kube.Object
	// Explicit holds the fields to set, as a JSON object. Initial holds the other fields of a new object, or is nil if a missing object must not
	// be created.
	Explicit, Initial json.RawMessage
}

// PlanFields is one step that gives each object the fields that it lacks.
func PlanFields(name, title string, all ...Fields) step.Plan {
	planned := step.Step{Name: name, Title: title, Requires: []step.Condition{step.APIUp}}
	var calls []func(context.Context, *kube.Client) (*kube.Object, error)
	for _, each := range all {
		var live json.RawMessage
		if each.Live != nil {
			live = render.JSON(each.Live.Object)
		}
		patch := configfile.Unmet(live, each.Explicit)
		switch {
		case patch == nil || each.Live == nil && each.Initial == nil:
		case each.Live == nil:
			whole := &kube.Object{}
			render.Check(whole.UnmarshalJSON(render.Overlay(render.JSON(each.Object.Object), each.Initial, each.Explicit)))
			planned.Changes = append(planned.Changes, step.Change{Action: step.Create, What: kube.Describe(whole), Diff: Diff("", string(render.YAML(whole.Object)))})
			calls = append(calls, func(ctx context.Context, client *kube.Client) (*kube.Object, error) { return client.Apply(ctx, whole) })
		default:
			diff := Diff(string(render.YAML(live)), string(render.YAML(render.Overlay(live, patch))))
			planned.Changes = append(planned.Changes, step.Change{Action: step.Update, What: kube.Describe(each.Object), Diff: diff})
			calls = append(calls, func(ctx context.Context, client *kube.Client) (*kube.Object, error) {
				return client.Merge(ctx, each.Object, patch)
			})
		}
	}
	if len(calls) == 0 {
		return nil
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
			for _, call := range calls {
				if _, err := call(ctx, client); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return step.Plan{planned}
}

// PlanReplicas is the step that scales another tool's Deployment. With 0 it leaves the number as it is.
func PlanReplicas(deployment *appsv1.Deployment, replicas int, requires ...step.Condition) step.Plan {
	if replicas == 0 {
		return nil
	}
	plan := PlanFields(deployment.Name+"-replicas", "scale "+deployment.Name, Fields{
		Object: kube.Reference("apps/v1", "Deployment", deployment.Namespace, deployment.Name), Explicit: vars.Nested("spec.replicas", replicas),
		Live: &kube.Object{Object: map[string]any{"spec": map[string]any{"replicas": deployment.Spec.Replicas}}},
	})
	for i := range plan {
		plan[i].Requires = append(plan[i].Requires, requires...)
	}
	return plan
}
