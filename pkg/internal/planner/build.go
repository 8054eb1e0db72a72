// Package planner turns what is wanted and what was seen into a plan. It does no I/O.
//
// Components give the steps, and Build makes every plan from them. So no operation can leave out the waves or the quorum guard.
package planner

import (
	"context"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/netcheck"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Work is what a stage wants done.
type Work struct {
	Steps step.Plan
	// Drain, if set, takes the targets out of service together while the steps run.
	Drain *Drain
	// Unchecked leaves the network check out, for work that changes no node or that a later stage checks.
	Unchecked bool
	// WholeCluster is set for work that covers the cluster's own objects. It also deletes what a killed run has left among them.
	WholeCluster bool
	// EndsRestore is set for work after which nothing of an earlier restore is left to do.
	EndsRestore bool
}

// Build puts the work in a safe order, adds the checks and the clean-up, and says what speaks against the plan.
func Build(s converge.Scope, work Work) (plan step.Plan, findings preflight.Findings) {
	if work.Drain != nil {
		plan, findings = aroundDrain(s, work.Steps, *work.Drain)
	} else {
		plan = inWaves(s, work)
	}
	if work.EndsRestore {
		plan = etcd.WithRestoreOver(s, plan)
	}
	findings.Add(preflight.Quorum(s, plan))
	plan = adopt.WithLinks(s, plan)
	requireBaseTools(plan)
	explainDenials(s, plan)
	return plan, findings
}

// inWaves is the plan for work on nodes that stay in service.
func inWaves(s converge.Scope, work Work) step.Plan {
	plan := slices.Clone(work.Steps)
	if !work.Unchecked {
		plan = append(plan, checks(s, plan)...)
	}
	plan = append(plan, tidy(s, plan, work.WholeCluster)...)
	if !work.Unchecked || slices.ContainsFunc(plan, upkeep.DisturbsPods) {
		plan = upkeep.AroundRestarts(s, plan)
	}
	addWaves(s, plan)
	if !work.Unchecked {
		plan = withLastCheck(s, plan)
	}
	return plan
}

// checks is the network check of each target that the plan changes, or that an earlier run left unchecked.
func checks(s converge.Scope, plan step.Plan) step.Plan {
	changed, everywhere := map[string]bool{}, false
	for _, each := range plan {
		changed[each.Host] = changed[each.Host] || each.Achieves(step.Changed)
		everywhere = everywhere || each.Host == "" && each.Restarts != ""
	}
	return netcheck.Plan(s, lists.Filter(s.Targets, func(t converge.Target) bool {
		return everywhere || changed[t.Name] || netcheck.Pending(s, t)
	}))
}

// withLastCheck keeps a step that restarts all API servers away from the checks, which it would make fail.
// That step waits for all checks, and one more check follows it.
func withLastCheck(s converge.Scope, plan step.Plan) step.Plan {
	i := slices.IndexFunc(plan, func(each step.Step) bool { return each.Disrupts == step.APIServers })
	if i < 0 {
		return plan
	}
	restarted := step.Condition{State: "API servers restarted"}
	plan[i].Requires = append(slices.Clone(plan[i].Requires), step.Verified)
	plan[i].Provides = append(slices.Clone(plan[i].Provides), restarted)
	return append(plan, netcheck.Again(s, s.Leader(), restarted)...)
}

// tidy deletes the tokens and the check's pods of this run, and of any that was killed.
func tidy(s converge.Scope, plan step.Plan, wholeCluster bool) step.Plan {
	last := step.Step{
		Name: "tidy", Title: "delete temporary tokens and pods", Cleanup: true, Requires: []step.Condition{step.APIUp},
		Run: func(ctx context.Context, job *step.Job) error {
			return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.DeleteTemporaries(ctx) })
		},
	}
	if s.Site.API != nil && (wholeCluster || len(plan) == 0) && len(s.Targets) > 0 {
		for _, leftover := range s.Site.API.Leftovers {
			last.Changes = append(last.Changes, step.Change{Action: step.Delete, What: leftover})
		}
	}
	if len(last.Changes) == 0 && !plan.Achieves(step.Temporary) {
		return nil
	}
	return step.Plan{last}
}

// requireBaseTools has every step on a host wait for the packages that its scripts need.
func requireBaseTools(plan step.Plan) {
	for i, each := range plan {
		if each.Host != "" && !each.Achieves(step.BaseToolsPresent) {
			plan[i].Requires = append(slices.Clone(each.Requires), step.BaseToolsPresent.On(each.Host))
		}
	}
}
