package etcd

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/etcdclient"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Database asks a host's member about itself.
func Database(ctx context.Context, host remote.Runner, seen *facts.Host) (database facts.EtcdDatabase, err error) {
	err = etcdclient.On(ctx, host, func(client etcdclient.Client) (err error) {
		database, err = client.Database(ctx)
		return err
	})
	database.Quota = seen.EtcdQuota()
	return database, err
}

// PlanDefrag is the steps that shrink the members' databases one at a time, and let a full etcd take writes again.
func PlanDefrag(s converge.Scope, databases map[string]facts.EtcdDatabase) step.Plan {
	// The leader goes last, so that the others are done when it hands over.
	leads := func(t converge.Target) bool { return databases[t.Name].Leader }
	members := slices.Concat(lists.Reject(s.EtcdTargets(), leads), lists.Filter(s.EtcdTargets(), leads))
	full := slices.Contains(databases[members[0].Name].Alarms, "NOSPACE")
	plan, before := step.Plan{snapshot(members[0])}, snapshotTaken
	then := func(next step.Step) {
		done := step.Condition{State: next.Name + " done", Host: next.Host}
		next.Requires, next.Provides = []step.Condition{before}, []step.Condition{done}
		plan, before = append(plan, next), done
	}
	if full {
		then(step.Step{
			Name: "etcd-compact", Host: members[0].Name, Title: "free the old versions of the cluster's objects",
			Run: func(ctx context.Context, job *step.Job) error {
				return etcdclient.On(ctx, job.Host, func(client etcdclient.Client) error { return client.Compact(ctx) })
			},
		})
	}
	for _, t := range members {
		successor := uint64(0)
		if t.Name != members[0].Name {
			successor = databases[members[0].Name].ID
		}
		then(defrag(t, databases[t.Name], successor))
	}
	if full {
		then(allowWrites(members))
	}
	return plan.InOwnOrder()
}

// defrag first hands the leadership to the successor, if there is one and the member has it.
func defrag(t converge.Target, database facts.EtcdDatabase, successor uint64) step.Step {
	return step.Step{
		Name: "etcd-defrag", Host: t.Name, Title: "defragment its member of etcd, which answers nothing meanwhile", Opens: true, Disrupts: step.EtcdPause,
		Changes: []step.Change{{
			Action: step.Update, Shown: true,
			What: fmt.Sprintf("its database of %s, of which %s are in use", humanize.IBytes(uint64(database.Bytes)), humanize.IBytes(uint64(database.InUse))),
		}},
		// etcd writes the new file beside the old one.
		Try: func(ctx context.Context, job *step.Job) error {
			return job.DoScript(ctx, "need-room", nil, t.EtcdDir, strconv.FormatInt(database.InUse, 10))
		},
		Run: func(ctx context.Context, job *step.Job) error {
			job = job.Finishing()
			err := etcdclient.On(ctx, job.Host, func(client etcdclient.Client) error {
				if successor != 0 {
					_ = client.Yield(ctx, successor) // the others then hold an election
				}
				return client.Defragment(ctx)
			})
			if err != nil {
				return err
			}
			return job.Wait(ctx, "its member to answer", upLimit, func(ctx context.Context) error {
				return etcdclient.On(ctx, job.Host, func(client etcdclient.Client) error {
					_, err := client.Data(ctx)
					return err
				})
			})
		},
	}
}

func allowWrites(members []converge.Target) step.Step {
	return step.Step{
		Name: "etcd-alarm", Title: "let etcd take writes again", Changes: []step.Change{{Action: step.Delete, What: "the alarm NOSPACE"}},
		Run: func(ctx context.Context, job *step.Job) error {
			for _, t := range members {
				database, err := Database(ctx, job.Hosts[t.Name], t.Seen)
				if err != nil {
					return err
				}
				if database.Bytes >= database.Quota {
					return &fail.Problem{
						ID: "etcd-full", Host: t.Name,
						Cause: fmt.Sprintf("its database still has %s, and its quota is %s", humanize.IBytes(uint64(database.Bytes)), humanize.IBytes(uint64(database.Quota))),
						Next:  "Delete what has filled it, which kubectl can still do, and run the same command again. Then raise etcd_quota_backend_bytes.",
					}
				}
			}
			return etcdclient.On(ctx, job.Hosts[members[0].Name], func(client etcdclient.Client) error { return client.AllowWrites(ctx) })
		},
	}
}
