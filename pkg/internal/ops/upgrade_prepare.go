package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/component/containerd"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// preparation gathers what the stages of an upgrade will need, and what speaks against them.
type preparation struct {
	upgrade
	site     *facts.Site
	proposal *Proposal
	stages   []stage
	needs    map[string]*needs
	trials   step.Plan
	// shared are the trials of what the operator's machine itself uses.
	shared []func(context.Context, *step.Job) error
	errs   error
	// changesCore is set if a stage concerns all control planes or etcd members, and needsAll if one concerns every node.
	changesCore, needsAll bool
	drains                bool
}

// needs are the files and images of one host.
type needs struct {
	files  []spec.Artifact
	images []spec.Image
}

// prepare checks every stage as far as that can be done now, and plans the one that disturbs nothing.
func (u upgrade) prepare(ctx context.Context, site *facts.Site, legs []leg) (*Proposal, error) {
	p := &preparation{upgrade: u, site: site, proposal: &Proposal{Identity: site.Identity(), harmless: true}, needs: map[string]*needs{}}
	warnings, err := u.Inventory.CheckVariablesOn(site, u.names, resolve.Applying)
	if p.proposal.Warnings = warnings; err != nil {
		return nil, fail.Default(fail.Usage, err)
	}
	if p.addStages(ctx, legs); p.errs != nil {
		return nil, fail.Join(fail.Distinct(fail.List(errors.Join(p.errs, p.proposal.Err()))))
	}
	return p.propose(ctx, legs[len(legs)-1])
}

func (p *preparation) addStages(ctx context.Context, legs []leg) {
	low, high, etcd := p.etcdRange(p.site)
	for i, to := range legs {
		// etcd moves under the kubeadm before, which still knows the flags of both its versions.
		under := legs[max(0, i-1)].version
		hopFirst := i == 0 && to.hop || i > 0 && !takesNewEtcd(under)
		if hopFirst {
			p.addHop(to, etcd)
			under = to.version
		}
		if to.landing && takesNewEtcd(under) {
			moves, err := p.etcdMoves(p.site, to, i == len(legs)-1, low, high)
			p.errs = errors.Join(p.errs, err)
			for _, move := range moves {
				p.addV2Exit(high, move)
				etcd = move
				p.addEtcdMove(under, etcd)
				low, _ = spec.ParseVersion(etcd)
				high = low
			}
		}
		if i > 0 && !hopFirst {
			p.addHop(to, etcd)
		}
		if to.landing {
			p.addLanding(ctx, to, etcd, i == len(legs)-1)
		}
	}
}

func (p *preparation) need(t converge.Target, files []spec.Artifact, images []spec.Image) {
	if p.needs[t.Name] == nil {
		p.needs[t.Name] = &needs{}
	}
	own := p.needs[t.Name]
	for _, file := range files {
		installed := t.Seen.Programs[file.Name]
		known := append(slices.Clone(own.files), spec.Artifact{Name: file.Name, Version: installed.Version, Checksum: installed.Checksum})
		if slices.Contains([]string{"kubeadm", "kubelet", spec.Etcd}, file.Name) && file.Checksum != "" &&
			slices.ContainsFunc(known, func(other spec.Artifact) bool {
				return other.Checksum == file.Checksum && other.Version != file.Version
			}) {
			p.proposal.Refuse(&fail.Problem{
				Kind: fail.Usage, ID: "checksum-pinned", Cause: fmt.Sprintf("%s gives different releases of %s the same checksum", file.ChecksumVariable, file.Name),
				Next: "Remove it, so that each release has the catalogue's. For builds of your own, use the table by architecture and version.",
			})
		}
	}
	own.files, own.images = append(own.files, files...), append(own.images, images...)
}

// scopeAt is nil if the inventory cannot be resolved for that leg.
func (p *preparation) scopeAt(to leg, etcd string, names []string) *converge.Scope {
	scope, _, err := p.at(p.site, to, etcd, names)
	if p.errs = errors.Join(p.errs, err); err != nil {
		return nil
	}
	return &scope
}

func (p *preparation) addHop(to leg, etcd string) {
	p.changesCore = true
	p.stages = append(p.stages, stage{"take the control planes to " + to.version.String() + ", one at a time", p.hop(to)})
	if scope := p.scopeAt(to, etcd, p.Inventory.ControlPlanes()); scope != nil {
		for _, t := range scope.Targets {
			p.need(t, []spec.Artifact{t.Programs.Kubeadm, t.Programs.Kubectl}, podImages(t))
			p.proposal.Refuse(kubeadm.PlanPods(t, spec.KubePods...).Conflicts())
			// Control planes with the same flags need only one trial.
			if t.Name == scope.Targets[0].Name || t.Kept() || slices.ContainsFunc(spec.KubePods, func(pod string) bool { return len(t.Pods[pod].Patches) > 0 }) {
				p.trials = append(p.trials, kubeadm.Trial(t))
			}
		}
	}
}

func (p *preparation) addEtcdMove(kube spec.Version, etcd string) {
	p.changesCore = true
	p.stages = append(p.stages, stage{"take etcd to " + etcd + ", one member at a time", p.moveEtcd(etcd)})
	if scope := p.scopeAt(leg{version: kube}, etcd, p.core()); scope != nil {
		for _, t := range scope.TargetHosts() {
			p.need(t, []spec.Artifact{t.Programs.Etcd}, etcdImages(t))
		}
	}
}

