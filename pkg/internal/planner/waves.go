package planner

import (
	"slices"
	"strconv"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// addWaves orders the steps that disturb members: control planes one at a time, then one worker, then batches of workers.
// A wave starts only when all of the one before has passed its check, so a bad setting stops at the first node.
// Nodes that run no pods have nothing to lose, and go at once, as wave 0.
func addWaves(s converge.Scope, plan step.Plan) {
	members, working, disturbed := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, t := range s.All() {
		members[t.Name], working[t.Name] = !t.Fresh(), t.Working()
	}
	for _, each := range plan {
		disturbed[each.Host] = disturbed[each.Host] || each.Opens && !each.Ordered && members[each.Host]
	}
	waveOf, lastSingle := numberWaves(s, disturbed)
	for i := range plan {
		each := &plan[i]
		// A check that is in no wave would see Services fail while an API server restarts.
		if !disturbed[each.Host] && working[each.Host] && each.Achieves(step.Verified) && lastSingle > 0 {
			each.After = append(slices.Clone(each.After), waveDone(lastSingle))
		}
		// The check of a node that is down may need a later wave, such as the one that brings the API back.
		if !disturbed[each.Host] || each.Ordered || each.Optional || !each.Opens && !working[each.Host] {
			continue
		}
		wave := waveOf[each.Host]
		each.Provides = append(slices.Clone(each.Provides), waveDone(wave))
		if wave > 0 && each.Opens {
			each.Requires = append(slices.Clone(each.Requires), waveDone(wave-1))
		}
	}
}

func waveDone(wave int) step.Condition {
	return step.Condition{State: "wave " + strconv.Itoa(wave) + " done"}
}

// numberWaves gives each disturbed host its wave. lastSingle is the last wave before the healthy workers' waves.
func numberWaves(s converge.Scope, disturbed map[string]bool) (waveOf map[string]int, lastSingle int) {
	var ailingWorkers, ailingControlPlanes, controlPlanes, workers []string
	allWorkers := 0
	for i, t := range s.All() {
		if isTarget := i < len(s.Targets); !t.ControlPlane && (isTarget || disturbed[t.Name]) {
			allWorkers++
		}
		switch {
		case !disturbed[t.Name]:
		case t.Working() && t.ControlPlane:
			controlPlanes = append(controlPlanes, t.Name)
		case t.ControlPlane && (t.Seen.Health.Etcd || t.Seen.Health.API || s.Site.API != nil && len(t.Seen.Processes[spec.APIServer]) > 0):
			// Whatever else is wrong with it, its etcd member still counts for the quorum, and its API server has clients.
			ailingControlPlanes = append(ailingControlPlanes, t.Name)
		case t.Working():
			workers = append(workers, t.Name)
		case !t.ControlPlane && t.RunsPods():
			ailingWorkers = append(ailingWorkers, t.Name)
		}
	}
	waveOf = map[string]int{}
	// Unhealthy nodes go first, since the checks of the healthy ones may depend on them.
	for _, name := range slices.Concat(ailingWorkers, ailingControlPlanes, controlPlanes) {
		waveOf[name] = len(waveOf) + 1
	}
	lastSingle = len(waveOf)
	size := s.Cluster.Serial.Of(allWorkers)
	for i, name := range workers {
		// The first worker is a wave by itself.
		waveOf[name] = lastSingle + 1 + (i+size-1)/size
	}
	return waveOf, lastSingle
}
