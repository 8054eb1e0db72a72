package addons

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// render finds the objects that Helm will make, for a cluster with these kinds.
func (r *release) render(subject Subject, kinds kube.Kinds, history helm.History, values json.RawMessage) error {
	r.objects, r.extras = nil, nil
	if r.action(history).CRDs != spec.SkipCRDs {
		manifest, err := r.chart.CRDs(values)
		if err == nil {
			r.extras, err = kube.Decode(manifest)
		}
		if err != nil {
			return err
		}
	}
	kinds = kinds.With(kube.DefinedBy(r.extras))
	setting := chart.Setting{Kube: subject.Kube, APIs: kinds.APIs(), NoSchema: r.action(history).NoSchema}
	if subject.Client != nil {
		setting.Lookup = subject.Client.Config
	}
	if history.Good.Revision > 0 {
		setting.Upgrades = history.Last.Revision
	}
	manifest, err := r.chart.Render(spec.Release{Name: r.Release.Name, Namespace: r.Release.Namespace, Values: values}, setting)
	if err == nil {
		manifest, err = r.postRender(manifest, subject.Sent)
	}
	if err != nil {
		return err
	}
	objects, err := kube.Decode(manifest)
	kinds.With(kube.DefinedBy(objects)).Place(objects, r.Release.Namespace)
	for _, object := range objects {
		if hook := helm.Hook(object); hook == "" {
			r.objects = append(r.objects, object)
		} else if !strings.HasPrefix(hook, "test") && !r.action(history).NoHooks {
			r.extras = append(r.extras, object)
		}
	}
	r.kinds = kube.DefinedBy(slices.Concat(r.extras, r.objects))
	return err
}

func (r *release) postRender(manifest []byte, sent bool) ([]byte, error) {
	manifest, err := chart.Patched(manifest, r.PostRenderers)
	if err != nil || !sent && len(r.left) == 0 {
		return manifest, err
	}
	objects, err := kube.Decode(manifest)
	if objects = slices.DeleteFunc(objects, r.leaves); sent {
		kube.PullOnlyIfMissing(objects)
	}
	documents := make([]any, len(objects))
	for i, object := range objects {
		documents[i] = object.Object
	}
	return render.Documents(documents...), err
}

func (r *release) mayRenderLater(err error) bool {
	message := err.Error()
	return r.chart.AsksCluster() && templatePlace.MatchString(message) && !strings.Contains(message, "parse error")
}

var templatePlace = regexp.MustCompile(`[\w.-]+/([\w./-]*templates/[\w./-]+:\d+)`)

func (r *release) renderProblem(err error) *fail.Problem {
	problem := r.invalid("addon-template", "cannot be rendered", err.Error(), "Correct its values, or the chart.")
	if places := templatePlace.FindAllStringSubmatch(err.Error(), -1); places != nil {
		problem.Cause += fmt.Sprintf(": %s of the chart %s", places[len(places)-1][1], r.chart.Name)
	}
	return problem
}

// checkOwners records which of the release's objects are new, and refuses any that exists with another owner.
// Flux would take such an object over, and removing the add-on would then delete it.
// As in Helm, one of the installed objects is the release's own even if its program has rewritten it without Helm's marks.
func (r *release) checkOwners(ctx context.Context, client *kube.Client, served kube.Kinds) error {
	// A revision that failed may have stumbled over another owner's object.
	var installed []*kube.Object
	if r.history.Last.Deployed() {
		installed, _ = r.storedObjects(served) // with no list, the marks alone decide
	}
	live := make([]*kube.Object, len(r.objects))
	err := each(r.objects, func(i int, object *kube.Object) (err error) {
		if served.Has(object) {
			live[i], err = stored(ctx, client, object)
		}
		return err
	})
	var taken []string
	for i, object := range r.objects {
		if r.absent[refOf(object)] = live[i] == nil; live[i] == nil || r.at(nil).Owns(live[i]) {
			continue
		}
		if helm.Claimed(live[i]) || lookUp(installed, refOf(object)) == nil {
			taken = append(taken, kube.Describe(object))
		}
	}
	if err != nil || len(taken) == 0 {
		return err
	}
	return &fail.Problem{
		ID: "addon-conflict", Where: r.Where, Cause: fmt.Sprintf("the add-on %s has objects that the cluster has already, from something else", r), Detail: some(taken),
		Next: fmt.Sprintf("Remove what made them. Or hand each over, with the label app.kubernetes.io/managed-by=Helm and the annotations "+
			"meta.helm.sh/release-name=%s and meta.helm.sh/release-namespace=%s.", r.Release.Name, r.Release.Namespace),
	}
}

func some(lines []string) string {
	const shown = 8
	if len(lines) > shown {
		lines = append(lines[:shown:shown], fmt.Sprintf("and %d more", len(lines)-shown))
	}
	return strings.Join(lines, "\n")
}

// definitions are the CRDs of the chart's crds folder.
func (r *release) definitions() []*kube.Object {
	return lists.Filter(r.extras, func(object *kube.Object) bool {
		return object.GetKind() == kube.DefinitionKind && helm.Hook(object) == ""
	})
}

// images returns the images that the unit's objects use. It leaves out "auto", a placeholder that Istio's webhook replaces.
func (u *unit) images() []string {
	images := kube.ImagesIn(u.objects)
	if r := u.release; r != nil {
		if images = append(images, kube.ImagesIn(r.extras)...); r.Builtin != nil && len(r.objects) > 0 {
			images = append(images, r.Builtin.Images...)
		}
	}
	slices.Sort(images)
	return slices.DeleteFunc(slices.Compact(images), func(image string) bool { return image == "auto" || image == "" })
}
