package preflight

import (
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// The checks of this file guard etcd's quorum, and cannot be waived.

// Quorum refuses a plan that would restart a member which the others cannot do without, or add one to an etcd that is not whole.
func Quorum(s converge.Scope, plan step.Plan) (findings Findings) {
	joiners := lists.Filter(s.JoiningMembers(), func(t converge.Target) bool { return plan.On(t.Name).Achieves(step.EtcdStarted) })
	members, healthy := s.EtcdSize(), 0
	for _, t := range s.EtcdHosts() {
		if t.Seen.Health.Etcd {
			healthy++
		}
	}
	for _, each := range plan {
		switch {
		case each.Disrupts != step.EtcdMember:
		case len(joiners) > 0:
			findings.Refuse(refusal("etcd-quorum", each.Host, "its etcd would restart while a new member joins",
				fmt.Sprintf("Do one after the other: first `kubejet apply --limit '!%s'`.", joiners[0].Name)))
		case s.Site.Hosts[each.Host].Health.Etcd && healthy < members && healthy-1 <= members/2:
			findings.Refuse(refusal("etcd-quorum", each.Host, fmt.Sprintf("restarting its etcd would stop the cluster: only %d of %d members are healthy", healthy, members),
				"Bring the others back first."))
		}
	}
	findings.Refuse(fail.Join(Joins(s, joiners)))
	return findings
}

func etcdUnread(site *facts.Site) *fail.Problem {
	problem := refusal("etcd-down", "", "etcd's members cannot be listed, so none can be added or removed", "Run `kubejet apply`, which repairs the control planes that are on.")
	if site.EtcdError != nil {
		problem.Detail = site.EtcdError.Error()
	}
	return problem
}

// Joins are the reasons why etcd would not take these hosts as new members.
func Joins(s converge.Scope, joiners []converge.Target) (problems []*fail.Problem) {
	if len(joiners) == 0 {
		return nil
	}
	if s.Site.Etcd == nil {
		return []*fail.Problem{etcdUnread(s.Site)}
	}
	for _, member := range s.Site.Etcd {
		i := slices.IndexFunc(joiners, func(t converge.Target) bool { return member.Name == t.Name || member.Address == t.Address })
		switch {
		case i >= 0 && member.Name == joiners[i].Name && !member.Learner && !joiners[i].EtcdBegun() && joiners[i].Seen.Blank():
			problems = append(problems, reinstalled(member.Name, "etcd has a member of this name"))
		case i >= 0 && member.Name == joiners[i].Name && !member.Learner && !joiners[i].EtcdBegun():
			problems = append(problems, refusal("etcd-data-lost", member.Name, "its etcd member has lost its data, and cannot start",
				fmt.Sprintf("Run `kubejet node remove %s`, then add it again.", member)))
		case i >= 0 && (member.Name != "" && member.Name != joiners[i].Name || member.Address != joiners[i].Address):
			problems = append(problems, refusal("name-taken", joiners[i].Name, fmt.Sprintf("etcd has a member of its name or address, %s at %s, and this host is not it", member, member.Address),
				fmt.Sprintf("If that host is gone for good, run `kubejet node remove %s --dead`, then add this one.", member)))
		case i >= 0:
		case member.Learner:
			problems = append(problems, refusal("etcd-learner-left", "", fmt.Sprintf("the join of %s to etcd is not finished, and etcd takes only one new member at a time", member),
				"Finish that host's join with `kubejet node add`, or cancel it with `kubejet node remove`."))
		case !s.Site.EtcdHealthy(member):
			problems = append(problems, refusal("etcd-unhealthy", member.Name, "its etcd member is down or cannot be seen, and etcd takes no new member until all are up",
				fmt.Sprintf("Bring it back or, if it is gone for good, run `kubejet node remove %s --dead` first.", member)))
		}
	}
	return problems
}

// LastControlPlane is the refusal to remove the last control plane, or the last member of etcd.
func LastControlPlane(name string) *fail.Problem {
	return refusal("last-control-plane", name, "it is the last control plane or member of etcd that works, and the cluster would be lost with it",
		"Check the name. Add another first, or remove the whole cluster with `kubejet reset`.")
}

// Departures refuses to remove these members, in this order, if at any point the rest would have no quorum.
func Departures(site *facts.Site, leaving facts.EtcdMembers) (findings Findings) {
	if site.Etcd == nil {
		findings.Refuse(etcdUnread(site))
		return findings
	}
	voters := site.Etcd.Voters()
	for _, member := range leaving.Voters() {
		voters = slices.DeleteFunc(voters, func(other facts.EtcdMember) bool { return other.ID == member.ID })
		down := lists.Reject(voters, site.EtcdHealthy)
		switch {
		case len(voters) == 0:
			findings.Refuse(LastControlPlane(member.Name))
		case len(voters)-len(down) <= len(voters)/2 && len(findings.Refusals) == 0:
			findings.Refuse(refusal("etcd-quorum", member.Name,
				fmt.Sprintf("without it the cluster would stop: of the %d etcd members that remain, %v would be down", len(voters), down),
				"Bring those back first, or remove them with --dead."))
		}
	}
	return findings
}
