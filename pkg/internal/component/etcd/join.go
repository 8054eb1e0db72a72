package etcd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/etcdclient"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// catchUpLimit is how long a learner may take to start and to receive a large database.
const catchUpLimit = 10 * time.Minute

// PlanJoins is the steps that give each joining host a member: as a learner first, and a voter once it has caught up.
func PlanJoins(s converge.Scope) step.Plan {
	joiners, hosts := s.JoiningMembers(), steady(s)
	if len(joiners) == 0 || len(hosts) == 0 {
		return nil
	}
	// etcd takes one learner at a time, so one that an earlier run left goes first.
	slices.SortStableFunc(joiners, func(a, b converge.Target) int { return cmp.Compare(listed(b), listed(a)) })
	plan, before := step.Plan{snapshot(hosts[0])}, snapshotTaken
	for _, t := range joiners {
		ready := append(t.ReadyToStart(), step.CAShared.On(t.Name))
		if s.Cluster.Etcd.OnHost {
			ready = t.Conditions(step.EtcdInstalled, step.KernelReady)
		}
		plan = append(plan, step.Step{
			Name: "etcd-learner", Host: t.Name, Title: "announce its etcd member", Opens: true,
			Changes:  []step.Change{{Action: step.Create, What: "an etcd member at " + t.EtcdPeerURL()}},
			Requires: append(ready, before), Provides: t.Conditions(step.EtcdListed),
			Run: func(ctx context.Context, job *step.Job) error { return announce(ctx, job, t, hosts) },
		}, step.Step{
			Name: "etcd-voter", Host: t.Name, Title: "give its etcd member a vote",
			Requires: t.Conditions(step.EtcdStarted), Provides: t.Conditions(step.EtcdVoting),
			Run: func(ctx context.Context, job *step.Job) error { return promote(ctx, job, t, hosts) },
		})
		before = step.EtcdVoting.On(t.Name)
	}
	return plan
}

func listed(t converge.Target) int {
	if _, is := t.Site.Etcd.Of(t.Name, t.Address); is {
		return 1
	}
	return 0
}

// announce adds the host to etcd as a learner, and writes to the host the member list that its etcd must start with.
func announce(ctx context.Context, job *step.Job, t converge.Target, hosts []converge.Target) error {
	var entries []string
	err := change(ctx, job, hosts, "etcd to take a learner", changeLimit, func(client etcdclient.Client, members facts.EtcdMembers) error {
		own, isListed := members.At(t.Address)
		if !isListed {
			// What an earlier attempt left belongs to a member that is gone, and would keep this one from starting.
			if err := job.DoScript(ctx, "etcd-forget", nil, t.BinDir, t.EtcdDir); err != nil {
				return step.Hopeless(err)
			}
			return unconfirmed(client.AddLearner(ctx, t.EtcdPeerURL()))
		}
		// A learner that has started and lost its data cannot catch up.
		if own.Learner && own.Name != "" && job.Do(ctx, `test -d "$1/member"`, t.EtcdDir) != nil {
			return unconfirmed(client.Remove(ctx, own.ID))
		}
		for _, member := range members {
			name := member.Name
			if member.ID == own.ID {
				name = t.Name
			} else if name == t.Name {
				// etcd only looks up its own name in this list, so the name must be unique. Kubespray may have given it to another member.
				name += "-other"
			}
			entries = append(entries, name+"="+member.PeerURL)
		}
		return nil
	})
	if err != nil {
		return err
	}
	script, state := "begin-control-plane", string(facts.Joining)
	if t.Cluster.Etcd.OnHost {
		script, state = "etcd-begin", "existing"
	}
	return job.DoScript(ctx, script, nil, state, strings.Join(entries, ","))
}

func promote(ctx context.Context, job *step.Job, t converge.Target, hosts []converge.Target) error {
	err := change(ctx, job, hosts, "its etcd to catch up", catchUpLimit, func(client etcdclient.Client, members facts.EtcdMembers) error {
		switch own, isListed := members.At(t.Address); {
		case !isListed:
			return step.Hopeless(errors.New("its member was removed meanwhile"))
		case !own.Learner:
			return nil
		case own.Name == "":
			return errors.New("it has not started")
		default:
			return unconfirmed(client.Promote(ctx, own.ID))
		}
	})
	if !step.TimedOut(err) {
		return err
	}
	log := converge.StaticPod{Target: t, Name: spec.Etcd}.Log(ctx, job)
	return &fail.Problem{
		ID: "etcd-learner-stuck", Cause: err.Error(), Detail: cmp.Or(log, job.Journal(ctx, spec.Etcd)),
		Next: "The cluster is unharmed. Correct what the log above names and run the same command again, or give up with `kubejet node remove " + t.Name + "`.",
	}
}
