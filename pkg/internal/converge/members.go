package converge

import (
	"context"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/etcdclient"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file says which hosts run etcd, whether as a static pod or as a service of the host.

// RunsEtcd reports whether the host should have a member.
func (t Target) RunsEtcd() bool { return t.Cluster.RunsEtcd(t.Machine) }

// EtcdHealthy asks the host's member whether it has a quorum.
func (t Target) EtcdHealthy(ctx context.Context, job *step.Job) error {
	losesPage := slices.ContainsFunc(t.Cluster.Removed[spec.Etcd], func(flag string) bool { return strings.Contains(flag, "listen-metrics-urls") })
	if t.Seen.EtcdLacksHealthPage() || losesPage {
		return etcdclient.Health(ctx, job.Host)
	}
	return job.Healthy(ctx, spec.EtcdHealthURL)
}

// EtcdEntry is the host's member as a member list names it.
func (t Target) EtcdEntry() string { return t.Name + "=" + t.EtcdPeerURL() }

// EtcdBegun reports whether a run has started to give the host a member, and not seen it work.
func (t Target) EtcdBegun() bool {
	if t.Cluster.Etcd.OnHost {
		return t.Seen.Text(spec.EtcdStart) != ""
	}
	return t.Fresh() && t.Seen.InitialMembers != ""
}

// EtcdFresh reports whether the host's member has yet to work.
func (t Target) EtcdFresh() bool {
	if t.Cluster.Etcd.OnHost {
		return t.EtcdBegun() || !t.Seen.Present[t.EtcdDir+"/member"]
	}
	return t.Fresh()
}

// JoinsEtcd reports whether the host is to give a running etcd one more member.
func (t Target) JoinsEtcd() bool {
	return t.RunsEtcd() && t.EtcdFresh() && !t.Site.Founding && (t.Cluster.Etcd.OnHost || t.Seen.Stage != facts.Founding)
}

// Hosts returns every host that was reached, including dedicated etcd hosts.
func (s Scope) Hosts() []Target {
	return slices.Concat(s.Targets, s.Dedicated, s.Others, s.DedicatedOthers)
}

// TargetHosts are the hosts to bring into line, nodes or not.
func (s Scope) TargetHosts() []Target { return slices.Concat(s.Targets, s.Dedicated) }

// EtcdHosts are the hosts that were reached and should have a member.
func (s Scope) EtcdHosts() []Target {
	return slices.DeleteFunc(s.Hosts(), func(t Target) bool { return !t.RunsEtcd() })
}

// EtcdTargets returns the target hosts that should run a member of etcd.
func (s Scope) EtcdTargets() []Target {
	return slices.DeleteFunc(s.TargetHosts(), func(t Target) bool { return !t.RunsEtcd() })
}

// JoiningMembers are the targets that join a running etcd.
func (s Scope) JoiningMembers() []Target {
	return slices.DeleteFunc(s.TargetHosts(), func(t Target) bool { return !t.JoinsEtcd() })
}

// InitialMembers is etcd's first member list. All members of a new cluster start with it at the same moment,
// which saves joining them one by one as learners.
func (s Scope) InitialMembers() string {
	var members []string
	for _, t := range s.EtcdHosts() {
		members = append(members, t.EtcdEntry())
	}
	slices.Sort(members)
	return strings.Join(members, ",")
}

// EtcdSize is the number of voters, those that join included.
func (s Scope) EtcdSize() int {
	if s.Cluster.Etcd.OnHost {
		return len(s.Cluster.Etcd.Servers)
	}
	return len(s.Cluster.API.Servers)
}

// Only returns a scope whose targets are those for which keep is true. The other targets move to Others or DedicatedOthers.
func (s Scope) Only(keep func(Target) bool) Scope {
	part := func(targets, others []Target) (kept, rest []Target) {
		for _, t := range targets {
			if keep(t) {
				kept = append(kept, t)
			} else {
				rest = append(rest, t)
			}
		}
		return kept, append(rest, others...)
	}
	s.Targets, s.Others = part(s.Targets, s.Others)
	s.Dedicated, s.DedicatedOthers = part(s.Dedicated, s.DedicatedOthers)
	return s
}

// Without is the scope with no trace of the hosts that drop accepts.
func (s Scope) Without(drop func(Target) bool) Scope {
	for _, list := range []*[]Target{&s.Targets, &s.Others, &s.Dedicated, &s.DedicatedOthers} {
		*list = lists.Reject(*list, drop)
	}
	return s
}

// Add lists one more host, as a target or among the others.
func (s *Scope) Add(t Target, isTarget bool) {
	switch {
	case isTarget && t.Dedicated():
		s.Dedicated = append(s.Dedicated, t)
	case isTarget:
		s.Targets = append(s.Targets, t)
	case t.Dedicated():
		s.DedicatedOthers = append(s.DedicatedOthers, t)
	default:
		s.Others = append(s.Others, t)
	}
}
