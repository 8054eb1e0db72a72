package converge

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	corev1 "k8s.io/api/core/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	// Image replaces the first container's image. The zero value keeps the present image.
	Image spec.Image
	// Edit, if set, changes a copy of the pod. Pulls are the images that it may put there.
	Edit  func(*corev1.PodSpec)
	Pulls []spec.Image
	// Config may be nil. Amend changes a copy of its data, and fails for data that it cannot read.
	Config *corev1.ConfigMap
	Amend  func(data map[string]string) error
	// Shared is a ConfigMap of the pods that another amendment changes, or nil. SharedChanges says that this run does so.
	Shared        *corev1.ConfigMap
	SharedChanges bool

	Requires, Provides []step.Condition
}

// AmendDaemonSet is an Amendment that changes nothing yet.
func AmendDaemonSet(name string, set *appsv1.DaemonSet) Amendment {
	pace := ", one node at a time"
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		if together, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, int(set.Status.DesiredNumberScheduled), true); together > 1 {
			pace = fmt.Sprintf(", %d nodes at a time", together)
		}
	}
	return Amendment{Name: name, Title: "update " + set.Name, Restarts: set.Name + pace, Kind: "DaemonSet", Workload: set.ObjectMeta, Pod: set.Spec.Template}
}

// AmendDeployment is an Amendment that changes nothing yet.
func AmendDeployment(name string, deployment *appsv1.Deployment) Amendment {
	return Amendment{
		Name: name, Title: "update " + deployment.Name, Restarts: deployment.Name + ", one pod at a time",
		Kind: "Deployment", Workload: deployment.ObjectMeta, Pod: deployment.Spec.Template,
	}
}

// Plan returns the step that makes the amendment, or nil if nothing changes. The step stamps the ConfigMap first and the pod template second, so
// the next run can tell from differing stamps that it was interrupted between the two.
func (a Amendment) Plan(s Scope) step.Plan {
	planned := step.Step{Name: a.Name, Title: a.Title, Restarts: a.Restarts, Requires: append(a.Requires, step.APIUp), Provides: a.Provides}
	planned.App = kube.AppOf(a.Pod.Labels)
	before, pod := &a.Pod.Spec, a.Pod.Spec.DeepCopy()
	if a.Edit != nil {
		a.Edit(pod)
	}
	if old, wanted := string(render.YAML(before)), string(render.YAML(pod)); old != wanted {
		planned.Changes = []step.Change{{Action: step.Update, What: a.Kind + " " + a.Workload.Name, Diff: Diff(old, wanted)}}
	}
	if image := &pod.Containers[0].Image; a.Image.Tag != "" && !strings.HasSuffix(*image, ":"+a.Image.Tag) {
		planned.Changes = append(planned.Changes, step.Change{Action: step.Update, What: "its image to " + a.Image.String() + ", now " + *image})
		*image = a.Image.String()
	}
	added := lists.Filter(append(a.Pulls, a.Image), func(image spec.Image) bool { return runs(pod, image) && !runs(before, image) })
	switch {
	case len(added) == 0:
	case len(s.Unserved()) > 0:
		return nil
	// The kubelets can pull the images themselves. Waiting for kubejet's pull steps could deadlock: they may be in a later wave, which waits for
	// this step.
	case s.Cluster.Delivery == spec.Pulled:
		planned.Pulls = added
	default:
		planned.Requires = append(planned.Requires, step.ImagesPulled)
	}
	oldData, data := a.changedData(&planned)
	if a.Shared != nil && (a.SharedChanges || a.Shared.Annotations[configStamp] != a.configRead()) {
		planned.Changes = append(planned.Changes, Fault("its pods have yet to start with their new settings"))
	}
	if len(planned.Changes) == 0 {
		return nil
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		job = job.Finishing()
		stamp := step.Digest(render.JSON([]any{pod, data, a.Pod.Annotations[configStamp]}))
		if a.Config == nil {
			read, err := a.configToRead(ctx, job)
			if err != nil {
				return err
			}
			stamp = read + "+" + stamp
		}
		err := a.put(ctx, job, s, before, pod, data, stamp)
		if !fail.Is(err, rolloutStuck) {
			return err
		}
		return rolledBack(a.Name, "settings", err, a.put(ctx, job, s, pod, before, oldData, stamp+"-before"))
	}
	return step.Plan{planned}
}

