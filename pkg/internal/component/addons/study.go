// Package addons installs Helm releases and plain manifests, in their order.
// A chart's objects are known only once it is fetched, so unlike other components this one does its own I/O, in Study. Planning does none.
package addons

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/lists"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Subject is the input of Study: the wanted add-ons and the cluster to compare them with.
type Subject struct {
	Wanted spec.Addons
	Kube   spec.Version
	// Client is nil where there is no cluster yet.
	Client   *kube.Client
	Recorded []facts.Addon
	// Parts are all of kubejet's records in the cluster.
	Parts map[string]facts.AppliedPart
	// HandOver has the wanted releases take over what kubespray has installed.
	HandOver bool
	// Fetch gives the bytes of a remote chart.
	Fetch func(context.Context, spec.Chart) (spec.Artifact, []byte, error)
	// Sent is set if nodes cannot pull images, so that kubejet has to send them. Pods are then made to pull only images that are missing.
	Sent bool
}

// unit is what one step installs: a release, or plain objects that have the same prerequisites.
type unit struct {
	name    string
	release *release
	objects []*kube.Object
	// layer is zero outside Flux's Kustomizations. checks is set for the unit that only waits for a layer's awaited objects.
	layer   spec.AddonID
	checks  *spec.Layer
	awaited []*kube.Object
	// absent are the objects that the cluster lacks.
	absent  map[ref]bool
	changes []step.Change
	// needs are the units that must have succeeded first.
	needs []need
	// namespaces are created first, where they are missing.
	namespaces []string
}

type need struct {
	*unit
	why string
}

func (u *unit) pending() bool { return len(u.changes) > 0 }

func (u *unit) String() string {
	if u.release != nil {
		return u.release.AddonID.String()
	}
	return "the step " + u.name
}

// Findings are the result of Study: the state of each add-on, compared with what is wanted.
type Findings struct {
	Subject
	Warnings []*fail.Problem

	releases []*release
	plain    []*kube.Object
	// where maps each plain object to its file. groups are the units into which the plain objects are sorted.
	where  map[*kube.Object]string
	groups []*unit
	// plainStates come from the comparison of the plain objects with the cluster. If Study stopped before that, compareLate makes it.
	plainStates map[*kube.Object]State
	compareLate func()
	// layerOf maps each plain object to its layer, and waits are the units that wait for the layers.
	layerOf            map[*kube.Object]spec.AddonID
	waits              []*unit
	served, plainKinds kube.Kinds
	// namespaces are those that exist, and unlabelled those of them that have no level of Pod Security.
	namespaces, unlabelled map[string]bool
	// listing is set when the study only lists charts and images (ListArtifacts), with no cluster to compare with.
	listing bool
	mutex   sync.Mutex
}

func (f *Findings) warn(problem *fail.Problem) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.Warnings = append(f.Warnings, problem)
}

// Study fetches and renders what has changed, and compares it with the cluster. It changes nothing.
// With an error it still returns what it has found, unless the cluster could not be read.
func Study(ctx context.Context, subject Subject) (*Findings, error) {
	f, err := begin(ctx, subject)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(CheckOrder(subject.Wanted), f.studyReleases(ctx)); err != nil {
		f.compareLate = sync.OnceFunc(func() {
			f.groupPlain()
			_ = f.comparePlain(ctx) // an object that the cluster refuses shows as invalid
		})
		return f, err
	}
	f.compareLabels()
	f.groupPlain()
	if err := errors.Join(f.comparePlain(ctx), f.compareLayers(ctx), f.link()); err != nil {
		return f, err
	}
	f.warnOfUnlisted()
	for _, r := range f.releases {
		if r.Builtin != nil && r.revises() {
			f.Warnings = append(f.Warnings, fail.List(r.Builtin.Warning)...)
		}
	}
	return f, errors.Join(f.checkImageNames(lists.Filter(f.units(), (*unit).pending)), f.findDeadlock())
}

