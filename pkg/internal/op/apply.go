package op

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const applyCommand = "apply"

// Apply makes the cluster match the inventory.
type Apply struct {
	// AddonsOnly keeps to the add-ons, and to what the nodes need to get their images.
	AddonsOnly bool
	// HandOver names add-ons that kubespray has installed. With AddonsOnly, their releases take them over, and no other add-on changes.
	HandOver []string
}

// Propose is the whole of it, unless a host has a new address or a node has to be drained.
func (a Apply) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	targets, err := c.Inventory.Limit(c.Limit)
	if err != nil {
		return nil, err
	}
	seen, err := c.Survey(ctx, observe.Request{Hosts: c.Inventory.Affected(targets)})
	if err != nil {
		return nil, err
	}
	if !a.AddonsOnly && len(findMoves(seen)) > 0 {
		return moveHosts{a}.Propose(ctx, c)
	}
	proposal, err := a.planWithAddons(ctx, c, seen, targets)
	if err != nil || !a.AddonsOnly {
		return proposal, err
	}
	return proposal, readyForAddons(proposal)
}

// planWithAddons plans once without the add-ons, since they can be studied only for a resolved cluster. If any has to change, it plans again.
func (a Apply) planWithAddons(ctx context.Context, c engine.Command, seen *observe.Snapshot, targets []string) (*engine.Proposal, error) {
	proposal, err := a.plan(c, seen, targets, nil, nil)
	if err != nil || !seen.Founding && seen.API == nil || !proposal.Scope.TargetsControlPlane() {
		return proposal, err
	}
	found, err := studyAddons(ctx, c, seen, proposal.Scope, a.HandOver...)
	if err != nil {
		proposal.Refuse(err)
		return proposal, nil
	}
	steps := found.Plan(proposal.Scope)
	if len(steps) > 0 && len(proposal.Scope.Unserved()) > 0 {
		proposal.Warn(&fail.Problem{
			ID: "images-held-back", Cause: "the add-ons are left as they are, since this run cannot send their images to every node",
			Next: "Run the command once for all hosts.",
		})
		return proposal, nil
	}
	if len(steps) > 0 {
		if proposal, err = a.plan(c, seen, targets, steps, found.Images()); err != nil {
			return nil, err
		}
	}
	if proposal.Warn(found.Warnings...); len(steps) > 0 && len(a.HandOver) > 0 {
		proposal.Warn(&fail.Problem{
			ID: "kubespray-outgrown", Cause: "kubespray can no longer manage these add-ons afterwards: its next run would put its own objects beside the release's",
			Next: "If you run kubespray again, turn their switches off for that run, as with -e metallb_enabled=false.",
		})
	}
	return proposal, nil
}

func (a Apply) plan(c engine.Command, seen *observe.Snapshot, targets []string, addons step.Plan, addonImages []string) (*engine.Proposal, error) {
	if err := seen.RequireOwnership(); err != nil {
		return nil, err
	}
	v := convergence{
		Command: c, seen: seen, targets: targets, resolver: c.Inventory.Resolver(seen.Site, false), purpose: resolve.Applying,
		options: optionsOf(c), extra: append(acceptData(c, seen), addons...),
	}
	v.options.AddonImages = addonImages
	var incomplete error
	if a.AddonsOnly {
		v.only = func(each step.Step) bool { return each.Achieves(step.MirrorsSet, step.ImagesPulled) }
	} else {
		kubeconfig, err := planLocalKubeconfig(c, seen)
		if err != nil {
			return nil, err
		}
		v.extra = append(v.extra, kubeconfig...)
		v.options.KeepEdits, v.options.AllSettings, v.drains = false, true, true
		incomplete = seen.NotReached(seen.InService(targets), "Bring it back and run the same command again. If it is gone for good, run `kubejet node remove NAME --dead`.")
	}

	found := requireTargets(c, seen, targets)
	apiDown := !seen.Founding && seen.API == nil
	if apiDown {
		var err error
		v.targets, err = withAPIDown(seen)
		found.Refuse(err)
		incomplete = &fail.Problem{
			Kind: fail.Pending, ID: "repair-only", Cause: "the API was down, so only the control planes were repaired",
			Next: "Run `kubejet apply` again for the rest of the cluster.",
		}
	}
	found.Refuse(seen.RequireMendableEtcd())
	if len(seen.ControlPlanes()) == 0 {
		return nil, cmp.Or(found.Err(), seen.RequireInstalled())
	}

	proposal, err := v.propose(found)
	if err != nil {
		return nil, err
	}
	if proposal.Incomplete = incomplete; !a.AddonsOnly {
		proposal.Incomplete = errors.Join(incomplete, preflight.Unmoved(proposal.Scope))
	}
	if len(addons) > 0 && !seen.Founding {
		proposal.Notice.Stops = append(proposal.Notice.Stops, "only the add-ons that change, as far as their own update restarts them")
	}
	if apiDown && proposal.Idle() {
		proposal.Refuse(seen.APIDown())
	}
	proposal.Warn(applyWarnings(seen, proposal.Scope.Cluster)...)
	return proposal, nil
}

// requireTargets refuses to go on without a host that apply needs.
// A control plane that cannot be seen might hold a cluster, so none is installed without them all.
// A running cluster can do without any member that is down, but not without a host that is to join.
func requireTargets(c engine.Command, seen *observe.Snapshot, targets []string) preflight.Findings {
	core := c.Inventory.Core()
	findings := seen.RequireReached(func(name string) bool {
		if seen.Founding {
			return slices.Contains(core, name) || slices.Contains(targets, name)
		}
		toJoin := seen.API != nil && !seen.IsMember(name)
		return slices.Contains(targets, name) && (c.Limit != "" && !seen.InMaintenance(name) || toJoin)
	})
	if seen.Founding && len(lists.Except(core, targets)) > 0 {
		findings.Refuse(&fail.Problem{
			Kind: fail.Usage, ID: "limit-founding", Cause: "--limit leaves out a control plane or etcd host of a cluster that has yet to be installed",
			Next: "Add kube_control_plane and etcd to the pattern.",
		})
	}
	return findings
}

func applyWarnings(seen *observe.Snapshot, cluster *spec.Cluster) []*fail.Problem {
	if seen.Founding {
		return preflight.EndOfLife(cluster, time.Now())
	}
	warnings := slices.Concat(unlistedNodes(seen), unfinishedMaintenance(seen.Site), passedOver(seen, seen.Request.Hosts), fail.List(preflight.Rotating(seen.Site)))
	if seen.Manages(facts.UnsetSettings) && seen.HostEtcd != seen.Inventory.HostEtcd() {
		warnings = append(warnings, &fail.Problem{
			ID: "etcd-kind-kept", Cause: "etcd_deployment_type differs from the cluster, which keeps the kind of etcd that it has",
			Next: "Set it to " + cluster.Etcd.Kind() + ".",
		})
	}
	return warnings
}

// acceptData is the step that puts etcd's present data on record, for a user who has waived the check of it.
func acceptData(c engine.Command, seen *observe.Snapshot) step.Plan {
	if !c.Waives(preflight.WrongDataID) || seen.API == nil || seen.API.Data.Behind(seen.RecordedData()) == "" {
		return nil
	}
	return step.Plan{{
		Name: "etcd-record", Title: "take etcd's present data for the cluster's",
		Changes: []step.Change{converge.Fault("it " + seen.Misfit(seen.API.Data))},
		Run: func(ctx context.Context, _ *step.Job) error {
			engine.RecordData(ctx, c, seen, seen.API.Data)
			return nil
		},
	}}
}
