package converge

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Amendment changes a workload that another tool made, and its ConfigMap, in place.
type Amendment struct {
	Name, Title, Restarts string
	Kind                  string
	Workload              metav1.ObjectMeta
	Pod                   corev1.PodTemplateSpec
	// Image is the zero value to keep that of the first container.
	Image spec.Image
	// Config may be nil, and Amend gives each of its keys the wanted text.
	Config *corev1.ConfigMap
	Amend  func(key, text string) string

	Requires, Provides []step.Condition
}

// Plan is the step, or nothing if there is nothing to change. The ConfigMap is stamped first and the pods then, so that a kill between the two shows.
func (a Amendment) Plan(s Scope) step.Plan {
	planned := step.Step{Name: a.Name, Title: a.Title, Restarts: a.Restarts, Requires: append(a.Requires, step.APIUp), Provides: a.Provides}
	planned.App = kube.AppOf(a.Pod.Labels)
	image, data, stamp := a.Pod.Spec.Containers[0].Image, map[string]string{}, ""
	if a.Image.Tag != "" && !strings.HasSuffix(image, ":"+a.Image.Tag) {
		if len(s.Unserved()) > 0 {
			return nil
		}
		planned.Changes = []step.Change{{Action: step.Update, What: "its image to " + a.Image.String() + ", now " + image}}
		image = a.Image.String()
		// A kubelet that can pull does so itself. Its own pulls may wait for a later wave, which in turn waits for this step.
		if s.Cluster.Delivery == spec.Pulled {
			planned.Pulls = []spec.Image{a.Image}
		} else {
			planned.Requires = append(planned.Requires, step.ImagesPulled)
		}
	}
	if a.Config != nil {
		for _, key := range slices.Sorted(maps.Keys(a.Config.Data)) {
			if text := a.Amend(key, a.Config.Data[key]); text != a.Config.Data[key] {
				data[key] = text
				planned.Changes = append(planned.Changes, step.Change{Action: step.Update, What: "ConfigMap " + a.Config.Name + ", " + key, Diff: Diff(a.Config.Data[key], text)})
			}
		}
		if stamp = a.Config.Annotations[configStamp]; len(data) > 0 {
			stamp = step.Digest(render.JSON(data))
		} else if stamp != "" && stamp != a.Pod.Annotations[configStamp] {
			planned.Changes = append(planned.Changes, Fault("its pods have yet to start with their new settings"))
		}
	}
	if len(planned.Changes) == 0 {
		return nil
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		job = job.Finishing()
		err := a.put(ctx, job, s, image, data, cmp.Or(stamp, image))
		if !fail.Is(err, rolloutStuck) {
			return err
		}
		for key := range data {
			data[key] = a.Config.Data[key]
		}
		return rolledBack(a.Name, "settings", err, a.put(ctx, job, s, a.Pod.Spec.Containers[0].Image, data, "before-"+cmp.Or(stamp, image)))
	}
	return step.Plan{planned}
}

func (a Amendment) put(ctx context.Context, job *step.Job, s Scope, image string, data map[string]string, stamp string) error {
	type fields = map[string]any
	stamped := fields{"annotations": fields{configStamp: stamp}}
	workload := kube.Reference("apps/v1", a.Kind, a.Workload.Namespace, a.Workload.Name)
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) (err error) {
		if a.Config != nil {
			if _, err := client.Patch(ctx, kube.Reference("v1", "ConfigMap", a.Config.Namespace, a.Config.Name), fields{"metadata": stamped, "data": data}); err != nil {
				return err
			}
		}
		container := fields{"name": a.Pod.Spec.Containers[0].Name, "image": image}
		patched, err := client.Patch(ctx, workload, fields{"spec": fields{"template": fields{"metadata": stamped, "spec": fields{"containers": []fields{container}}}}})
		if err == nil {
			workload = patched
		}
		return err
	})
	if err != nil {
		return err
	}
	return awaitRollout(ctx, job, s, workload, stamp)
}
