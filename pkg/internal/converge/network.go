package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/vars"

	corev1 "k8s.io/api/core/v1"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Network is a pod network that kubejet installs. Package networks lists them.
type Network struct {
	// Read fills in the network's options, traits, manifest and images from its variables. The ranges are filled in already.
	Read func(r *vars.Reader, network *spec.Network)
	// Plan is the steps on the targets and, with wholeCluster, those for the network's objects.
	Plan func(s Scope, wholeCluster bool) step.Plan
	// PlanRemoval is the steps that make the hosts which stay forget the nodes that leave. It is nil where the network's pods watch the Nodes.
	// Deleting is false when an earlier run has deleted the Nodes already.
	PlanRemoval func(s Scope, deleting bool) step.Plan
	Traces      spec.NetworkTraces
}

// PluginNetwork is the Network of a Plugin.
func PluginNetwork(read func(*vars.Reader, *spec.Network), plugin func(*spec.Cluster) Plugin, traces spec.NetworkTraces) Network {
	return Network{Read: read, Traces: traces, Plan: func(s Scope, wholeCluster bool) step.Plan { return plugin(s.Cluster).Plan(s, wholeCluster) }}
}

// Plugin is a pod network that comes from another project's manifest or chart.
type Plugin struct {
	Name string
	// Settings holds every input of Build except the network's manifest and images. A change in it makes the objects be applied again.
	Settings any
	// Build turns the manifest into the objects to apply. It does no I/O.
	Build func(manifest []byte) ([]*kube.Object, error)
	// Namespace is for objects that need one and name none.
	Namespace string
	// Agent is the DaemonSet whose pod puts the Files on its node when it starts. Kubespray leaves out a final -ds.
	Agent string
	Files []string
	// Amend, if set, is the steps that put the explicit settings into the objects that another tool installed.
	Amend func(Scope) step.Plan
	// Config, if set, gives a path among the Files and what it should hold.
	Config func(Target) (path, content string)
}

// Plan is the steps for the targets that have lost the plugin's files and, with wholeCluster, for its objects.
func (p Plugin) Plan(s Scope, wholeCluster bool) (plan step.Plan) {
	if wholeCluster && s.Site.Manages(facts.PodNetwork) {
		plan = p.objects(s).Plan(s)
	} else if wholeCluster && p.Amend != nil && s.Site.API != nil {
		plan = p.Amend(s)
	}
	for _, t := range s.Targets {
		plan = append(plan, p.hostFiles(t).Plan(t)...)
	}
	return plan
}

func (p Plugin) objects(s Scope) Objects {
	network := s.Cluster.Network
	var images []string
	for _, image := range network.Images() {
		images = append(images, image.String())
	}
	manifest := network.Manifest.Checksum
	if indexed := network.Indexed; indexed != nil {
		manifest = indexed.Chart.Name + " " + indexed.Chart.Version
	}
	return Objects{
		Name: p.Name, Title: "set up " + p.Name, Restarts: p.Name + ", one node at a time", App: network.App, Provides: []step.Condition{step.NetworkApplied},
		Downloads: network.Downloads(), Images: network.Images(),
		Inputs: struct {
			Manifest string
			Images   []string
			Settings any
		}{manifest, images, p.Settings},
		Try: func(ctx context.Context, job *step.Job) error { return p.Try(ctx, job, s) },
		Install: func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
			objects, err := p.build(ctx, job, s)
			if err != nil {
				return nil, err
			}
			return p.install(ctx, job, s, objects)
		},
	}
}

// Try downloads the manifest and builds the objects without applying them, to find a wrong manifest early.
func (p Plugin) Try(ctx context.Context, job *step.Job, s Scope) error {
	for _, file := range s.Cluster.Network.Downloads() {
		if err := job.Store.Fetch(ctx, file, s.Leader().Origin(job.Env)); err != nil {
			return err
		}
	}
	_, err := p.build(ctx, job, s)
	return err
}

func (p Plugin) build(ctx context.Context, job *step.Job, s Scope) (objects []*kube.Object, err error) {
	files := s.Cluster.Network.Downloads()
	if indexed := s.Cluster.Network.Indexed; indexed != nil {
		chart, err := job.Store.Chart(ctx, indexed.Chart, s.Leader().Origin(job.Env))
		if err != nil {
			return nil, err
		}
		files = []spec.Artifact{chart}
	}
	var manifest []byte
	source := "its manifests"
	for _, file := range files {
		if manifest, err = job.Store.ReadFile(file); err != nil {
			return nil, err
		}
		source = cmp.Or(file.Source(), file.Name)
	}
	if objects, err = p.Build(manifest); err != nil {
		return nil, &fail.Problem{
			ID: "cni-manifest", Cause: fmt.Sprintf("cannot set up %s from %s", p.Name, source), Detail: err.Error(),
			Next: "Check that kubejet_cni_manifest_url names the plugin's own manifest or chart, and that its settings fit that version.",
		}
	}
	kube.PullOnlyIfMissing(objects)
	return objects, nil
}

