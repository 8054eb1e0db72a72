package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// controlPlanePod is a static pod that kubeadm renders. It is compared by its inputs, and with a copy of what kubeadm last wrote.
type controlPlanePod struct {
	converge.StaticPod
	// files are those that it reads, and its inputs.
	files []converge.File
	// down is set when the pod is known not to answer.
	down bool
	// edited is set where its manifest is among the files, and kubeadm does not render it.
	edited bool
	// conflict is why the layout cannot make the wanted edit.
	conflict error
}

type podInputs struct {
	Image   string                  `json:"image"`
	Args    map[string]string       `json:"args,omitempty"`
	Volumes []v1beta4.HostPathMount `json:"volumes,omitempty"`
	Patches []spec.Patch            `json:"patches,omitempty"`
	Etcd    []string                `json:"etcd,omitempty"`
	// NoCAKey has kubeadm write a controller manager that signs nothing. One that is told of a missing key does not start.
	NoCAKey bool `json:"no_ca_key,omitempty"`
}

// controlPlanePods are in the order in which they depend on each other.
func controlPlanePods(t converge.Target, layout Layout) []controlPlanePod {
	shared := configfile.Shared(t.Cluster)
	pod := func(name string, image spec.Image, settings v1beta4.ControlPlaneComponent, down bool, health healthURL) controlPlanePod {
		own := t.Pods[name]
		inputs := podInputs{Image: image.String(), Args: map[string]string{}, Volumes: settings.ExtraVolumes, Patches: own.Patches}
		for _, arg := range settings.ExtraArgs {
			inputs.Args[arg.Name] = arg.Value
		}
		if name == spec.APIServer {
			inputs.Etcd = t.Cluster.Etcd.Endpoints()
		}
		inputs.NoCAKey = name == spec.ControllerManager && !t.Fresh() && !t.Site.CAKeyHeld()
		manifest, changed, conflict := layout.Manifest(t, name)
		if manifest != "" {
			own.Args = facts.PodFlags(manifest)
		}
		pod := controlPlanePod{StaticPod: converge.StaticPod{Target: t, Name: name, Health: health(own.Args)}, down: down, conflict: conflict}
		pod.NewImage = t.Seen.PodTag(name) != image.Tag
		if pod.edited = manifest != ""; pod.edited {
			pod.files = changed
			return pod
		}
		for _, file := range own.Files {
			pod.files = append(pod.files, converge.File{Path: file.Path, Content: file.Content, Mode: 0o600, Secret: file.Secret})
		}
		pod.files = append(pod.files, converge.File{Path: spec.StateDir + "/inputs/" + name + ".yaml", Content: render.YAML(inputs)})
		return pod
	}
	var pods []controlPlanePod
	if local := shared.Etcd.Local; local != nil {
		pods = append(pods, pod(spec.Etcd, t.Cluster.Images.Etcd, v1beta4.ControlPlaneComponent{ExtraArgs: local.ExtraArgs}, !t.Seen.Health.Etcd,
			func(map[string]string) string { return spec.EtcdHealthURL }))
	}
	return append(pods,
		pod(spec.APIServer, t.Cluster.KubeImage(spec.APIServer), shared.APIServer.ControlPlaneComponent, !t.Seen.Health.API,
			func(map[string]string) string { return t.APIServer().Health }),
		pod(spec.ControllerManager, t.Cluster.KubeImage(spec.ControllerManager), shared.ControllerManager, false, healthz("10257")),
		pod(spec.Scheduler, t.Cluster.KubeImage(spec.Scheduler), shared.Scheduler, false, healthz("10259")))
}

// healthURL gives the URL at which a pod with these flags says whether it is healthy, or "" if it serves none.
type healthURL func(flags map[string]string) string

// healthz is that of a controller.
func healthz(usualPort string) healthURL {
	return func(flags map[string]string) string {
		host, port := "127.0.0.1", cmp.Or(flags["secure-port"], usualPort)
		if bound, err := netip.ParseAddr(flags["bind-address"]); err == nil && !bound.IsUnspecified() {
			host = bound.String()
		}
		if port == "0" {
			return ""
		}
		return "https://" + net.JoinHostPort(host, port) + "/healthz"
	}
}

func apiServerPod(t converge.Target, layout Layout) controlPlanePod {
	pods := controlPlanePods(t, layout)
	return pods[slices.IndexFunc(pods, func(pod controlPlanePod) bool { return pod.Name == spec.APIServer })]
}

func manifestPath(pod string) string { return spec.ManifestDir + "/" + pod + ".yaml" }

