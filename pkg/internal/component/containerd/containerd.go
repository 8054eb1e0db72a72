// Package containerd installs the container runtime with its tools, and pulls the node's images.
package containerd

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Parts are those of a node's runtime.
type Parts struct{ Tools, Plugins, Mirrors, Daemon converge.Part }

// OwnParts are as kubejet would write them.
func OwnParts(t converge.Target) Parts { return Parts{tools(t), plugins(t), registries(t), daemon(t)} }

// Layout turns the parts as kubejet would write them into those that the node is to have.
type Layout func(converge.Target, Parts) []converge.Part

// Own is the layout of a cluster that kubejet built.
func Own(_ converge.Target, own Parts) []converge.Part {
	return []converge.Part{own.Tools, own.Plugins, own.Mirrors, own.Daemon}
}

// Runtime is containerd in one layout. It is a converge.Runtime.
type Runtime struct{ Layout Layout }

// Plan returns the steps that set up the runtime on one node. PlanPulls handles its images.
func (r Runtime) Plan(t converge.Target) (plan step.Plan) {
	for _, part := range r.Layout(t, OwnParts(t)) {
		plan = append(plan, part.Plan(t)...)
	}
	return plan
}

// AwaitsImages reports whether the node is to get another pause image, or has images that an earlier run did not pin.
func (r Runtime) AwaitsImages(t converge.Target) bool {
	pause := r.Found(t.Seen).Pause
	return t.Seen.Pending[imagesPending] || pause != "" && t.Site.Manages(facts.ImageNames) && pause != t.Cluster.Images.Pause.String()
}

func tools(t converge.Target) converge.Part {
	return converge.Part{
		Name: "runtime-tools", Title: "install runc and crictl", Provides: t.Conditions(step.ToolsInstalled, step.RuntimeInstalled, step.RuntimeUp),
		Programs: []converge.Program{
			{Artifact: t.Programs.Runc, Shape: converge.Binary, Target: t.Bin("runc")},
			{Artifact: t.Programs.Crictl, Shape: converge.FlatArchive, Target: t.BinDir},
		},
		Files: []converge.File{{Path: CrictlFile, Content: render.Template("crictl.yaml", spec.CRISocket)}},
	}
}

func plugins(t converge.Target) converge.Part {
	part := converge.Part{
		Name: "cni-plugins", Title: "install the CNI plugins", Provides: t.Conditions(step.PodNetworkSet, step.CNIInstalled),
		Programs: []converge.Program{{Artifact: t.Programs.CNI, Shape: converge.FlatArchive, Target: spec.CNIBinDir}},
	}
	// The CNI plugins are the largest file and the only one that no static pod needs, so a download waits until the host itself has to wait.
	// An upload does not, since it uses the operator's link while the other files are unpacked.
	if t.Fresh() && t.Cluster.Delivery == spec.Pulled {
		part.After = append(t.Conditions(step.ImagesPulled, step.EtcdStarted), step.APIUp)
	}
	return part
}

// Credentials matches a registry login in config.toml, including one from containerd_extra_args.
var Credentials = regexp.MustCompile(`(?m)^[ \t]*(password|auth|identitytoken)[ \t]*=`)

// registries is the part with the mirrors' hosts.toml and TLS files. It needs no restart, since containerd reads them at every pull.
func registries(t converge.Target) converge.Part {
	part := converge.Part{Name: "registries", Title: "tell containerd of the registries", Prune: true, Provides: t.Conditions(step.MirrorsSet, step.RuntimeUp)}
	for _, registry := range t.Runtime.Registries {
		if !registry.Found {
			part.Files = append(part.Files, RegistryFile(registry))
		}
	}
	for _, host := range slices.Sorted(maps.Keys(t.Runtime.TLS)) {
		own := t.Runtime.TLS[host]
		ca, client := spec.MirrorPaths(host)
		part.Files = append(part.Files, slices.DeleteFunc([]converge.File{
			{Path: ca, Content: []byte(own.CA)}, {Path: client, Content: []byte(own.Client), Secret: true},
		}, func(file converge.File) bool { return len(file.Content) == 0 })...)
	}
	return part
}

// RegistryFile is the hosts.toml of one registry.
func RegistryFile(registry spec.Registry) converge.File {
	return converge.File{
		Path: RegistryDir + "/" + registry.Prefix + "/hosts.toml", Content: hostsFile(registry),
		Secret: slices.ContainsFunc(registry.Mirrors, func(m spec.Mirror) bool { return len(m.Header) > 0 || strings.Contains(m.Host, "@") }),
	}
}

func daemon(t converge.Target) converge.Part {
	config := configFile(t)
	if Credentials.Match(config.Content) {
		config.Mode = 0o600
	}
	var after []step.Condition
	if t.SentLive() {
		after = t.Conditions(step.ImagesPulled)
	}
	return converge.Part{
		Name: "containerd", Title: "set up containerd", Restarts: "containerd", Disrupts: step.Runtime, After: after, FetchEarly: t.Fresh(),
		Running: t.Seen.Units["containerd.service"].Active, Faults: converge.ServiceFaults(t, "containerd"),
		Requires: t.Conditions(step.KernelReady, step.ToolsInstalled), Provides: t.Conditions(step.RuntimeInstalled, step.RuntimeUp),
		Programs: []converge.Program{{Artifact: t.Programs.Containerd, Shape: converge.BinArchive, Target: t.BinDir}},
		Files: []converge.File{
			{Path: UnitFile, Content: render.Template("containerd.service", t.Node)},
			config,
			{Path: baseSpecFile, Content: baseSpec(t.Runtime)},
			{Path: ProxyFile, Content: proxyEnvironment(t.HTTPProxy), Secret: true},
		},
		Activate: func(ctx context.Context, job *step.Job) error { return restart(ctx, job, t) },
	}
}

// restart restarts containerd and waits until its CRI plugin answers. With a wrong config, containerd starts without that plugin.
func restart(ctx context.Context, job *step.Job, t converge.Target) error {
	err := job.Do(ctx, `mkdir -p "$1"; systemctl -q enable containerd; systemctl reset-failed containerd 2>/dev/null || true
		systemctl restart containerd`, spec.CNIConfDir)
	if err == nil {
		err = job.Wait(ctx, "containerd", time.Minute, func(ctx context.Context) error { return job.Do(ctx, `PATH=$1:$PATH crictl version`, t.BinDir) })
	}
	if !step.Failed(ctx, err) {
		return err
	}
	return &fail.Problem{
		ID: "containerd-down", Cause: "containerd does not start", Detail: job.Journal(ctx, "containerd"), Err: err,
		Next: "Correct what its log above names, then run the same command again.",
	}
}
