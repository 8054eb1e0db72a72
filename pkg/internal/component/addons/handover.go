package addons

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file works out how a release takes over the objects that kubespray has applied for the same add-on.
//
// An object that holds data or an address is never deleted. It joins the release as it is, or stays the site's if the chart would change it.
// All others are made anew, since a chart's selectors and bindings cannot be patched into kubespray's.

// handOver sorts kubespray's objects of one add-on.
type handOver struct {
	// claimed join the release, remade are deleted before the chart makes them again, and dropped are deleted once the release works.
	claimed, remade, dropped []*kube.Object
}

func handOverPart(id spec.AddonID) string {
	return facts.HandOverPart + step.Digest([]byte(id.String()))
}

func reference(name spec.ObjectName) *kube.Object {
	return kube.Reference(name.APIVersion, name.Kind, name.Namespace, name.Name)
}

func isWorkload(object *kube.Object) bool {
	return slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, object.GetKind())
}

// precious reports whether anything would be lost with the object. A ServiceAccount's tokens would, and a Service's address.
func precious(object *kube.Object) bool {
	kinds := []string{"ConfigMap", "Secret", "Service", "ServiceAccount", "StorageClass", "PersistentVolumeClaim", "Namespace", kube.DefinitionKind}
	return slices.Contains(kinds, object.GetKind()) || !kube.BuiltIn(object) && object.GetKind() != "APIService"
}

// wouldLose reports whether the chart's object would overwrite a setting that the site may have made in the live one.
func wouldLose(live, wanted *kube.Object) bool {
	switch live.GetKind() {
	case "ServiceAccount", "Namespace", kube.DefinitionKind:
		return false
	case "Service":
		return kube.Text(live.Object, "spec", "type") != cmp.Or(kube.Text(wanted.Object, "spec", "type"), "ClusterIP")
	}
	wanted = wanted.DeepCopy()
	wanted.SetLabels(nil)
	wanted.SetAPIVersion(live.GetAPIVersion())
	return overwrites(live.Object, wanted.Object)
}

func overwrites(live, wanted any) bool {
	has, isMap := live.(map[string]any)
	fields, bothMaps := wanted.(map[string]any)
	if !isMap || !bothMaps {
		return live != nil && wanted != nil && !reflect.DeepEqual(live, wanted)
	}
	for key, value := range fields {
		if overwrites(has[key], value) {
			return true
		}
	}
	return false
}

func leftName(object *kube.Object) string { return object.GetKind() + " " + object.GetName() }

func (r *release) leaves(object *kube.Object) bool { return slices.Contains(r.left, leftName(object)) }

// keepLeft goes on leaving out the objects that stayed the site's, for as long as they are there.
func (f *Findings) keepLeft(ctx context.Context, r *release) error {
	record, _ := f.recorded(r.AddonID)
	for _, name := range record.Left {
		live, err := f.leftObject(ctx, r, name)
		if err != nil {
			return err
		} else if live != nil {
			r.left = append(r.left, name)
		}
	}
	if len(r.left) > 0 && r.handing == nil {
		f.warn(&fail.Problem{
			ID: "addon-left-alone", Cause: fmt.Sprintf("these objects of the add-on %s stay as the site has made them, and no variable changes them: %s", r, strings.Join(r.left, ", ")),
			Next: "Edit them with kubectl. If you delete one, `kubejet addon apply` makes the chart's in its place.",
		})
	}
	return nil
}

func (f *Findings) leftObject(ctx context.Context, r *release, left string) (*kube.Object, error) {
	kind, name, _ := strings.Cut(left, " ")
	for served, namespaced := range f.served {
		if served.Kind != kind {
			continue
		}
		object := kube.Reference(served.GroupVersion().String(), kind, "", name)
		if namespaced {
			object.SetNamespace(r.Release.Namespace)
		}
		if live, err := stored(ctx, f.Client, object); err != nil || live != nil {
			return live, err
		}
	}
	return nil, nil
}

// previewHandOver sorts the objects that the cluster has already, and lists what becomes of each.
func (f *Findings) previewHandOver(ctx context.Context, r *release) error {
	note := func(action step.Action, object *kube.Object, what string) {
		r.changes = append(r.changes, step.Change{Action: action, What: kube.Describe(object) + what})
	}
	if err := f.checkHandOver(ctx, r); err != nil {
		return err
	}
	// An interrupted run may have deleted some, and has them on record.
	saved, err := f.savedObjects(r)
	if err != nil {
		return err
	}
	for _, wanted := range r.objects {
		var live *kube.Object
		if f.served.Has(wanted) {
			if live, err = stored(ctx, f.Client, wanted); err != nil {
				return err
			}
		}
		switch r.absent[refOf(wanted)] = live == nil; {
		case live == nil:
			note(step.Create, wanted, "")
		case r.at(nil).Owns(live):
		case !precious(live):
			r.handing.remade = append(r.handing.remade, live)
			note(step.Update, live, ", which is made anew")
		case wouldLose(live, wanted):
			r.left = append(r.left, leftName(live))
			note(step.Update, live, " stays as it is, and no part of the release, since the chart's differs")
		default:
			r.handing.claimed = append(r.handing.claimed, live)
			note(step.Update, live, ", which keeps what it holds")
		}
	}
	for _, name := range r.Builtin.Replaces {
		live, err := stored(ctx, f.Client, reference(name))
		if err != nil {
			return err
		}
		if live = cmp.Or(live, lookUp(saved, refOf(reference(name)))); live != nil && lookUp(r.objects, refOf(live)) == nil {
			r.handing.dropped = append(r.handing.dropped, live)
			note(step.Delete, live, "")
		}
	}
	r.left, r.objects = lists.Unique(r.left), slices.DeleteFunc(r.objects, r.leaves)
	return nil
}

