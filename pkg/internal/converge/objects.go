package converge

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Installer creates or updates objects. It returns them with the fields that should be watched for drift.
type Installer func(context.Context, *step.Job) ([]*kube.Object, error)

// Objects is a group of API objects that are made from the same inputs. The objects themselves may be known
// only when the step runs, so the plan compares the inputs, and the live objects with how they were stored.
type Objects struct {
	Name, Title string
	Inputs      any
	Install     Installer
	// Try becomes the step's trial. It may be nil.
	Try func(context.Context, *step.Job) error
	// Restarts names what an update interrupts, and Interrupts what even the first install does.
	Restarts, Interrupts string
	Disrupts             step.Disruption
	// App is the label of the pods that an update replaces.
	App       string
	Downloads []spec.Artifact
	// Images are looked up on the mirror before they are first used.
	Images []spec.Image

	Requires, After, Provides []step.Condition
}

// Plan is the step that brings the objects into line, or nothing if they are or the API cannot be read.
func (o Objects) Plan(s Scope) step.Plan {
	inputs := string(render.YAML(o.Inputs))
	planned := step.Step{
		Name: o.Name, Title: o.Title, Downloads: o.Downloads, Pulls: o.Images, Restarts: o.Interrupts, Disrupts: o.Disrupts, Try: o.Try,
		Requires: append(o.Requires, step.APIUp), After: o.After, Provides: o.Provides,
		Changes: []step.Change{{Action: step.Create, What: o.Name, Digest: step.Digest([]byte(inputs))}},
		Run:     func(ctx context.Context, job *step.Job) error { return o.apply(ctx, job, s, inputs) },
	}
	if s.Cluster.Delivery != spec.Pulled {
		// The kubelets cannot pull, so skip the step if it needs new images that this run does not send to every working node.
		if len(s.Unserved()) > 0 && len(o.newImages(s.Site.API.Parts[o.Name])) > 0 {
			return nil
		}
		planned.Requires, o.Images, planned.Pulls = append(planned.Requires, step.ImagesPulled), nil, nil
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
	planned.Changes, planned.Pulls = nil, nil
	planned.Restarts, planned.Disrupts, planned.App = o.Restarts, 0, o.App
	if applied.Inputs != inputs {
		planned.Changes = []step.Change{{Action: step.Update, What: "the settings of " + o.Name, Diff: Diff(applied.Inputs, inputs)}}
		planned.Pulls = o.newImages(applied)
	}
	for _, object := range applied.Objects {
		if object.Live == "" {
			planned.Changes = append(planned.Changes, step.Change{Action: step.Create, What: object.Name})
		} else if object.Live != object.Applied && !s.Cluster.Run.KeepEdits {
			planned.Changes = append(planned.Changes, step.Change{Action: step.Update, What: object.Name, Diff: Diff(object.Live, object.Applied)})
		}
	}
	if len(planned.Changes) == 0 {
		return nil
	}
	return step.Plan{planned}
}

func (o Objects) newImages(applied facts.AppliedPart) []spec.Image {
	var inputs any
	_ = yaml.Unmarshal([]byte(applied.Inputs), &inputs) // with a damaged record, all images count as new
	named := render.Texts(inputs, func(string) bool { return true })
	return lists.Reject(o.Images, func(image spec.Image) bool { return slices.Contains(named, image.String()) })
}

// apply writes the record last, so that an interrupted step still shows as a difference.
func (o Objects) apply(ctx context.Context, job *step.Job, s Scope, inputs string) error {
	if !s.Site.Founding {
		job = job.Finishing()
	}
	objects, err := o.Install(ctx, job)
	if fail.Is(err, rolloutStuck) && s.Site.API.Parts[o.Name].Inputs != inputs {
		return o.undo(ctx, job, s, err)
	} else if err != nil {
		return err
	}
	return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		return client.SaveRecord(ctx, o.Name, kube.Record{Inputs: inputs, Objects: objects})
	})
}

// recorded returns the named group's objects from its record, which holds them as they were last applied successfully.
func recorded(s Scope, name string) ([]*kube.Object, error) {
	if s.Site.API == nil {
		return nil, nil
	}
	var documents []string
	for _, object := range s.Site.API.Parts[name].Objects {
		documents = append(documents, object.Applied)
	}
	return kube.Decode([]byte(strings.Join(documents, "---\n")))
}

// handEdit returns the edits made to the live object since the running step's group was last recorded. It returns the zero value if the command
// undoes hand edits.
func handEdit(ctx context.Context, job *step.Job, s Scope, object *kube.Object) (edit kube.HandEdit, err error) {
	if !s.Cluster.Run.KeepEdits || kube.KeptAsOutline(object) {
		return edit, nil
	}
	before, err := recorded(s, job.Step.Name)
	i := slices.IndexFunc(before, func(old *kube.Object) bool { return kube.Describe(old) == kube.Describe(object) })
	if err != nil || i < 0 {
		return edit, err
	}
	err = job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		live, err := client.Get(ctx, object)
		// If the stamps differ, an interrupted kubejet run changed the object, and the difference is no hand edit.
		if err == nil && stampOf(live) == stampOf(before[i]) {
			edit = kube.EditOf(before[i], live)
		}
		return kube.IgnoreNotFound(err)
	})
	return edit, err
}

// undo puts the objects back as they last worked, when the pods do not come up with a new setting.
func (o Objects) undo(ctx context.Context, job *step.Job, s Scope, failure error) error {
	objects, err := recorded(s, o.Name)
	if err != nil || len(objects) == 0 {
		return failure
	}
	outlines := lists.Filter(objects, kube.KeptAsOutline)
	if objects, err = applyAll(ctx, job, s, slices.DeleteFunc(objects, kube.KeptAsOutline)); err == nil {
		objects = append(outlines, objects...)
		err = job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
			return client.SaveRecord(ctx, o.Name, kube.Record{Inputs: s.Site.API.Parts[o.Name].Inputs, Objects: objects})
		})
	}
	return rolledBack(o.Name, "objects", failure, err)
}

// Removal is the step that deletes a group of objects that is no longer wanted, or nothing if there is none.
func Removal(s Scope, name, title string) step.Plan {
	if s.Site.API == nil || s.Site.API.Parts[name].Inputs == "" {
		return nil
	}
	return step.Plan{{
		Name: name, Title: title, Requires: []step.Condition{step.APIUp}, Changes: []step.Change{{Action: step.Delete, What: name}},
		Run: func(ctx context.Context, job *step.Job) error {
			objects, err := recorded(s, name)
			if err != nil {
				return err
			}
			return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.DeletePart(ctx, name, objects) })
		},
	}}
}
