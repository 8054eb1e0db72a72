package op

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func onEtcd(each step.Step) bool { return strings.HasPrefix(each.Name, "etcd-") }

func TestControlPlanesJoinOneAtATime(t *testing.T) {
	w := running(t, 1, 1, withFlannel)
	w.add("cp2")
	w.add("cp3")
	plan := w.accepted(w.join("cp2", "cp3"))
	same(t, "steps on members", labels(slices.Concat(plan.On("cp1"), plan.On("w1")), anyStep), []string{"cp1 etcd-snapshot", "w1 api-proxy"})
	contains(t, shown(plan, "w1 api-proxy"), "+    server 192.0.2.12:6443;\n+    server 192.0.2.13:6443;\n")
	for failing, want := range map[string][]string{
		"cp1 etcd-snapshot": {"cp1 etcd-snapshot"},
		"cp2 images":        {"cp1 etcd-snapshot"},
		"cp2 etcd-voter":    {"cp1 etcd-snapshot", "cp2 etcd-learner", "cp2 etcd-voter"},
	} {
		started := rehearse(t, plan, failing)
		same(t, "etcd's steps when "+failing+" fails", labels(started, onEtcd), want)
		same(t, "proxies that hear of them", labels(started, named("api-proxy")), nil)
	}
}

func TestALearnerThatWasLeftGoesFirst(t *testing.T) {
	w := running(t, 1, 0, "")
	w.add("cp2")
	host := w.add("cp3")
	host.Stage, host.InitialMembers = facts.Joining, "cp3=https://192.0.2.13:2380"
	w.etcd = append(w.etcd, facts.EtcdMember{ID: 13, Address: addressOf("cp3"), Learner: true})
	same(t, "etcd's steps", labels(rehearse(t, w.plan(), "cp3 etcd-learner"), onEtcd), []string{"cp1 etcd-snapshot", "cp3 etcd-learner"})
}

func TestGuardsOfAJoiningControlPlane(t *testing.T) {
	base := running(t, 3, 1, "")
	base.add("cp4")
	checkGuards(t, base, []guard{
		{"a dead member", "cp2 etcd-unhealthy", func(w *world) { delete(w.hosts, "cp2") }},
		{"no member list", "etcd-down", func(w *world) { w.etcd = nil }},
		{"another's learner", "etcd-learner-left", func(w *world) { w.etcd = append(w.etcd, facts.EtcdMember{Address: addressOf("cp5"), Learner: true}) }},
		{"a reinstalled voter", "cp4 name-taken", func(w *world) { w.etcd = append(w.etcd, facts.EtcdMember{Name: "cp4", Address: addressOf("cp4")}) }},
		{"another etcd's data", "cp4 other-etcd", func(w *world) { w.hosts["cp4"].Present["/var/lib/etcd/member"] = true }},
		{"a restart of etcd besides", "cp1 etcd-quorum", func(w *world) { w.edit("cp1", spec.ManifestDir+"/etcd.yaml", "Pod", "Job") }},
		{"one that was removed while it was off", "cp3 member-removed", func(w *world) { w.etcd = w.etcd[:2] }},
		{"a worker", "cp4 role-changed", func(w *world) { w.hosts["cp4"].Stage = facts.Member }},
	})
}

func TestOnlyMembersCountForTheLocksMajority(t *testing.T) {
	w := running(t, 3, 0, "")
	w.add("cp4")
	delete(w.hosts, "cp1")
	for _, etcd := range []facts.EtcdMembers{w.etcd, nil} {
		w.etcd = etcd
		counted, all := engine.Majority(w.survey())
		same(t, "counted", counted, []string{"cp2", "cp3"})
		same(t, "all", all, 3)
	}
}

// depart is the proposal of `kubejet node remove` for control planes. Those that cannot be reached are dead.
func (w *world) depart(names ...string) *engine.Proposal {
	seen := w.survey()
	resolver := w.inventory.Resolver(seen.Site, false)
	scope := must(planner.Resolve(seen, resolver, nil, optionsOf(w.command()))).Without(converge.Named(names...))
	proposal := engine.NewProposal(seen, scope)
	steps := planDepartures(proposal, resolver, names)
	for _, name := range names {
		steps = append(steps, w.leave(name, w.hosts[name] == nil)...)
	}
	proposal.Plan(scope, planner.Work{Steps: steps, Unchecked: true})
	return proposal
}

// leave is the steps that any node has when it is removed.
func (w *world) leave(name string, dead bool) step.Plan {
	return RemoveNodes{Dead: dead}.planLeaving(w.survey(), &spec.Cluster{}, upkeep.Batch{Workloads: &facts.Workloads{}}, name)
}

func TestNothingReliesOnAControlPlaneWhenItGoes(t *testing.T) {
	w := running(t, 3, 2, "")
	w.api.ClusterInfo = "https://192.0.2.11:6443"
	delete(w.hosts, "w2")
	proposal := w.depart("cp1")
	plan := w.accepted(proposal)
	same(t, "warnings", ids(proposal.Warnings), []string{"w2 proxy-stale"})
	contains(t, shown(plan, "w1 api-proxy"), "-    server 192.0.2.11:6443;\n")
	contains(t, shown(plan, "cluster-info"), "https://192.0.2.12:6443")
	contains(t, shown(plan, "cp1 etcd-leave"), "2 remain, of which 0 may fail")
	for failing, kept := range map[string]string{
		"cp1 drain": "w1 api-proxy", "w1 api-proxy": "cp1 retire", "cluster-info": "cp1 retire", "cp2 etcd-snapshot": "cp1 etcd-leave", "cp1 etcd-leave": "cp1 clean",
	} {
		started := labels(rehearse(t, plan, failing), anyStep)
		same(t, kept+" or the deletion after a failed "+failing, slices.Contains(started, kept) || slices.Contains(started, "cp1 delete"), false)
	}
}

func TestWorkersKeepTheLeavingAPIServerWhileTheOthersRestart(t *testing.T) {
	w := sprayed(t, "")
	w.api.ClusterInfo = "https://192.0.2.11:6443"
	plan := w.accepted(w.depart("cp1"))
	started := labels(rehearse(t, plan, "cp3 kube-apiserver"), anyStep)
	for _, held := range []string{"w1 api-proxy", "cluster-info"} {
		same(t, held+" is planned, and has started", []bool{slices.Contains(labels(plan, anyStep), held), slices.Contains(started, held)}, []bool{true, false})
	}
}

func TestRemovalKeepsTheQuorum(t *testing.T) {
	base := running(t, 3, 0, "")
	for _, test := range []struct{ dead, leaving, refusal string }{
		{"", "cp1 cp2", ""},
		{"", "cp1 cp2 cp3", "cp3 last-control-plane"},
		{"cp3", "cp1", "cp1 etcd-quorum"},
		{"cp3", "cp3", ""},
		{"cp3", "cp1 cp3", ""},
	} {
		w := base.fork(t)
		delete(w.hosts, test.dead)
		same(t, "refusals of "+test.leaving+" with dead "+test.dead, strings.Join(ids(w.depart(strings.Fields(test.leaving)...).Refusals), ","), test.refusal)
	}
}
