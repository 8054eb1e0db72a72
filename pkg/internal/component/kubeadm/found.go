package kubeadm

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// found is the steps that make a blank host a control plane of a new cluster.
func found(s converge.Scope, t converge.Target, layout Layout) step.Plan {
	initialMembers := s.InitialMembers()
	if s.Cluster.Etcd.OnHost {
		initialMembers = t.EtcdEntry()
	} else if !s.Site.Founding {
		initialMembers = cmp.Or(t.Seen.InitialMembers, initialMembers)
	}
	config := configfile.LocalInit(withKnownNames(t), t.Node, configfile.EtcdStart{Members: initialMembers, New: true})
	wait := awaitAPI(t, layout)
	wait.Requires = t.Conditions(step.KubeletStarted)
	if s.Leader().Name == t.Name {
		wait.Provides = append(wait.Provides, step.APIUp)
	}
	for _, peer := range s.ControlPlanes() {
		if !peer.JoinsAsControlPlane() {
			wait.Requires = append(wait.Requires, step.KubeletStarted.On(peer.Name))
		}
	}
	known := func(context.Context, *step.Job) ([]byte, error) { return config, nil }
	return slices.Concat(step.Plan{shareCA(s, t, initialMembers, config)}, start(t, layout, known), step.Plan{wait})
}

// joinControlPlane is the steps that make a blank host one more control plane. It starts as an initial member does, once etcd expects it.
func joinControlPlane(s converge.Scope, t converge.Target, layout Layout) step.Plan {
	source := caHolder(s)
	share := step.Step{
		Name: "ca", Host: t.Name, Title: "copy the cluster's CA", Requires: t.Conditions(step.KubeadmReady), Provides: t.Conditions(step.CAShared),
		Try: func(context.Context, *step.Job) error { return caMissing(source) },
		Run: func(ctx context.Context, job *step.Job) error {
			if err := job.DoScript(ctx, "begin-control-plane", nil, string(facts.Joining), t.EtcdEntry()); err != nil {
				return err
			}
			return copyCA(ctx, job, source)
		},
	}
	wait := awaitAPI(t, layout)
	wait.Requires = t.Conditions(step.KubeletStarted, step.EtcdVoting)
	return slices.Concat(step.Plan{share}, start(t, layout, func(ctx context.Context, job *step.Job) ([]byte, error) {
		members, err := job.Shell(ctx, `cat "$1/founders"`, spec.StateDir)
		return configfile.LocalInit(withKnownNames(t), t.Node, configfile.EtcdStart{Members: strings.TrimSpace(members)}), err
	}), step.Plan{wait})
}

func start(t converge.Target, layout Layout, config func(context.Context, *step.Job) ([]byte, error)) step.Plan {
	part := converge.Part{
		Name: "init", Title: "set up the control plane",
		Faults:   []step.Change{{Action: step.Create, What: strings.Join(ownEtcd(t, slices.Clone(spec.ControlPlanePods)...), ", ")}},
		Requires: slices.Concat(t.ReadyToStart(), t.Conditions(step.CAShared, step.EtcdListed, step.EtcdInstalled, step.NetworkFilesPlaced), []step.Condition{step.EtcdUp}),
		Provides: t.Conditions(step.Enrolled),
		Activate: func(ctx context.Context, job *step.Job) error {
			content, err := config(ctx, job)
			if err == nil {
				err = job.DoScript(ctx, "init", bytes.NewReader(content), t.BinDir, skippedPhases(t, layout), configfile.URL(t.Cluster.API.Loopback()))
			}
			return err
		},
	}
	for _, pod := range controlPlanePods(t, layout) {
		part.Files = append(part.Files, pod.files...)
	}
	layout.Supply(t, &part)
	return part.Plan(t)
}

// skippedPhases are those of `kubeadm init` that concern the kubelet or the whole cluster, or that wait.
func skippedPhases(t converge.Target, layout Layout) string {
	phases := "kubeconfig/kubelet,kubelet-start,kubelet-finalize,wait-control-plane,upload-config,upload-certs,mark-control-plane,bootstrap-token,addon"
	if t.Cluster.Version.AtLeast(1, 26) {
		phases += ",show-join-command"
	}
	if manifest, _, _ := layout.Manifest(t, spec.APIServer); manifest != "" {
		phases += ",control-plane"
	}
	return phases
}

// shareCA has one control plane create the CAs, and the others copy them.
func shareCA(s converge.Scope, t converge.Target, initialMembers string, config []byte) step.Step {
	source := caHolder(s)
	share := step.Step{
		Name: "ca", Host: t.Name, Title: "copy the cluster's CA", Provides: t.Conditions(step.CAShared),
		Requires: append(t.Conditions(step.KubeadmReady), step.CACreated),
	}
	obtain := func(ctx context.Context, job *step.Job) error { return copyCA(ctx, job, source) }
	if source.Name == t.Name {
		share.Title, share.Requires, share.Provides = "create the cluster's CA", t.Conditions(step.KubeadmReady), append(share.Provides, step.CACreated)
		if settings := t.Cluster.ControlPlane; settings.CompanyCA != nil && settings.CompanyKey == nil && s.Site.CA == nil {
			share.Conflict = &fail.Problem{
				ID: "ca-missing", Cause: "kubejet_ca_cert is set, and an install also needs its key", Next: "Set kubejet_ca_key. It can be taken off the hosts afterwards.",
			}
		}
		obtain = func(ctx context.Context, job *step.Job) error {
			if err := placeCompanyCA(ctx, job, t.Cluster.ControlPlane); err != nil {
				return err
			}
			return job.DoScript(ctx, "kubeadm", bytes.NewReader(config), t.BinDir, "init", "phase", "certs", "all")
		}
	}
	share.Run = func(ctx context.Context, job *step.Job) error {
		if err := job.DoScript(ctx, "begin-control-plane", nil, string(facts.Founding), initialMembers); err != nil {
			return err
		}
		if source.Name == t.Name && holdsCA(t) {
			return nil
		}
		return obtain(ctx, job)
	}
	return share
}

// placeCompanyCA writes the CA that the inventory gives, if it gives one. kubeadm keeps a CA that it finds.
func placeCompanyCA(ctx context.Context, job *step.Job, settings spec.ControlPlane) error {
	if settings.CompanyKey == nil {
		return nil
	}
	return converge.WriteFiles(ctx, job, nil,
		converge.File{Path: spec.CAKey, Content: settings.CompanyKey, Secret: true}, converge.File{Path: spec.CACert, Content: settings.CompanyCA})
}

func awaitAPI(t converge.Target, layout Layout) step.Step {
	wait := step.Step{Name: "api-server", Host: t.Name, Title: "wait for the API server", Provides: t.Conditions(step.APIReachable, step.APIServerBack, step.Changed)}
	pods := controlPlanePods(t, layout)
	wait.Run = func(ctx context.Context, job *step.Job) error {
		// etcd comes first, so that a failure is blamed on the right one.
		for _, pod := range pods[:len(pods)-2] {
			if err := pod.AwaitFirst(ctx, job); err != nil {
				return err
			}
		}
		return t.EndStandIn(ctx, job)
	}
	return wait
}