// PlanPods brings those of a running control plane's pods into line: etcd, then the API server, then the other two together.
func PlanPods(t converge.Target, layout Layout, names ...string) step.Plan {
	var plan step.Plan
	needs := append(t.Conditions(step.KubeadmReady, step.CAShared, step.RuntimeUp, step.ImagesPulled, step.KubeletSettled, step.EtcdInstalled), step.EtcdUp)
	for _, pod := range controlPlanePods(t, layout) {
		if !slices.Contains(names, pod.Name) {
			continue
		}
		up := step.PodUp(pod.Name).On(t.Name)
		part := pod.part()
		part.Requires, part.Provides = slices.Clone(needs), []step.Condition{up, step.APIReachable.On(t.Name)}
		if t.Site.API == nil {
			part.Provides = append(part.Provides, step.APIUp)
		}
		if plan = append(plan, part.Plan(t)...); pod.Name == spec.Etcd && len(plan) > 0 {
			plan = append(plan, apiAgain(t, layout))
		}
		if pod.Name == spec.Etcd || pod.Name == spec.APIServer {
			needs = append(needs, up)
		}
	}
	return plan
}

// apiAgain is a step of its own, since etcd is not to be rolled back for it. Until it is done the next control plane must stay.
func apiAgain(t converge.Target, layout Layout) step.Step {
	return step.Step{
		Name: "api-server", Host: t.Name, Title: "wait for the API server", Requires: t.Conditions(step.PodUp(spec.Etcd), step.PodUp(spec.APIServer)), Provides: t.Conditions(step.APIReachable, step.APIServerBack),
		Finishes: true,
		Run: func(ctx context.Context, job *step.Job) error {
			if err := apiServerPod(t, layout).Revive(ctx, job); err != nil {
				return err
			}
			return converge.Commit(ctx, job, spec.APIServer)
		},
	}
}

// PlanEtcdServers gives the API servers of control planes that are otherwise left alone etcd's members as they will be, one at a time.
func PlanEtcdServers(s converge.Scope, layout Layout) (plan step.Plan) {
	var before []step.Condition
	for _, t := range s.Others {
		dialled := facts.PodFlags(t.Seen.StaticPod(spec.APIServer))["etcd-servers"]
		if !s.Cluster.Etcd.OnHost || t.Pods == nil || t.Fresh() || !t.Seen.Pending[spec.APIServer] && configfile.Same(dialled, strings.Join(s.Cluster.Etcd.Endpoints(), ",")) {
			continue
		}
		part := apiServerPod(t, layout).part()
		part.Title, part.Unchecked = "tell the API server of etcd's members", true
		part.Requires, part.Provides = append(slices.Clone(before), step.EtcdUp), t.Conditions(step.APIReachable, step.EtcdServersTold, step.Rerouted)
		plan, before = append(plan, part.Plan(t)...), append(before, step.APIReachable.On(t.Name))
	}
	return plan.InOwnOrder()
}

func (p controlPlanePod) part() converge.Part {
	t := p.Target
	part := converge.Part{Name: p.Name, Title: "set up " + p.Name, Restarts: p.Name, Running: !p.down, Files: p.files}
	part.Disrupts = map[string]step.Disruption{spec.Etcd: step.EtcdMember, spec.APIServer: step.APIServer}[p.Name]
	manifest := manifestPath(p.Name)
	switch seen, rendered := t.Seen.Text(manifest), t.Seen.Text(spec.StateDir+"/rendered/"+p.Name+".yaml"); {
	case seen == "" && p.edited:
		part.Running = false
	case seen == "":
		part.Faults, part.Running = []step.Change{{Action: step.Create, What: manifest, Diff: converge.Diff("", rendered)}}, false
	case seen != rendered && !p.edited && !p.keepsEdit():
		part.Faults = []step.Change{{Action: step.Update, What: manifest, Diff: converge.Diff(seen, rendered)}}
	case p.down:
		part.Faults = []step.Change{converge.Fault(p.Name + " does not answer")}
	case facts.Unapplied(seen, p.Name, t.Seen.Processes) != "":
		part.Faults = []step.Change{converge.Fault("the one that runs differs from its manifest in " + facts.Unapplied(seen, p.Name, t.Seen.Processes))}
	}
	if p.conflict != nil {
		part.Faults = append(part.Faults, converge.Fault("it lacks settings of the inventory"))
	}
	part.Conflict = errors.Join(p.conflict, p.imageConflict(), converge.StrayManifests(t))
	var before converge.Container
	part.Before = func(ctx context.Context, job *step.Job) (err error) {
		if before, err = p.Look(ctx, job); err != nil || !before.Running {
			return err
		}
		if p.Name == spec.Etcd && !p.down {
			err = job.DoScript(ctx, "etcd-snapshot", nil, t.BinDir, t.EtcdDir, spec.EtcdSnapshot)
		}
		// An edited manifest is written with the part's files, which come next.
		if err == nil && p.editsManifest() {
			err = p.Vacate(ctx, job.Finishing(), before)
		}
		return err
	}
	part.Reactivate = func(ctx context.Context, job *step.Job) error {
		// A server that runs and is not ready would keep a file that has been put back.
		if now, err := p.Look(ctx, job); err == nil && now.Running && now.Pod == before.Pod && now.ID != before.ID {
			return p.Restart(ctx, job)
		}
		return p.Revive(ctx, job)
	}
	part.Activate = func(ctx context.Context, job *step.Job) error {
		if err := p.replace(ctx, job, before); err != nil {
			return err
		}
		return p.awaitFlags(ctx, job)
	}
	return part
}

