package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func (u *unit) mark() step.Condition { return step.Condition{State: u.name} }

// Plan is a step for each release and each group of plain objects that differs. They start once the cluster works.
func (f *Findings) Plan(s converge.Scope) (plan step.Plan) {
	for _, u := range f.units() {
		if !u.pending() {
			continue
		}
		planned := step.Step{
			Name: u.name, Title: "apply the add-ons' plain manifests", Changes: u.changes, Provides: []step.Condition{u.mark()}, Opens: true,
			Requires: []step.Condition{step.APIUp, step.KubeProxySet, step.NetworkApplied, step.DNSApplied, step.RuntimeUp, step.ImagesPulled, step.Verified},
			Run:      func(ctx context.Context, job *step.Job) error { return f.applyPlain(ctx, job, u) },
		}
		for _, other := range u.needs {
			planned.Requires = append(planned.Requires, other.mark())
		}
		switch r := u.release; {
		case r != nil && r.handing != nil:
			planned.Title, planned.Restarts = r.verb()+" the add-on "+r.String(), r.handing.restarts()
			planned.Run = func(ctx context.Context, job *step.Job) error { return f.handOver(ctx, job, r) }
		case r != nil && r.revises():
			planned.Title = r.verb() + " the add-on " + r.String()
			planned.Run = func(ctx context.Context, job *step.Job) error { return f.revise(ctx, job, r) }
		case r != nil:
			planned.Title = "mend the add-on " + r.String()
			planned.Run = func(ctx context.Context, job *step.Job) error { return f.mend(ctx, job, r) }
		case u.checks != nil:
			planned.Title = "wait for the layer " + u.layer.String()
			planned.Run = func(ctx context.Context, job *step.Job) error { return awaitLayer(ctx, job, u) }
		case u.layer != (spec.AddonID{}):
			planned.Title = "apply the plain manifests of the layer " + u.layer.String()
		}
		if images := f.newImages(u); !f.Sent && len(images) > 0 {
			planned.Try = func(ctx context.Context, job *step.Job) error { return findImages(ctx, job, s.Leader(), u, images) }
		}
		plan = append(plan, planned)
	}
	return plan
}

func (f *Findings) newImages(u *unit) []spec.Image {
	var known []string
	if r := u.release; r != nil && r.history.Last.Deployed() {
		record, _ := f.recorded(r.AddonID)
		known = record.Images
	}
	return Images(slices.DeleteFunc(u.images(), func(image string) bool { return slices.Contains(known, image) }))
}

// Images parses the image names from pod specs. It skips an invalid name, which checkImageNames has refused unless it is in a custom object.
func Images(names []string) (images []spec.Image) {
	for _, name := range lists.Unique(names) {
		if image, valid := artifact.PodImage(name); valid {
			image.Role = spec.AddonRole
			images = append(images, image)
		}
	}
	return images
}

// Images returns the images of all plain manifests and releases.
func (f *Findings) Images() []string {
	images := (&unit{objects: f.plain}).images()
	for _, r := range f.releases {
		images = append(images, r.images()...)
	}
	return images
}

// checkImageNames refuses an image that no kubelet could pull. A custom object may hold a template of its own there.
func (f *Findings) checkImageNames(units []*unit) (errs error) {
	for _, u := range units {
		objects, source := u.objects, ""
		if r := u.release; r != nil && r.unrendered != nil {
			continue // the missing values may be part of a name
		} else if r != nil {
			objects, source = slices.Concat(objects, r.extras), r.Where
		}
		for _, object := range lists.Filter(objects, kube.BuiltIn) {
			where := cmp.Or(source, f.where[object])
			for _, name := range lists.NonZero(kube.ImagesIn([]*kube.Object{object})) {
				if _, valid := artifact.PodImage(name); !valid {
					errs = errors.Join(errs, &fail.Problem{
						Kind: fail.Usage, ID: "addon-invalid", Where: where, Cause: fmt.Sprintf("%s runs %q, which is not the name of an image", kube.Describe(object), name),
						Next: "Write it like registry.example/team/app:1.2, in lower case and with no http:// before it.",
					})
				}
			}
		}
	}
	return errs
}

// ImagesCheck is the id of the check that the mirror has the images.
const ImagesCheck = "addon-images"

func findImages(ctx context.Context, job *step.Job, from converge.Target, u *unit, images []spec.Image) error {
	if !from.Seen.Tools["curl"] {
		return nil
	}
	errs := make([]error, len(images))
	var group sync.WaitGroup
	for i, image := range images {
		group.Go(func() {
			// A registry that asks for a login is no error, since the add-on's pods may have a pull secret of their own.
			err := job.Store.FindImage(ctx, image, from.Seen.Arch(), from.Origin(job.Env))
			if _, fromSource := errors.AsType[*artifact.Failure](err); !fromSource {
				errs[i] = err
			} else if artifact.ReasonOf(err) != artifact.NeedsLogin {
				errs[i] = &fail.Problem{
					ID: ImagesCheck, Cause: u.String() + " runs the image " + image.String() + ", which " + from.Name + " cannot pull", Detail: fail.List(err)[0].Detail,
					Next: "Push it to the mirror, name a mirror for its registry in containerd_registries_mirrors, or give --bundle. If the nodes have it already, add --ignore-check " + ImagesCheck + ".",
				}
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

// Fetcher returns a function that downloads a chart through the store. It reaches the chart's source as the node behind via would.
func Fetcher(store *artifact.Store, via artifact.Origin) func(context.Context, spec.Chart) (spec.Artifact, []byte, error) {
	return func(ctx context.Context, chart spec.Chart) (spec.Artifact, []byte, error) {
		file, err := store.Chart(ctx, chart, via)
		if err != nil {
			return file, nil, err
		}
		content, err := store.ReadFile(file)
		return file, content, err
	}
}
