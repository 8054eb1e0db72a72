package etcd

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/etcdclient"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Departure is an etcd member that is to be removed, with the name of its node.
type Departure struct {
	Node   string
	Member facts.EtcdMember
}

// PlanDepartures is the steps that remove these members in this order. The scope holds the hosts that stay.
func PlanDepartures(s converge.Scope, departures []Departure) step.Plan {
	hosts := steady(s)
	if len(departures) == 0 || len(hosts) == 0 {
		return nil
	}
	plan, before, voters := step.Plan{snapshot(hosts[0])}, snapshotTaken, len(s.Site.Etcd.Voters())
	for _, each := range departures {
		if !each.Member.Learner {
			voters--
		}
		plan = append(plan, step.Step{
			Name: "etcd-leave", Host: each.Node, Title: "take its member out of etcd",
			Changes:  []step.Change{{Action: step.Delete, What: fmt.Sprintf("its etcd member; %d remain, of which %d may fail", voters, (voters-1)/2)}},
			Requires: []step.Condition{before, step.Drained.On(each.Node), step.Retired.On(each.Node), step.Rerouted}, Provides: []step.Condition{step.EtcdLeft.On(each.Node)},
			Run: func(ctx context.Context, job *step.Job) error { return leave(ctx, job, s, each, hosts) },
		})
		before = step.EtcdLeft.On(each.Node)
	}
	return plan
}

func leave(ctx context.Context, job *step.Job, s converge.Scope, departure Departure, hosts []converge.Target) error {
	if successor, known := s.Site.Etcd.Of(hosts[0].Name, hosts[0].Address); known && !departure.Member.Learner && s.Site.EtcdHealthy(departure.Member) {
		// Hand the leadership to a member that stays. A failure is harmless: the others then hold an election.
		_ = etcdclient.On(ctx, job.Host, func(client etcdclient.Client) error { return client.Yield(ctx, successor.ID) })
	}
	return change(ctx, job, hosts, "etcd to let the member go", changeLimit, func(client etcdclient.Client, members facts.EtcdMembers) error {
		if !slices.ContainsFunc(members, func(member facts.EtcdMember) bool { return member.ID == departure.Member.ID }) {
			return nil
		}
		return unconfirmed(client.Remove(ctx, departure.Member.ID))
	})
}