func begin(ctx context.Context, subject Subject) (*Findings, error) {
	f := &Findings{Subject: subject, where: map[*kube.Object]string{}, served: kube.StockKinds(), namespaces: map[string]bool{}, unlabelled: map[string]bool{}}
	f.layerOf, f.Warnings = map[*kube.Object]spec.AddonID{}, fail.List(subject.Wanted.Warnings)
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, "kube-node-lease"} {
		f.namespaces[name] = true
	}
	if f.Client != nil && !subject.Wanted.Empty() {
		list, err := f.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		if err == nil {
			f.served, err = f.Client.Kinds()
		}
		if err != nil {
			return nil, err
		}
		for _, namespace := range list.Items {
			f.namespaces[namespace.Name] = true
			f.unlabelled[namespace.Name] = namespace.Labels[enforceLabel] == ""
		}
	}
	for _, manifest := range subject.Wanted.Manifests {
		object := &kube.Object{}
		if err := object.UnmarshalJSON(manifest.JSON); err != nil {
			return nil, fmt.Errorf("%s: %w", manifest.Where, err)
		}
		// Strip the fields that a server sets, since the manifest may have been exported from another cluster.
		object = kube.Bare(object)
		f.plain, f.where[object], f.layerOf[object] = append(f.plain, object), manifest.Where, manifest.Layer
	}
	f.plainKinds = kube.DefinedBy(f.plain)
	f.served.With(f.plainKinds).Place(f.plain, metav1.NamespaceDefault)
	if subject.Sent {
		kube.PullOnlyIfMissing(f.plain)
	}
	for _, addon := range subject.Wanted.Releases {
		r := &release{Addon: addon, studied: make(chan struct{})}
		r.unit = unit{name: "addon:" + addon.String(), release: r, layer: addon.Layer, absent: map[ref]bool{}}
		f.releases = append(f.releases, r)
	}
	return f, nil
}

func (f *Findings) first(test func(*release) bool) *release {
	if i := slices.IndexFunc(f.releases, test); i >= 0 {
		return f.releases[i]
	}
	return nil
}

func (f *Findings) find(id spec.AddonID) *release {
	return f.first(func(r *release) bool { return r.AddonID == id })
}

// before are the releases of the folder that this one depends on, also through others.
func (f *Findings) before(r *release) (found []*release) {
	for queue := []*release{r}; len(queue) > 0; queue = queue[1:] {
		for _, id := range slices.Concat(queue[0].DependsOn, queue[0].After) {
			if other := f.find(id); other != nil && !slices.Contains(found, other) {
				found, queue = append(found, other), append(queue, other)
			}
		}
	}
	return found
}

// studyReleases studies the releases in parallel. Each waits for those that it depends on, since it may read their objects.
func (f *Findings) studyReleases(ctx context.Context) error {
	errs := make([]error, len(f.releases))
	var group sync.WaitGroup
	for i, r := range f.releases {
		group.Go(func() {
			defer close(r.studied)
			before := f.before(r)
			if slices.Contains(before, r) {
				r.state = Invalid // a dependency cycle, which CheckOrder reports
				return
			}
			for _, other := range before {
				<-other.studied
			}
			if errs[i] = errors.Join(f.checkDependencies(ctx, r), f.study(ctx, r)); errs[i] != nil {
				r.state = Invalid
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func (f *Findings) units() []*unit {
	all := slices.Concat(f.groups, f.waits)
	for _, r := range f.releases {
		all = append(all, &r.unit)
	}
	return all
}

func (f *Findings) recorded(id spec.AddonID) (facts.Addon, bool) {
	if i := slices.IndexFunc(f.Recorded, func(addon facts.Addon) bool { return addon.AddonID == id }); i >= 0 {
		return f.Recorded[i], true
	}
	return facts.Addon{}, false
}

func (f *Findings) unlisted() []facts.Addon {
	return lists.Reject(f.Recorded, func(addon facts.Addon) bool { return addon.Release == "" || f.find(addon.AddonID) != nil })
}

func (f *Findings) warnOfUnlisted() {
	for _, addon := range f.unlisted() {
		f.warn(&fail.Problem{
			ID: "addon-unlisted", Cause: fmt.Sprintf("the add-on %s is in the cluster and not in the inventory, and apply never removes one", addon.AddonID),
			Next: fmt.Sprintf("Run `kubejet addon remove %s`, or list it again.", addon.AddonID),
		})
	}
}

// each does something for all objects, several at a time.
func each(objects []*kube.Object, do func(i int, object *kube.Object) error) error {
	const parallelRequests = 16
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for i, object := range objects {
		group.Go(func() error { return do(i, object) })
	}
	return group.Wait()
}

// stored is the live object, or nil.
func stored(ctx context.Context, client *kube.Client, object *kube.Object) (*kube.Object, error) {
	if client == nil || object.GetName() == "" {
		return nil, nil
	}
	live, err := client.Get(ctx, object)
	if err != nil {
		return nil, kube.IgnoreNotFound(err)
	}
	return live, nil
}

// ref identifies an object, whatever the version of its API.
type ref struct{ group, kind, namespace, name string }

func refOf(object *kube.Object) ref {
	return ref{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()}
}

func lookUp(objects []*kube.Object, wanted ref) *kube.Object {
	if i := slices.IndexFunc(objects, func(object *kube.Object) bool { return refOf(object) == wanted }); i >= 0 {
		return objects[i]
	}
	return nil
}
