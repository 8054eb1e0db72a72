package op

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// preparation is the first stage of an upgrade in the making. It gathers what the others will need, and what speaks against them.
type preparation struct {
	engine.Command
	*engine.Proposal
	seen *observe.Snapshot
	// names are the hosts of --limit.
	names  []string
	needs  map[string]*needs
	trials step.Plan
	// changesCore is set if a stage concerns all control planes or etcd members, and needsAll if one concerns every node.
	changesCore, needsAll bool
	drainsForecast        bool
	// network is the version that an earlier stage gives the pod network, or "".
	network string
	// sketch is that of the stage which is being prepared, and sketched holds the host and the name of each step of the earlier ones.
	sketch   []step.Plan
	sketched map[[2]string]bool
}

// needs are the files and images of one host.
type needs struct {
	files  []spec.Artifact
	images []spec.Image
}

// Warn adds to the proposal, so that the engine reports it with the rest.
func (p *preparation) Warn(warnings ...*fail.Problem) { p.Proposal.Warn(warnings...) }

// prepare checks every stage as far as that can be done now, and plans the one that disturbs nothing.
func (u Upgrade) prepare(ctx context.Context, c engine.Command, seen *observe.Snapshot, names []string, stages []upgradeStage) (*engine.Proposal, error) {
	p := &preparation{Command: c, Proposal: engine.NewProposal(seen, converge.Scope{}), seen: seen, names: names, needs: map[string]*needs{}, sketched: map[[2]string]bool{}}
	warnings, errs := c.Inventory.CheckVariablesOn(seen.Site, names, resolve.Applying)
	if errs != nil {
		return nil, fail.Default(fail.Usage, errs)
	}
	p.Warn(warnings...)
	var then []engine.Stage
	for _, stage := range stages {
		outlook, err := stage.prepare(ctx, p)
		errs = errors.Join(errs, err)
		if outlook != "" {
			then = append(then, engine.Stage{Operation: stage, Outlook: outlook, Sketch: p.sketch})
		}
		// A stage that cannot be ordered must not stop the upgrade halfway.
		for _, plan := range p.sketch {
			_, err := run.Order(plan)
			errs = errors.Join(errs, err)
		}
		for _, each := range slices.Concat(p.sketch...) {
			p.sketched[[2]string{each.Host, each.Name}] = true
		}
		p.sketch = nil
	}
	if errs != nil {
		return nil, fail.Join(fail.Distinct(fail.List(errors.Join(errs, p.Err()))))
	}
	p.checkReach()
	p.checkWell()
	p.checkEdits()
	p.checkAPIs(ctx, p.Scope.Cluster.Version)

	// With no version to move there is nothing to prepare, and the last stage is the whole plan.
	if len(then) == 1 && !u.Prepare && p.Err() == nil {
		proposal, err := then[0].Propose(ctx, c)
		if err == nil {
			proposal.Warnings, proposal.Title = slices.Concat(p.Warnings, proposal.Warnings), ""
			proposal.Notice = convergenceNotice(proposal.Scope, proposal.Steps())
		}
		return proposal, err
	}

	steps := append(p.staging(), p.trials...)
	if u.Prepare {
		p.Afterword = []string{"All is in place for " + p.Scope.Cluster.Version.String() + ". Run the command without --prepare to upgrade."}
		p.Notice = engine.Notice{Goals: []string{"fetch the files and images of " + p.Scope.Cluster.Version.String()}, WayBack: "None is needed: nothing that runs is changed."}
	} else {
		p.Then, p.Notice = then, p.notice()
	}
	if p.changesCore && !u.Prepare {
		steps = append(steps, u.backUp(c, seen, p.Scope))
		p.Afterword = []string{u.backupNote()}
	}
	p.Harmless = true
	p.Plan(p.Scope, planner.Work{Steps: steps, Unchecked: true})
	return p.Proposal, nil
}

func (p *preparation) notice() engine.Notice {
	notice := engine.Notice{Stops: p.Notice.Stops, WayBack: "Run `kubejet upgrade` with the old values in the inventory."}
	if from, to := p.seen.OldestNode(), p.Scope.Cluster.Version; from != to {
		notice.AddMove("Kubernetes", from, to)
		notice.Irreversible = []string{"Kubernetes has no downgrade"}
		notice.WayBack = "Restore the backup from before it, and lose all changes since: `kubejet explain go-back-after-an-upgrade`"
	}
	if from, to := p.seen.EtcdVersions().Low, p.Scope.Cluster.Etcd.Version; from != to && from != (spec.Version{}) && to != (spec.Version{}) {
		notice.AddMove("etcd", from, to)
	}
	return notice
}

// unsketched leaves out the control planes' pods and etcd where an earlier stage moves them. They look outdated only because that stage has not run.
func (p *preparation) unsketched(plan step.Plan) step.Plan {
	return lists.Reject(plan, func(each step.Step) bool {
		return p.sketched[[2]string{each.Host, each.Name}] && each.Disrupts != step.Kubelet && each.Restarts != ""
	})
}

// staging is the steps that put the files and images on the hosts.
func (p *preparation) staging() (plan step.Plan) {
	for _, t := range p.Scope.Hosts() {
		if own := p.needs[t.Name]; own != nil {
			steps := append(upkeep.Stage(t, own.files...), t.CRI.PlanPulls(t, own.images)...)
			p.Add(preflight.Room(t, steps, p.Waived))
			plan = append(plan, steps...)
		}
	}
	return plan
}

// need notes files and images that a stage will use on a host.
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
			p.Refuse(&fail.Problem{
				Kind: fail.Usage, ID: "checksum-pinned", Cause: fmt.Sprintf("%s gives different releases of %s the same checksum", file.ChecksumVariable, file.Name),
				Next: "Remove it, so that each release has the catalogue's. For builds of your own, use the table by architecture and version.",
			})
		}
	}
	own.files, own.images = append(own.files, files...), append(own.images, images...)
}