// replace gets from the container that ran before the change to a healthy one that has it.
func (p controlPlanePod) replace(ctx context.Context, job *step.Job, before converge.Container) error {
	unchanged, err := p.writeManifest(ctx, job, before)
	switch {
	case err != nil:
		return err
	case !before.Running:
		return p.Revive(ctx, job)
	case p.Name == spec.Etcd && !unchanged:
		// The kubelet may have started the API server again since the old etcd was ended.
		if err := p.Target.APIServer().Suspend(ctx, job); err != nil {
			return err
		}
	case unchanged && (len(p.files) > 1 || p.edited && len(p.files) > 0):
		// Only a file that it reads has changed, which the kubelet does not notice.
		return p.Restart(ctx, job)
	}
	return p.AwaitNew(ctx, job, before)
}

func (p controlPlanePod) editsManifest() bool {
	return slices.ContainsFunc(p.files, func(file converge.File) bool { return strings.HasPrefix(file.Path, spec.ManifestDir) })
}

// awaitFlags does not take a healthy pod for the wanted one. The kubelet keeps the old pod of a manifest that it cannot use.
func (p controlPlanePod) awaitFlags(ctx context.Context, job *step.Job) error {
	files, err := probe.Files(ctx, job.Host, manifestPath(p.Name))
	if err != nil {
		return err
	}
	err = job.Wait(ctx, p.Name+" to run with its flags", time.Minute, func(ctx context.Context) error {
		processes, err := probe.Processes(ctx, job.Host)
		if flags := facts.Unapplied(string(files[manifestPath(p.Name)].Content), p.Name, processes); flags != "" {
			return errors.New("it differs from its manifest in " + flags)
		}
		return err
	})
	if !step.TimedOut(err) {
		return err
	}
	return &fail.Problem{
		ID: "static-pod-stale", Cause: err.Error(), Detail: job.Journal(ctx, "kubelet"),
		Next: "Correct what the kubelet's log above says of the manifest, then run the same command again.",
	}
}

// writeManifest has kubeadm render the manifest, unless that is among the pod's files. A pod that runs is ended only once the new one is at hand.
func (p controlPlanePod) writeManifest(ctx context.Context, job *step.Job, before converge.Container) (unchanged bool, err error) {
	t := p.Target
	if p.edited {
		return !p.editsManifest(), nil
	}

	rendered, err := job.Host.Run(ctx, remote.Command{
		Name: "render-pod", Script: render.Script("render-pod"), Args: []string{t.BinDir, p.Name}, Stdin: memberConfig(t), Secret: true,
	})
	if err != nil {
		return false, err
	}
	manifest, err := p.withEdit(rendered)
	if err != nil {
		return false, err
	}

	if unchanged = manifest == t.Seen.StaticPod(p.Name); before.Running && !unchanged {
		if err := p.Vacate(ctx, job, before); err != nil {
			return false, err
		}
	}
	files := []converge.File{
		{Path: manifestPath(p.Name), Content: []byte(manifest), Secret: true},
		{Path: spec.StateDir + "/rendered/" + p.Name + ".yaml", Content: []byte(rendered), Secret: true},
	}
	return unchanged, job.DoScript(ctx, "change", converge.Archive(files), p.Name, "", "")
}

// WantedFlags are those that a pod is to have, as far as they are not kubeadm's own.
func WantedFlags(t converge.Target, layout Layout, pod string) map[string]string {
	if manifest, _, _ := layout.Manifest(t, pod); manifest != "" {
		return facts.PodFlags(manifest)
	}
	return t.Pods[pod].Args
}