// addV2Exit comes before the move that takes kubespray's members to 3.6. They are all at the version from.
func (p *preparation) addV2Exit(from spec.Version, move string) {
	to, _ := spec.ParseVersion(move) // a tag that is no version is no move to 3.6
	anyMember := func(test func(*facts.Host) bool) bool {
		return slices.ContainsFunc(p.joined(p.site, p.etcdHosts(p.site)), func(name string) bool { return test(p.site.Hosts[name]) })
	}
	owed := anyMember(func(seen *facts.Host) bool { return !etcd.LeftV2(seen) }) && !anyMember(func(seen *facts.Host) bool { return seen.EtcdVersion().AtLeast(3, 6) })
	if p.site.Foreign() && p.site.HostEtcd && owed && to.AtLeast(3, 6) && !from.AtLeast(3, 6) {
		p.stages = append(p.stages, stage{"turn etcd's v2 API off, one member at a time", p.leaveV2()})
	}
}

func (p *preparation) addLanding(ctx context.Context, to leg, etcd string, last bool) {
	r := p.round(to, etcd)
	scope, err := r.scope(p.site, p.names)
	if p.errs = errors.Join(p.errs, err); err != nil {
		return
	}
	p.proposal.Scope, p.needsAll = scope, p.needsAll || !last
	p.proposal.Add(preflight.Cluster(scope, p.Waived))
	p.proposal.Add(preflight.Hosts(scope, p.Waived))
	p.proposal.Add(preflight.Landing(scope, p.Waived))
	p.proposal.Add(preflight.Effect(scope, nil, p.Waived))
	p.proposal.Refuse(notApplied(scope))
	for _, t := range scope.Targets {
		p.proposal.Refuse(planNode(scope, t, nil).Conflicts())
	}
	behind := outdated(scope)
	for _, t := range behind {
		files := t.Programs
		p.need(t, []spec.Artifact{files.Containerd, files.Runc, files.Crictl, files.CNI, files.Kubelet, files.Kubeadm, files.Kubectl}, t.Cluster.ImagesOf(t.Node))
		p.trials = append(p.trials, kubelet.Trial(t))
	}
	if len(behind) > 0 {
		p.proposal.replacesKubeProxy = true
		p.stages = append(p.stages, stage{fmt.Sprintf("update kube-proxy, then drain, take to %s and check %s", to.version, describeTurns(turns(scope, behind))), p.drainAll(to)})
		if last {
			p.proposal.Warnings = slices.Concat(p.proposal.Warnings, leftAlone(scope), preflight.EndOfLife(scope.Cluster, time.Now()))
		}
		if !p.drains {
			_, err := r.forecast(ctx, p.proposal, scope, turns(scope, behind))
			p.drains, p.errs = true, errors.Join(p.errs, err)
		}
	}
	if plugin := plugins[scope.Cluster.Network.Plugin]; plugin != nil && len(plugin(scope.Cluster).Plan(scope, true).On("")) > 0 {
		p.shared = append(p.shared, func(ctx context.Context, job *step.Job) error { return plugin(scope.Cluster).Try(ctx, job, scope) })
	}
	p.stages = append(p.stages, stage{"bring DNS, the network and all else into line with " + to.version.String(), p.land(to, last)})
}

func (p *preparation) propose(ctx context.Context, end leg) (*Proposal, error) {
	proposal, scope := p.proposal, p.proposal.Scope
	p.checkReach()
	p.checkWell(scope)
	p.checkEdits()
	if len(p.stages) == 1 && !p.Prepare && proposal.Err() == nil {
		landing, err := p.stages[0].plan(nil)(ctx)
		if err == nil {
			landing.Warnings, landing.Title = slices.Concat(proposal.Warnings, landing.Warnings), ""
		}
		return landing, err
	}
	for _, t := range scope.Hosts() {
		if own := p.needs[t.Name]; own != nil {
			staging := append(upkeep.Stage(t, own.files...), containerd.PlanPulls(t, own.images)...)
			proposal.Add(preflight.Room(t, staging, p.Waived))
			proposal.Plan = append(proposal.Plan, staging...)
		}
	}
	if proposal.Plan = finish(scope, append(proposal.Plan, p.trials...)); len(proposal.Plan) > 0 {
		tries := append(slices.Clone(p.shared), proposal.Plan[0].Try)
		proposal.Plan[0].Try = func(ctx context.Context, job *step.Job) (errs error) {
			for _, try := range tries {
				if try != nil {
					errs = errors.Join(errs, try(ctx, job))
				}
			}
			return errs
		}
	}
	if p.Prepare {
		proposal.Afterword = []string{"All is in place for " + end.version.String() + ". Run the command without --prepare to upgrade."}
		return proposal, nil
	}
	if p.changesCore {
		proposal.Plan = append(proposal.Plan, p.backUp(scope))
		proposal.Afterword = []string{p.backupNote()}
	}
	for _, each := range slices.Backward(p.stages) {
		proposal.Next, proposal.Outlook = each.plan(proposal.Next), slices.Insert(proposal.Outlook, 0, each.outlook)
	}
	return proposal, nil
}
