// Package etcd runs etcd as a service of the host, and for both kinds of etcd changes the membership, backs up and restores.
//
// Members change one at a time and after a snapshot. Each step reads the member list anew before it acts,
// so that it can follow an interrupted run.
package etcd

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/etcdclient"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// changeLimit outlasts the seconds after each change in which etcd refuses the next.
const changeLimit = 2 * time.Minute

var snapshotTaken = step.Condition{State: "snapshot taken"}

// steady are the hosts whose members vote and stay.
func steady(s converge.Scope) []converge.Target {
	return slices.DeleteFunc(s.EtcdHosts(), func(t converge.Target) bool { return t.EtcdFresh() || !t.Seen.Health.Etcd })
}

func snapshot(holder converge.Target) step.Step {
	return step.Step{
		Name: "etcd-snapshot", Host: holder.Name, Title: "save a snapshot of etcd", Provides: []step.Condition{snapshotTaken},
		Changes: []step.Change{{Action: step.Create, What: spec.EtcdSnapshot}},
		Run: func(ctx context.Context, job *step.Job) error {
			return job.DoScript(ctx, "etcd-snapshot", nil, holder.BinDir, holder.EtcdDir, spec.EtcdSnapshot)
		},
	}
}

// change repeats a look at the members and an act on them, through any of the hosts, until the act returns nil.
func change(ctx context.Context, job *step.Job, hosts []converge.Target, what string, limit time.Duration, act func(etcdclient.Client, facts.EtcdMembers) error) error {
	turn := 0
	return job.Wait(ctx, what, limit, func(ctx context.Context) error {
		turn++
		return etcdclient.On(ctx, job.Hosts[hosts[turn%len(hosts)].Name], func(client etcdclient.Client) error {
			members, err := client.Members(ctx)
			if err != nil {
				return err
			}
			return act(client, members)
		})
	})
}

// errUnconfirmed has the list read once more after a change, which is believed only when it shows there.
var errUnconfirmed = errors.New("the change has yet to show in the member list")

func unconfirmed(err error) error {
	if err != nil {
		return err
	}
	return errUnconfirmed
}
