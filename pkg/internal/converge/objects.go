package converge

import (
	"context"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Objects is a group of API objects that are made from the same inputs. The objects themselves may be known
// only when the step runs, so the plan compares the inputs, and the live objects with how they were stored.
type Objects struct {
	Name, Title string
	Inputs      any
	// Install creates or updates the objects. It returns them with the fields that should be watched for drift.
	Install   func(context.Context, *step.Job) ([]*kube.Object, error)
	Restarts  string
	Downloads []spec.Artifact
	// Images are looked up on the mirror before a change to the inputs is rolled out.
	Images []spec.Image

	Needs, After, Gives []step.Mark
}

// Plan is the step that brings the objects into line, or nothing if they are or the API cannot be read.
func (o Objects) Plan(s Scope) step.Plan {
	inputs := string(render.YAML(o.Inputs))
	planned := step.Step{
		Name: o.Name, Title: o.Title, Downloads: o.Downloads,
		Needs: append(o.Needs, step.APIUp), After: o.After, Gives: o.Gives,
		Changes: []step.Change{{Action: step.Create, What: o.Name, Digest: step.Digest([]byte(inputs))}},
		Run:     func(ctx context.Context, job *step.Job) error { return o.apply(ctx, job, inputs) },
	}
	if s.Site.Founding {
		return step.Plan{planned}
	}
	if s.Site.API == nil {
		return nil
	}
	applied, exists := s.Site.API.Parts[o.Name]
	if !exists {
		return step.Plan{planned}
	}
	planned.Changes, planned.Restarts = nil, o.Restarts
	if applied.Inputs != inputs {
		planned.Changes = []step.Change{{Action: step.Update, What: "the settings of " + o.Name, Diff: Diff(applied.Inputs, inputs)}}
		planned.Pulls = slices.DeleteFunc(slices.Clone(o.Images), func(image spec.Image) bool { return strings.Contains(applied.Inputs, image.String()+"\n") })
	}
	for _, object := range applied.Objects {
		if object.Live == "" {
			planned.Changes = append(planned.Changes, step.Change{Action: step.Create, What: object.Name})
		} else if object.Live != object.Applied {
			planned.Changes = append(planned.Changes, step.Change{Action: step.Update, What: object.Name, Diff: Diff(object.Live, object.Applied)})
		}
	}
	if len(planned.Changes) == 0 {
		return nil
	}
	return step.Plan{planned}
}

// apply writes the record last, so that an interrupted step still shows as a difference.
func (o Objects) apply(ctx context.Context, job *step.Job, inputs string) error {
	objects, err := o.Install(ctx, job)
	if err != nil {
		return err
	}
	return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		return client.SaveRecord(ctx, o.Name, kube.Record{Inputs: inputs, Objects: objects})
	})
}
