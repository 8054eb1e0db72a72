package kubeadm

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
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
}

type podInputs struct {
	Image   string                  `json:"image"`
	Args    map[string]string       `json:"args,omitempty"`
	Volumes []v1beta4.HostPathMount `json:"volumes,omitempty"`
	Patches []spec.Patch            `json:"patches,omitempty"`
}

// controlPlanePods are in the order in which they depend on each other.
func controlPlanePods(t converge.Target) []controlPlanePod {
	shared := configfile.Shared(t.Cluster)
	pod := func(name string, image spec.Image, settings v1beta4.ControlPlaneComponent, down bool, health func(host string) string) controlPlanePod {
		own := t.Pods[name]
		inputs := podInputs{Image: image.String(), Args: map[string]string{}, Volumes: settings.ExtraVolumes, Patches: own.Patches}
		for _, arg := range settings.ExtraArgs {
			inputs.Args[arg.Name] = arg.Value
		}
		host := "127.0.0.1"
		if bound, err := netip.ParseAddr(own.Args["bind-address"]); err == nil && !bound.IsUnspecified() {
			host = bound.String()
		}
		pod := controlPlanePod{StaticPod: converge.StaticPod{Target: t, Name: name, Health: health(host)}, down: down}
		for _, file := range own.Files {
			pod.files = append(pod.files, converge.File{Path: file.Path, Content: file.Content, Mode: 0o600, Secret: file.Secret})
		}
		pod.files = append(pod.files, converge.File{Path: spec.StateDir + "/inputs/" + name + ".yaml", Content: render.YAML(inputs)})
		return pod
	}
	healthz := func(port string) func(string) string {
		return func(host string) string { return "https://" + net.JoinHostPort(host, port) + "/healthz" }
	}
	return []controlPlanePod{
		pod(spec.Etcd, t.Cluster.Images.Etcd, v1beta4.ControlPlaneComponent{ExtraArgs: shared.Etcd.Local.ExtraArgs}, !t.Seen.Health.Etcd,
			func(string) string { return "http://127.0.0.1:2381/health" }),
		pod(spec.APIServer, t.Cluster.KubeImage(spec.APIServer), shared.APIServer.ControlPlaneComponent, !t.Seen.Health.API,
			func(string) string { return configfile.URL(t.Cluster.API.Loopback()) + "/readyz" }),
		pod(spec.ControllerManager, t.Cluster.KubeImage(spec.ControllerManager), shared.ControllerManager, false, healthz("10257")),
		pod(spec.Scheduler, t.Cluster.KubeImage(spec.Scheduler), shared.Scheduler, false, healthz("10259")),
	}
}

// staticPods mends a running control plane's pods, one after the other.
func staticPods(t converge.Target) step.Plan {
	var plan step.Plan
	needs := t.Marks(step.KubeadmReady, step.CAShared, step.RuntimeUp, step.ImagesPulled, step.KubeletSettled)
	for _, pod := range controlPlanePods(t) {
		up := step.Mark{State: pod.Name + " up"}.On(t.Name)
		part := pod.part()
		part.Needs, part.Gives = slices.Clone(needs), []step.Mark{up, step.APIAtHand.On(t.Name)}
		if t.Site.API == nil {
			part.Gives = append(part.Gives, step.APIUp)
		}
		plan, needs = append(plan, part.Plan(t)...), append(needs, up)
	}
	return plan
}

func (p controlPlanePod) part() converge.Part {
	t := p.Target
	part := converge.Part{Name: p.Name, Title: "set up " + p.Name, Restarts: p.Name, Running: !p.down, Files: p.files}
	manifest := spec.ManifestDir + "/" + p.Name + ".yaml"
	switch seen, rendered := t.Seen.Text(manifest), t.Seen.Text(spec.StateDir+"/rendered/"+p.Name+".yaml"); {
	case seen == "":
		part.Faults, part.Running = []step.Change{{Action: step.Create, What: manifest, Diff: converge.Diff("", rendered)}}, false
	case seen != rendered:
		part.Faults = []step.Change{{Action: step.Update, What: manifest, Diff: converge.Diff(seen, rendered)}}
	case p.down:
		part.Faults = []step.Change{converge.Fault(p.Name + " does not answer")}
	}
	var before converge.Container
	part.Before = func(ctx context.Context, job *step.Job) (err error) {
		if before, err = p.Look(ctx, job); err != nil || p.Name != "etcd" || p.down || !before.Running {
			return err
		}
		_, err = job.Script(ctx, "etcd-snapshot", nil, t.BinDir, t.EtcdDir, spec.EtcdSnapshot)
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
		config := bytes.NewReader(configfile.LocalInit(t.Cluster, t.Node, configfile.EtcdStart{}))
		outcome, err := job.Script(ctx, "render-pod", config, t.BinDir, p.Name)
		switch {
		case err != nil:
			return err
		case !before.Running:
			return p.Revive(ctx, job)
		case len(p.files) > 1 && strings.HasSuffix(outcome, "unchanged\n"):
			// Only a file that it reads has changed, which the kubelet does not notice.
			return p.Restart(ctx, job)
		}
		return p.AwaitNew(ctx, job, before)
	}
	return part
}
