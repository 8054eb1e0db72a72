package ops

import (
	"slices"
	"strconv"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// rollOut orders restarts on working nodes in waves: control planes one at a time, then one worker, then batches.
// A wave starts only when all of the one before has passed its check, so a bad setting stops at the first node.
// New and broken nodes have nothing to lose, and go at once, ahead of the waves.
func rollOut(s converge.Scope, plan step.Plan) {
	restarted := map[string]bool{}
	for _, each := range plan {
		restarted[each.Host] = restarted[each.Host] || each.Restarts != ""
	}
	wave := map[string]int{}
	var workers []string
	last, allWorkers := 0, 0
	for _, t := range s.Targets {
		if !t.ControlPlane {
			allWorkers++
		}
		switch {
		case !restarted[t.Name] || !t.Working():
		case t.ControlPlane:
			last++
			wave[t.Name] = last
		default:
			workers = append(workers, t.Name)
		}
	}
	batch := s.Cluster.Serial.Of(allWorkers)
	for i, name := range workers {
		wave[name] = last + 1 + (i+batch-1)/batch
	}
	done := func(number int) step.Mark { return step.Mark{State: "wave " + strconv.Itoa(number) + " done"} }
	for i := range plan {
		each := &plan[i]
		if !restarted[each.Host] || each.Host == "" {
			continue
		}
		number := wave[each.Host]
		each.Gives = append(slices.Clone(each.Gives), done(number))
		if number > 0 && each.Restarts != "" {
			each.Needs = append(slices.Clone(each.Needs), done(number-1))
		}
	}
}