// install applies the CRDs and namespaces first, and then the other objects. Last, it deletes the recorded objects that are no longer wanted.
func (p Plugin) install(ctx context.Context, job *step.Job, s Scope, objects []*kube.Object) ([]*kube.Object, error) {
	later := func(object *kube.Object) bool {
		return object.GetKind() != kube.DefinitionKind && object.GetKind() != "Namespace"
	}
	stored, err := applyAll(ctx, job, s, lists.Reject(objects, later))
	if err != nil {
		return nil, err
	}
	rest := slices.DeleteFunc(objects, func(object *kube.Object) bool { return !later(object) })
	// An object whose kind is neither built in nor defined by the manifest goes last, since the plugin's pods may register that kind.
	own := func(object *kube.Object) bool { return kube.BuiltIn(object) || kube.Defines(stored, object) }
	for _, first := range []bool{true, false} {
		batch := lists.Reject(rest, func(object *kube.Object) bool { return own(object) != first })
		for _, object := range batch {
			if err := p.place(ctx, job, object); err != nil {
				return nil, err
			}
		}
		more, err := applyAll(ctx, job, s, batch)
		if err != nil {
			return nil, err
		}
		stored = append(stored, more...)
	}
	before, err := recorded(s, p.Name)
	for _, old := range before {
		// CRDs and namespaces are never deleted, since that would delete the user's objects too.
		if later(old) && !slices.ContainsFunc(stored, func(kept *kube.Object) bool { return kube.Describe(kept) == kube.Describe(old) }) {
			err = errors.Join(err, job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.Delete(ctx, old) }))
		}
	}
	return stored, err
}

// place waits until the object's kind is served, and gives the object a namespace if and only if it needs one.
func (p Plugin) place(ctx context.Context, job *step.Job, object *kube.Object) error {
	return job.WaitKube(ctx, "the kind "+object.GetKind(), rolloutStall, func(ctx context.Context, client *kube.Client) error {
		kind, err := client.Learn(ctx, object.GroupVersionKind())
		switch {
		case err != nil && !apierrors.IsNotFound(err) && !kube.Transient(err):
			return step.Hopeless(err)
		case err != nil:
		case !kind.Namespaced:
			object.SetNamespace("")
		case object.GetNamespace() == "":
			object.SetNamespace(p.Namespace)
		}
		return err
	})
}

// hostFiles has the agent's pod start anew when the files that it installs on starting are gone or edited.
func (p Plugin) hostFiles(t Target) Part {
	part := Part{Name: p.Name + "-files", Title: "have " + p.Name + " install its files again", Restarts: p.Name}
	if t.Fresh() || t.Object() == nil || t.Site.API.Parts[p.Name].Inputs == "" || len(p.Files) == 0 {
		return part
	}
	if !t.Site.Manages(facts.PodNetwork) {
		// Another tool's release of the plugin may use other file names, so expect only the files that the reference node has.
		p.Files = lists.Reject(p.Files, func(path string) bool {
			return t.Reference == nil || t.Reference.Seen.Text(path) == "" && !t.Reference.Seen.Present[path]
		})
		if len(p.Files) == 0 {
			return part
		}
	}
	config, wanted := p.Files[0], ""
	if p.Config != nil {
		config, wanted = p.Config(t)
	}
	for _, path := range p.Files {
		if seen := t.Seen.Text(path); path == config && wanted != "" && seen != wanted {
			part.Faults = append(part.Faults, step.Change{Action: step.Update, What: path, Diff: Diff(seen, wanted)})
		} else if seen == "" && !t.Seen.Present[path] {
			part.Faults = append(part.Faults, step.Change{Action: step.Create, What: path})
		}
	}
	part.Requires = append(t.Conditions(step.KubeletSettled, step.RuntimeUp, step.APIReachable, step.ImagesPulled, step.NetworkFilesPlaced), step.NetworkApplied)
	part.Provides = t.Conditions(step.PodNetworkSet, step.CNIInstalled, step.CNIConfigured)
	part.Activate = func(ctx context.Context, job *step.Job) error {
		if err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return p.deletePod(ctx, client, t.Name) }); err != nil {
			return err
		}
		return job.Wait(ctx, p.Name+" to install its files", 3*time.Minute, func(ctx context.Context) error {
			seen, err := job.Shell(ctx, `cat "$1"; shift; ls "$@" >/dev/null`, append([]string{config}, p.Files...)...)
			if err == nil && wanted != "" && seen != wanted {
				err = fmt.Errorf("%s is still as it was", config)
			}
			return err
		})
	}
	return part
}

func (p Plugin) deletePod(ctx context.Context, client *kube.Client, node string) error {
	pods, err := client.PodsOn(ctx, node, "")
	for _, pod := range pods {
		if owner := metav1.GetControllerOf(&pod); owner != nil && owner.Kind == "DaemonSet" && (owner.Name == p.Agent || owner.Name+"-ds" == p.Agent) {
			err = errors.Join(err, kube.IgnoreNotFound(client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})))
		}
	}
	return err
}

// LocalAPI points a pod on the host's network at the node's own way to the API. Through the Service, it would have to wait for kube-proxy.
func LocalAPI(cluster *spec.Cluster) []corev1.EnvVar {
	endpoint := cluster.API.Endpoint()
	return slices.Concat(kube.QuickPings, []corev1.EnvVar{
		{Name: "KUBERNETES_SERVICE_HOST", Value: endpoint.Host}, {Name: "KUBERNETES_SERVICE_PORT", Value: strconv.Itoa(endpoint.Port)},
	})
}