// checkHandOver refuses a release that could not read what the running version has stored.
func (f *Findings) checkHandOver(ctx context.Context, r *release) error {
	const channel = "gateway.networking.k8s.io/channel"
	sign, err := stored(ctx, f.Client, reference(r.Builtin.Sign))
	if err != nil || sign == nil {
		return err
	}
	running, _ := spec.ParseVersion(versionOf(sign)) // one that is unknown is compared with nothing
	wanted, _ := spec.ParseVersion(r.Builtin.Version)
	refuse := func(cause, next string) error {
		return &fail.Problem{Kind: fail.Refused, ID: "addon-unfit", Cause: fmt.Sprintf("the add-on %s %s", r, cause), Next: next}
	}
	switch {
	case r.Builtin.StaysKubesprays:
		return refuse("cannot be handed over, since kubespray's objects differ too much from its chart's",
			"Leave it as it is. Or delete kubespray's objects, and the next `kubejet apply` installs it anew.")
	case wanted.Compare(running) < 0:
		return refuse(fmt.Sprintf("runs %s, and the inventory asks for the older %s", running, wanted), "Take its version out of the inventory, and it keeps the one that runs.")
	case running != (spec.Version{}) && running.Compare(r.Builtin.Oldest) < 0:
		return refuse(fmt.Sprintf("runs %s, whose settings %s and later cannot read", running, r.Builtin.Oldest), "Upgrade it with kubespray first.")
	case sign.GetAnnotations()[channel] == "experimental" && !strings.HasSuffix(r.Chart.Name, "experimental"):
		return refuse("is of the experimental channel, and the standard one would drop fields of your objects", "Set gateway_api_channel: experimental.")
	}
	return nil
}

func (f *Findings) savedObjects(r *release) ([]*kube.Object, error) {
	documents := lists.Map(f.Parts[handOverPart(r.AddonID)].Objects, func(object facts.AppliedObject) string { return object.Applied })
	return kube.Decode([]byte(strings.Join(documents, "---\n")))
}

func (h *handOver) workloads() []*kube.Object {
	return lists.Filter(slices.Concat(h.remade, h.dropped), isWorkload)
}

func (h *handOver) restarts() string {
	return strings.Join(lists.Map(h.workloads(), func(workload *kube.Object) string {
		if workload.GetKind() == "DaemonSet" {
			return workload.GetName() + " one node at a time"
		}
		return workload.GetName()
	}), ", ")
}

// RunningVersions gives the switch of each named add-on of kubespray's, with the version that runs or "".
func RunningVersions(ctx context.Context, subject Subject, names []string) (running map[string]string, err error) {
	builtins := lists.Filter(subject.Wanted.Releases, func(addon spec.Addon) bool { return addon.Builtin != nil })
	running = map[string]string{}
	for _, name := range names {
		addon, found := lists.Find(builtins, func(addon spec.Addon) bool { return addon.Name == name || addon.String() == name })
		if !found {
			known := lists.Map(builtins, func(addon spec.Addon) string { return addon.Name })
			return nil, &fail.Problem{
				Kind: fail.Usage, ID: "addon-unknown", Cause: "no switch of the inventory turns on an add-on called " + name + " that kubejet has a release for",
				Next: "Those that are on: " + cmp.Or(strings.Join(known, ", "), "none") + ".",
			}
		}
		sign, err := stored(ctx, subject.Client, reference(addon.Builtin.Sign))
		if err != nil {
			return nil, err
		}
		running[addon.Builtin.Switch] = versionOf(sign)
	}
	return running, nil
}

// versionOf reads a workload's image or, for the Gateway API, a definition's annotation. It is "" if there is no such object.
func versionOf(sign *kube.Object) string {
	if sign == nil {
		return ""
	}
	written := sign.GetAnnotations()["gateway.networking.k8s.io/bundle-version"]
	for _, image := range kube.ImagesIn([]*kube.Object{sign}) {
		written = cmp.Or(written, facts.Submatch(`:(v?\d+\.\d+\.\d+)`, image))
	}
	return strings.TrimPrefix(written, "v")
}