// configRead is the stamp of the ConfigMap that the pods have started with. An amendment that leaves the ConfigMap out adds its own stamp after a plus sign.
func (a Amendment) configRead() string {
	stamp, _, _ := strings.Cut(a.Pod.Annotations[configStamp], "+")
	return stamp
}

// configToRead is the stamp of the ConfigMap that new pods will start with.
func (a Amendment) configToRead(ctx context.Context, job *step.Job) (stamp string, err error) {
	if a.Shared == nil {
		return a.configRead(), nil
	}
	err = job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		live, err := client.CoreV1().ConfigMaps(a.Shared.Namespace).Get(ctx, a.Shared.Name, metav1.GetOptions{})
		if err == nil {
			stamp = live.Annotations[configStamp]
		}
		return err
	})
	return stamp, err
}

func runs(pod *corev1.PodSpec, image spec.Image) bool {
	return slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(container corev1.Container) bool { return container.Image == image.String() })
}

// changedData gives the keys of the ConfigMap that change, as they are and as they are to be, and notes them in the step.
func (a Amendment) changedData(planned *step.Step) (old, wanted map[string]string) {
	if a.Config == nil {
		return nil, nil
	}
	old, wanted = map[string]string{}, map[string]string{}
	maps.Copy(wanted, a.Config.Data)
	if err := a.Amend(wanted); err != nil {
		planned.Changes = append(planned.Changes, step.Change{Action: step.Update, What: "ConfigMap " + a.Config.Name})
		planned.Conflict = &fail.Problem{
			Kind: fail.Refused, ID: "config-unreadable", Cause: "kubejet cannot edit the ConfigMap " + a.Config.Name + ": " + err.Error(),
			Next: "Correct it with `kubectl -n " + a.Config.Namespace + " edit configmap " + a.Config.Name + "`, or take its variables out of the inventory.",
		}
	}
	maps.DeleteFunc(wanted, func(key, text string) bool { return text == a.Config.Data[key] })
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		old[key] = a.Config.Data[key]
		planned.Changes = append(planned.Changes, step.Change{Action: step.Update, What: "ConfigMap " + a.Config.Name + ", " + key, Diff: Diff(old[key], wanted[key])})
	}
	if stamp := a.Config.Annotations[configStamp]; len(wanted) == 0 && stamp != "" && stamp != a.configRead() {
		planned.Changes = append(planned.Changes, Fault("its pods have yet to start with their new settings"))
	}
	return old, wanted
}

// put sends only the difference between two pods, so that fields which this kubejet does not know stay.
func (a Amendment) put(ctx context.Context, job *step.Job, s Scope, from, to *corev1.PodSpec, data map[string]string, stamp string) error {
	type fields = map[string]any
	stamped := fields{"annotations": fields{configStamp: stamp}}
	workload := kube.Reference("apps/v1", a.Kind, a.Workload.Namespace, a.Workload.Name)
	patch, err := strategicpatch.CreateTwoWayMergePatch(render.JSON(from), render.JSON(to), corev1.PodSpec{})
	if err != nil {
		return err
	}
	err = job.Kube(ctx, func(ctx context.Context, client *kube.Client) (err error) {
		if a.Config != nil {
			if _, err := client.Patch(ctx, kube.Reference("v1", "ConfigMap", a.Config.Namespace, a.Config.Name), fields{"metadata": stamped, "data": data}); err != nil {
				return err
			}
		}
		patched, err := client.Patch(ctx, workload, fields{"spec": fields{"template": fields{"metadata": stamped, "spec": json.RawMessage(patch)}}})
		if err == nil {
			workload = patched
		}
		return err
	})
	if err != nil {
		return err
	}
	setStrategy := func(ctx context.Context, client *kube.Client, object *kube.Object) (*kube.Object, error) {
		strategy, _, _ := unstructured.NestedMap(object.Object, "spec", "updateStrategy")
		return client.Patch(ctx, object, fields{"spec": fields{"updateStrategy": strategy}})
	}
	return awaitPastDownNodes(ctx, job, s, workload, stamp, setStrategy)
}
