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

// changeLimit is how long a membership change is retried. After each change, etcd refuses the next one for some seconds.
const changeLimit = 2 * time.Minute

var snapshotTaken = step.Condition{State: "snapshot taken"}

// steady returns the scope's etcd hosts whose members have already joined and are healthy.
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

// change reads the member list and calls act with it, until act returns nil or the limit has passed. Each try goes through the next of the hosts.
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

// errUnconfirmed makes change read the member list again after a successful call. A change counts as done only once the list shows it.
var errUnconfirmed = errors.New("the change has yet to show in the member list")

func unconfirmed(err error) error {
	if err != nil {
		return err
	}
	return errUnconfirmed
}
