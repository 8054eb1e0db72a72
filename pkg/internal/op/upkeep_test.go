package op

import (
	"slices"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// rebooting is the scope of a reboot with these targets.
func (w *world) rebooting(names ...string) converge.Scope {
	return must(Reboot{}.maintenance(w.command()).scope(w.command(), w.survey(), names))
}

func (w *world) rebootBatch(names ...string) step.Plan {
	scope, proposal := w.rebooting(names...), &engine.Proposal{}
	drain := &planner.Drain{Command: upkeep.RebootCommand, Batch: upkeep.Batch{Nodes: names}}
	proposal.Plan(scope, planner.Work{Steps: Reboot{Run: "patch"}.maintenance(w.command()).work(scope), Drain: drain})
	return w.accepted(proposal)
}

func TestTurns(t *testing.T) {
	w := running(t, 3, 6, "serial: 2\n")
	w.api.Nodes["w4"].Annotations = map[string]string{spec.UpkeepNote: upkeep.RebootCommand}
	w.hosts["cp3"].Health.Etcd = false
	scope := w.rebooting(w.names()...)
	same(t, "turns", describeBatches(planner.Batches(scope, scope.TargetHosts())), "cp3, then w4, then cp1, then cp2, then w1, then w2 and w3, then w5 and w6")
}

func TestAFailureInATurnHoldsBackOnlyItsOwnNode(t *testing.T) {
	w := running(t, 1, 3, "kubejet_hooks: {before: one, after: [two, {run: three, local: true}]}\n")
	plan := w.rebootBatch("w2", "w3")
	for failing, kept := range map[string]string{"w2 drain": "w2 run", "w2 run": "w2 reboot", "w2 check": "w2 hooks-after", "w2 hooks-after": "w2 uncordon"} {
		started := labels(rehearse(t, plan, failing), anyStep)
		same(t, kept+" after a failed "+failing, slices.Contains(started, kept) || slices.Contains(started, "w2 uncordon"), false)
		same(t, "the other's end and the clean-up after a failed "+failing, slices.Contains(started, "w3 end") && slices.Contains(started, "reopen"), true)
	}
	same(t, "drains after a failed hook", labels(rehearse(t, plan, "w2 hooks-before"), named("drain")), nil)
}

func TestWhoIsDrained(t *testing.T) {
	base := running(t, 1, 2, "")
	ours, drained := map[string]string{spec.CordonedNote: "upgrade"}, map[string]string{spec.CordonedNote: "upgrade", spec.DrainedNote: "upgrade"}
	for _, test := range []struct {
		name, variables  string
		notes            map[string]string
		cordoned, drains bool
	}{
		{"an open node", "", nil, false, true},
		{"someone else's cordon", "", nil, true, true},
		{"our cordon", "", ours, true, true},
		{"one that we have drained", "", drained, true, false},
		{"one that has been opened since", "", drained, false, true},
		{"no drains", "drain_nodes: false", nil, false, false},
	} {
		w := base.fork(t)
		w.configure(test.variables)
		w.api.Nodes["w1"].Annotations, w.api.Nodes["w1"].Unschedulable = test.notes, test.cordoned
		scope := w.rebooting("w1")
		same(t, test.name, upkeep.Drains(scope.Targets[0]), test.drains)
	}
}

func TestARebootGoesOnOnlyWithItsOwnRequest(t *testing.T) {
	w := running(t, 1, 2, "")
	left := func(first, second string) map[string]bool {
		w.api.Nodes["cp1"].Annotations, w.api.Nodes["w2"].Annotations = map[string]string{spec.RebootNote: first}, map[string]string{spec.RebootNote: second}
		scope := w.rebooting(w.names()...)
		return upkeep.AwaitReboot(scope.Targets, "this")
	}
	same(t, "left", left("", "this boot-id"), set("w2"))
	same(t, "of another request", left("other", "other"), nil)
	same(t, "when the marking was cut off", left("marking", "this"), nil)
	same(t, "one request with two limits", Reboot{}.id("") == Reboot{}.id("kube_node"), false)
}

func TestAHostIsSparedOnlyWithAQuorum(t *testing.T) {
	spare := func(w *world) []string {
		scope := w.rebooting("cp1")
		findings := preflight.CanSpare(scope, scope.Targets[0], true)
		return ids(append(findings.Refusals, findings.Warnings...))
	}
	w := running(t, 3, 0, "")
	same(t, "of three", spare(w), nil)
	delete(w.hosts, "cp3")
	same(t, "with one down", spare(w), []string{"cp1 etcd-quorum"})
	same(t, "the only one", spare(running(t, 1, 0, "")), []string{"cp1 api-outage"})
}

func TestAControlPlaneThatWouldNotComeBackIsNotRebooted(t *testing.T) {
	w := running(t, 1, 0, "")
	refused := func() bool {
		scope := w.rebooting("cp1")
		return missingManifest(scope.Targets[0]) != nil
	}
	same(t, "a whole one", refused(), false)
	delete(w.hosts["cp1"].Files, spec.ManifestDir+"/etcd.yaml")
	same(t, "with no manifest of etcd", refused(), true)
}
