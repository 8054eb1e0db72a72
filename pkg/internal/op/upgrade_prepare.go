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
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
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
	p := &preparation{Command: c, Proposal: engine.NewProposal(seen, converge.Scope{}), seen: seen, names: names, needs: map[string]*needs{}}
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
			then = append(then, engine.Stage{Operation: stage, Outlook: outlook})
		}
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
		}
		return proposal, err
	}

	steps := append(p.staging(), p.trials...)
	if u.Prepare {
		p.Afterword = []string{"All is in place for " + p.Scope.Cluster.Version.String() + ". Run the command without --prepare to upgrade."}
	} else {
		p.Then = then
	}
	if p.changesCore && !u.Prepare {
		steps = append(steps, u.backUp(c, seen, p.Scope))
		p.Afterword = []string{u.backupNote()}
	}
	p.Harmless = true
	p.Plan(p.Scope, planner.Work{Steps: steps, Unchecked: true})
	return p.Proposal, nil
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
