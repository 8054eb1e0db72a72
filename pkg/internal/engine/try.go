package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file runs the checks that have to ask the hosts, the mirror or the API. They change nothing.

// try checks that a proposal's files and images are available and that the cluster admits its new pods.
// With a lock to take, it also measures etcd's new disks, and checks that the hosts reach each other.
func try(ctx context.Context, c Command, proposal *Proposal, lock *lockGuard) error {
	proposal = cmp.Or(proposal.Rehearsal, proposal)
	scope, plan := proposal.Scope, slices.Concat(proposal.steps, proposal.Later)
	if err := errors.Join(plan.Conflicts(), TryNewPods(ctx, c, proposal)); err != nil {
		return fail.Default(fail.Refused, err)
	}
	if !slices.ContainsFunc(plan, func(each step.Step) bool { return each.Fetches() || each.Try != nil }) {
		return nil
	}
	if err := verifyBundles(ctx, c, plan); err != nil {
		return err
	}
	c.Announce("Checking files, images and ports")
	var findings preflight.Findings
	var locked error
	var portsTried sync.WaitGroup
	if lock != nil {
		// The disks are measured before any download keeps them busy.
		c.Warn(preflight.Disks(ctx, scope, c.Env(proposal.Seen)))
		portsTried.Go(func() { findings, locked = tryPorts(ctx, c, proposal, lock) })
	}
	donors := sync.OnceValue(func() []preflight.Donor {
		return c.Donors(ctx, proposal.Seen, cmp.Or(converge.Names(scope.Targets)...))
	})
	err := preflight.Sources(ctx, scope, plan, c.Env(proposal.Seen), donors)
	portsTried.Wait()
	if locked != nil {
		return locked
	}
	findings.Waive(err, c.Waived)
	c.Warn(findings.Warnings, preflight.Uploads(scope, plan, c.Store.Bundles))
	return findings.Err()
}

// verifyBundles reads the bundles whole, if the plan sends anything from them.
func verifyBundles(ctx context.Context, c Command, plan step.Plan) error {
	if !slices.ContainsFunc(plan, step.Step.Fetches) {
		return nil
	}
	return c.Store.Bundles.Verify(ctx, func(what string) { c.Announce("Verifying " + what) })
}

// tryPorts checks that the hosts reach each other's ports.
// It takes the lock because it listens on those ports for a moment, and another run may need them or be checking them too.
func tryPorts(ctx context.Context, c Command, proposal *Proposal, lock *lockGuard) (findings preflight.Findings, locked error) {
	if !preflight.NeedsPorts(proposal.Scope) {
		return findings, nil
	}
	if err := lock.cover(ctx, &Proposal{Seen: proposal.Seen, Minority: true}); fail.Is(err, "locked") {
		return findings, err
	}
	return preflight.Ports(ctx, proposal.Scope, c.Env(proposal.Seen), c.Waived), nil
}

// TryNewPods checks that admission control would accept the system pods that the proposal creates or replaces.
// This must be known in advance, because a DaemonSet deletes each old pod before it learns that the new one is refused.
func TryNewPods(ctx context.Context, c Command, proposal *Proposal) error {
	seen, apps := proposal.Seen, proposal.newPods()
	// A restore skips the check: it must go on even if the policies in the restored data forbid the pods.
	if len(apps) == 0 || seen.API == nil || seen.Request.Restoring != nil || c.Waives(preflight.RemakeID) {
		return nil
	}
	client, err := seen.Access.Client(ctx)
	if err != nil {
		return err
	}
	refusals, err := probe.RefusedApps(ctx, client, apps)
	if len(refusals) == 0 {
		return err
	}
	return &fail.Problem{
		Kind: fail.Refused, ID: preflight.RemakeID,
		Cause: "the cluster would refuse the new pods of these:", Detail: strings.Join(refusals, "\n"),
		Next: "Correct what the lines above name. A quota on requests needs a LimitRange beside it, since some of these pods state none.",
	}
}

// newPods are the applications whose pods the proposal replaces, and those that a new node runs.
func (p *Proposal) newPods() []string {
	apps := lists.Map(slices.Concat(p.steps, p.Later), func(each step.Step) string { return each.App })
	if p.steps.Achieves(step.KubeletStarted) {
		apps = append(apps, spec.KubeProxyApp, spec.DNSCacheApp, p.Scope.Cluster.Network.App)
	}
	return lists.Except(apps, []string{""})
}
