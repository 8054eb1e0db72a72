package run

import (
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/step"
)

// graph links steps through marks, not pair by pair, so that it grows only as fast as the plan.
type graph struct {
	plan step.Plan
	// givers counts, for each mark, the steps that have yet to end.
	givers  map[step.Mark]int
	waiters map[step.Mark][]int
	// open counts, for each step, the marks that it still waits for.
	open   []int
	broken map[step.Mark]bool
}

func gives(each *step.Step) []step.Mark {
	marks := slices.Clone(each.Gives)
	for _, mark := range each.Gives {
		if mark.Host != "" {
			marks = append(marks, mark.On(""))
		}
	}
	return marks
}

// newGraph also returns the steps that wait for nothing.
func newGraph(plan step.Plan) (*graph, []int) {
	g := &graph{
		plan: plan, open: make([]int, len(plan)),
		givers: map[step.Mark]int{}, waiters: map[step.Mark][]int{}, broken: map[step.Mark]bool{},
	}
	for i := range plan {
		for _, mark := range gives(&plan[i]) {
			g.givers[mark]++
		}
	}
	var ready []int
	for i, each := range plan {
		for _, mark := range slices.Concat(each.Needs, each.After) {
			if g.givers[mark] > 0 {
				g.waiters[mark] = append(g.waiters[mark], i)
				g.open[i]++
			}
		}
		if g.open[i] == 0 {
			ready = append(ready, i)
		}
	}
	return g, ready
}

// end records that a step is over, and returns the steps that now wait for nothing.
func (g *graph) end(i int, succeeded bool) (ready []int) {
	for _, mark := range gives(&g.plan[i]) {
		g.broken[mark] = g.broken[mark] || !succeeded
		if g.givers[mark]--; g.givers[mark] > 0 {
			continue
		}
		for _, waiter := range g.waiters[mark] {
			if g.open[waiter]--; g.open[waiter] == 0 {
				ready = append(ready, waiter)
			}
		}
	}
	return ready
}

func (g *graph) doomed(i int) bool {
	return slices.ContainsFunc(g.plan[i].Needs, func(mark step.Mark) bool { return g.broken[mark] })
}

// Order is an order in which the plan's steps can run. It fails if some wait for each other.
func Order(plan step.Plan) ([]int, error) {
	g, order := newGraph(plan)
	for next := 0; next < len(order); next++ {
		order = append(order, g.end(order[next], true)...)
	}
	if stuck := slices.IndexFunc(g.open, func(marks int) bool { return marks > 0 }); stuck >= 0 {
		return nil, fmt.Errorf("bug in kubejet: step %s %s waits in a circle", plan[stuck].Name, plan[stuck].Host)
	}
	return order, nil
}
