package op

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/nodes"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/route"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file has the stages of an upgrade that concern the control planes and etcd. They drain nothing.

// controlPlaneUpgrade takes the control planes' pods to a version. Their kubelets stay.
type controlPlaneUpgrade struct {
	to route.Step
	// etcd is the version that etcd runs when this stage starts.
	etcd string
}

func (u controlPlaneUpgrade) prepare(_ context.Context, p *preparation) (string, error) {
	p.changesCore = true
	scope, err := resolveAt(p.Command, p.seen, u.to, u.etcd, p.Inventory.ControlPlanes())
	if err != nil {
		return "", err
	}
	layout := adopt.For(scope.Site).ControlPlane
	for i, t := range scope.Targets {
		p.need(t, []spec.Artifact{t.Programs.Kubeadm, t.Programs.Kubectl}, podImages(t))
		p.Refuse(kubeadm.PlanPods(t, layout, spec.KubePods...).Conflicts())
		p.Refuse(preflight.AdmissionPlugins(t, kubeadm.WantedFlags(t, layout, spec.APIServer)))
		// Control planes with the same flags need only one trial.
		patched := slices.ContainsFunc(spec.KubePods, func(pod string) bool { return len(t.Pods[pod].Patches) > 0 })
		if i == 0 || patched || t.Keeps(facts.Manifests) {
			p.trials = append(p.trials, kubeadm.Trial(t, layout))
		}
	}
	p.sketch = sketch(scope, planner.Work{Steps: u.steps(scope), Unchecked: true})
	return "take the control planes to " + u.to.Version.String() + ", one at a time", nil
}

func (u controlPlaneUpgrade) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, err := lookAtCore(ctx, c, u.to, "")
	if err != nil {
		return nil, err
	}
	proposal.Title = "the control planes to " + u.to.Version.String()
	proposal.Plan(proposal.Scope, planner.Work{Steps: u.steps(proposal.Scope), Unchecked: true})
	return proposal, nil
}

func (u controlPlaneUpgrade) steps(scope converge.Scope) step.Plan {
	layouts := adopt.For(scope.Site)
	steps := layouts.KubeadmObjects(scope)
	steps.Require(step.APIReachable)
	// With the API down, it may be etcd that an interrupted run was restarting.
	mendsEtcd := scope.Site.API == nil
	for _, t := range targetControlPlanes(scope) {
		if mendsEtcd {
			steps = append(steps, kubeadm.PlanPods(t, layouts.ControlPlane, spec.Etcd)...)
		}
		steps = slices.Concat(steps, nodes.PlanTaintMigration(t), t.CRI.PlanPulls(t, podImages(t)), kubeadm.PlanUpgrade(t, layouts.ControlPlane, u.to.Nodes && !t.KeepsCertificates))
	}
	if mendsEtcd {
		steps = append(steps, etcd.PlanService(scope, layouts.Etcd)...)
	}
	return steps
}

// etcdUpgrade takes etcd's members to a version.
type etcdUpgrade struct {
	// kube is the version that the control planes will have by then.
	kube spec.Version
	to   string
}

func (u etcdUpgrade) prepare(_ context.Context, p *preparation) (string, error) {
	p.changesCore = true
	scope, err := resolveAt(p.Command, p.seen, route.Step{Version: u.kube}, u.to, p.Inventory.Core())
	if err != nil {
		return "", err
	}
	for _, t := range scope.TargetHosts() {
		p.need(t, []spec.Artifact{t.Programs.Etcd}, etcdImages(t))
		p.Refuse(adopt.EventsEtcd(scope.Site, t.Name, t.Address, t.AccessAddress))
		p.Refuse(preflight.EtcdStaysInDocker(t))
	}
	p.sketch = sketch(scope, planner.Work{Steps: u.steps(scope), Unchecked: true})
	return "take etcd to " + u.to + ", one member at a time", nil
}

func (u etcdUpgrade) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, err := lookAtCore(ctx, c, route.Step{}, u.to)
	if err != nil {
		return nil, err
	}
	proposal.Title = "etcd to " + u.to
	proposal.Plan(proposal.Scope, planner.Work{Steps: u.steps(proposal.Scope), Unchecked: true})
	return proposal, nil
}

func (etcdUpgrade) steps(scope converge.Scope) step.Plan {
	layouts := adopt.For(scope.Site)
	steps := converge.EachOf(targetControlPlanes(scope), func(t converge.Target) step.Plan {
		return append(t.CRI.PlanPulls(t, etcdImages(t)), kubeadm.PlanPods(t, layouts.ControlPlane, spec.Etcd)...)
	})
	return append(steps, etcd.PlanService(scope, layouts.Etcd)...)
}

// etcdV2Exit restarts each member once with its v2 API off, before any goes to 3.6.
type etcdV2Exit struct{}

func (etcdV2Exit) prepare(_ context.Context, p *preparation) (string, error) {
	p.sketch = sketchRestarts(spec.Etcd, step.EtcdMember, p.seen.Joined(p.seen.EtcdHosts()))
	return "turn etcd's v2 API off, one member at a time", nil
}

func (etcdV2Exit) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, err := lookAtCore(ctx, c, route.Step{}, "")
	if err != nil {
		return nil, err
	}
	scope := proposal.Scope
	scope.Cluster.Etcd.LeavingV2 = true
	// The members write a snapshot at every change until the next stage restarts them.
	proposal.Title, proposal.Provisional = "etcd's v2 API off", true
	proposal.Plan(scope, planner.Work{Steps: etcd.PlanService(scope, adopt.For(scope.Site).Etcd), Unchecked: true})
	return proposal, nil
}

// lookAtCore begins the proposal of a stage that needs all the control planes and etcd's hosts, and no others.
// A step with no version, and an empty etcd, stand for the ones that run.
func lookAtCore(ctx context.Context, c engine.Command, to route.Step, etcd string) (*engine.Proposal, error) {
	seen, err := c.Survey(ctx, observe.Request{Hosts: c.Inventory.Core()})
	if err != nil {
		return nil, err
	}
	if seen.API == nil && !betweenVersions(seen) {
		return nil, seen.APIDown()
	}
	to.Version = cmp.Or(to.Version, seen.Version)
	scope, err := resolveAt(c, seen, to, etcd, c.Inventory.Core())
	if err != nil {
		return nil, err
	}
	proposal := engine.NewProposal(seen, scope)
	proposal.Add(seen.RequireReached(func(name string) bool { return seen.API == nil || seen.IsMember(name) }))
	proposal.Add(preflight.Membership(scope))
	if seen.API == nil {
		proposal.Add(preflight.Cluster(scope, c.Waived))
	} else if oldest := seen.OldestNode(); to.Version.Minor > max(seen.Version.Minor, route.NewestServer(oldest)) {
		proposal.Refuse(&fail.Problem{
			ID: "skew", Cause: fmt.Sprintf("a node is still at %s, too far behind for the control planes to go on to %s", oldest, to.Version),
			Next: "`kubejet status` shows it. Bring it back or remove it, then run the same command again.",
		})
	}
	return proposal, nil
}

func targetControlPlanes(scope converge.Scope) []converge.Target {
	return lists.Filter(scope.Targets, func(t converge.Target) bool { return t.ControlPlane })
}

func podImages(t converge.Target) []spec.Image { return lists.Map(spec.KubePods, t.Cluster.KubeImage) }

func etcdImages(t converge.Target) []spec.Image {
	if t.Cluster.Etcd.OnHost || !t.ControlPlane {
		return nil
	}
	return []spec.Image{t.Cluster.Images.Etcd}
}
