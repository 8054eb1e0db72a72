package ops

import (
	"slices"
	"strconv"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// rollOut orders the steps that open work on members in waves: control planes one at a time, then one worker, then batches.
// A wave starts only when all of the one before has passed its check, so a bad setting stops at the first node.
// Nodes that run no pods have nothing to lose, and go at once, as wave 0.
func rollOut(s converge.Scope, plan step.Plan) {
	rolled, working := map[string]bool{}, map[string]bool{}
	members := map[string]bool{}
	for _, t := range s.Targets {
		members[t.Name], working[t.Name] = !t.Fresh(), t.Working()
	}
	for _, each := range plan {
		rolled[each.Host] = rolled[each.Host] || each.Opens && members[each.Host]
	}
	wave, lastOfPlanes := waves(s, rolled)
	done := func(number int) step.Mark { return step.Mark{State: "wave " + strconv.Itoa(number) + " done"} }
	for i := range plan {
		each := &plan[i]
		// A check that is in no wave would see Services fail while an API server restarts.
		if !rolled[each.Host] && working[each.Host] && slices.Contains(each.Gives, step.Verified.On(each.Host)) && lastOfPlanes > 0 {
			each.After = append(slices.Clone(each.After), done(lastOfPlanes))
		}
		// The check of a node that is down may need a later wave, such as the one that brings the API back.
		if !rolled[each.Host] || !each.Opens && !working[each.Host] {
			continue
		}
		number := wave[each.Host]
		each.Gives = append(slices.Clone(each.Gives), done(number))
		if number > 0 && each.Opens {
			each.Needs = append(slices.Clone(each.Needs), done(number-1))
		}
	}
}

// waves numbers the hosts, and also gives the number of the last control plane's.
func waves(s converge.Scope, rolled map[string]bool) (wave map[string]int, lastOfPlanes int) {
	var ailingWorkers, ailing, planes, workers []string
	allWorkers := 0
	for _, t := range s.Targets {
		if !t.ControlPlane {
			allWorkers++
		}
		switch {
		case !rolled[t.Name]:
		case t.Working() && t.ControlPlane:
			planes = append(planes, t.Name)
		case t.ControlPlane && (t.Seen.Health.Etcd || t.Seen.Health.API):
			// Whatever else is wrong with it, its etcd member still counts for the quorum, and its API server has clients.
			ailing = append(ailing, t.Name)
		case t.Working():
			workers = append(workers, t.Name)
		case !t.ControlPlane && t.RunsPods():
			ailingWorkers = append(ailingWorkers, t.Name)
		}
	}
	wave = map[string]int{}
	// Those that ail go first, since the others' checks may wait for them.
	for _, name := range slices.Concat(ailingWorkers, ailing, planes) {
		wave[name] = len(wave) + 1
	}
	lastOfPlanes = len(wave)
	batch := s.Cluster.Serial.Of(allWorkers)
	for i, name := range workers {
		wave[name] = lastOfPlanes + 1 + (i+batch-1)/batch
	}
	return wave, lastOfPlanes
}
