package etcd

import (
	"context"
	"errors"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/etcdclient"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file tells etcd of members whose addresses have changed. No member loses its data or its vote.

// Prepared is the condition that etcd's data is saved, and that its members can reach those that move.
var Prepared = step.Condition{State: "etcd prepared for the move"}

// PlanBeforeMoves is the steps that save etcd's data and, if the members that stay have no quorum, lead the old addresses to the new ones.
func PlanBeforeMoves(s converge.Scope, moves facts.Moves) (plan step.Plan) {
	var pairs []string
	for _, t := range s.EtcdHosts() {
		if move, moved := moves.Of(t.Name); moved {
			pairs = append(pairs, move.From.String(), move.To.String())
		}
	}
	if healthy := steady(s); len(healthy) > 0 {
		saved := snapshot(healthy[0])
		saved.Provides = []step.Condition{Prepared}
		return step.Plan{saved}
	}
	for _, t := range s.EtcdHosts() {
		plan = append(plan, step.Step{
			Name: "etcd-snapshot", Host: t.Name, Title: "keep a copy of etcd's data", Provides: []step.Condition{Prepared},
			Changes: []step.Change{{Action: step.Create, What: spec.EtcdSnapshot}},
			Run: func(ctx context.Context, job *step.Job) error {
				return job.DoScript(ctx, "etcd-copy", nil, t.EtcdDir, spec.EtcdSnapshot)
			},
		})
		if len(pairs) > 0 && len(s.EtcdHosts()) > 1 {
			plan = append(plan, redirect(t, pairs))
		}
	}
	return plan
}

func redirect(t converge.Target, pairs []string) step.Step {
	planned := step.Step{
		Name: "etcd-redirect", Host: t.Name, Title: "let etcd's members find each other", Provides: []step.Condition{Prepared},
		Changes: []step.Change{{Action: step.Create, What: "firewall rules that lead the old addresses to the new ones, until the move is over"}},
		Run: func(ctx context.Context, job *step.Job) error {
			return job.DoScript(ctx, "etcd-redirect", nil, pairs...)
		},
	}
	if !t.Seen.Tools["iptables"] && !t.Seen.Tools["nft"] {
		planned.Conflict = &fail.Problem{
			ID: "missing-tools", Host: t.Name, Cause: "it has neither iptables nor nft, and etcd's members need one of them to find each other", Next: "Install either.",
		}
	}
	return planned
}

// PlanAfterMoves is the step that takes the rules of PlanBeforeMoves away again.
func PlanAfterMoves(t converge.Target, provides step.Condition) step.Plan {
	if !t.RunsEtcd() {
		return nil
	}
	return step.Plan{{
		Name: "etcd-redirect", Host: t.Name, Title: "stop redirecting etcd's old addresses", Provides: t.Conditions(provides),
		Run: func(ctx context.Context, job *step.Job) error { return job.DoScript(ctx, "etcd-redirect", nil) },
	}}
}

// PlanMove is the step that gives a member its new address in the member list, and sees it work there.
func PlanMove(s converge.Scope, t converge.Target, move facts.Move) step.Plan {
	if !t.RunsEtcd() {
		return nil
	}
	name := t.Seen.EtcdFlags()["name"]
	return step.Plan{{
		Name: "etcd-address", Host: t.Name, Title: "tell etcd of its member's new address", Requires: t.Conditions(step.Renewed, step.KubeletSettled), Finishes: true,
		Changes: []step.Change{{Action: step.Update, What: "its member of etcd, to " + t.EtcdPeerURL()}},
		Run: func(ctx context.Context, job *step.Job) error {
			err := change(ctx, job, s.EtcdHosts(), "etcd to take the new address", upLimit, func(client etcdclient.Client, members facts.EtcdMembers) error {
				own, listed := lists.Find(members, func(member facts.EtcdMember) bool { return member.Name == name })
				switch {
				case !listed:
					return step.Hopeless(errors.New("etcd has no member of the name " + name))
				case own.Address == move.To:
					return nil
				}
				return unconfirmed(client.Readdress(ctx, own.ID, t.EtcdPeerURL()))
			})
			if err != nil {
				return err
			}
			return job.Wait(ctx, "its member at the new address", upLimit, func(ctx context.Context) error {
				return etcdclient.From(ctx, job.Host, move.To.String(), func(client etcdclient.Client) error {
					_, err := client.Data(ctx)
					return err
				})
			})
		},
	}}
}
