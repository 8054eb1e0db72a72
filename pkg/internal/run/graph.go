package run

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/step"
)

// graph links steps through conditions, not pair by pair, so that it grows only as fast as the plan.
type graph struct {
	plan step.Plan
	// givers counts, for each condition, the steps that provide it and have yet to end.
	givers  map[step.Condition]int
	waiters map[step.Condition][]int
	// open counts, for each step, the conditions that it still waits for.
	open   []int
	broken map[step.Condition]bool
}

func provides(each *step.Step) []step.Condition {
	conditions := slices.Clone(each.Provides)
	for _, condition := range each.Provides {
		if condition.Host != "" {
			conditions = append(conditions, condition.On(""))
		}
	}
	return conditions
}

// newGraph also returns the steps that wait for nothing.
func newGraph(plan step.Plan) (*graph, []int) {
	g := &graph{
		plan: plan, open: make([]int, len(plan)),
		givers: map[step.Condition]int{}, waiters: map[step.Condition][]int{}, broken: map[step.Condition]bool{},
	}
	for i := range plan {
		for _, condition := range provides(&plan[i]) {
			g.givers[condition]++
		}
	}
	var ready []int
	for i, each := range plan {
		for _, condition := range slices.Concat(each.Requires, each.After) {
			if g.givers[condition] > 0 {
				g.waiters[condition] = append(g.waiters[condition], i)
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
	for _, condition := range provides(&g.plan[i]) {
		g.broken[condition] = g.broken[condition] || !succeeded
		if g.givers[condition]--; g.givers[condition] > 0 {
			continue
		}
		for _, waiter := range g.waiters[condition] {
			if g.open[waiter]--; g.open[waiter] == 0 {
				ready = append(ready, waiter)
			}
		}
	}
	return ready
}

func (g *graph) doomed(i int) bool {
	return slices.ContainsFunc(g.plan[i].Requires, func(condition step.Condition) bool { return g.broken[condition] })
}

// Order is an order in which the plan's steps can run. It fails if some wait for each other.
func Order(plan step.Plan) ([]int, error) {
	g, order := newGraph(plan)
	for next := 0; next < len(order); next++ {
		order = append(order, g.end(order[next], true)...)
	}
	if stuck := slices.IndexFunc(g.open, func(conditions int) bool { return conditions > 0 }); stuck >= 0 {
		return nil, fmt.Errorf("bug in kubejet: step %s %s waits in a circle", plan[stuck].Name, plan[stuck].Host)
	}
	return order, nil
}

// Ends gives the time at which each step would end, if each began as soon as it may and took as long as the function says.
func Ends(plan step.Plan, takes func(step.Step) time.Duration) []time.Duration {
	order, _ := Order(plan) // running a plan that has no order fails by itself
	ends, reached := make([]time.Duration, len(plan)), map[step.Condition]time.Duration{}
	for _, i := range order {
		for _, condition := range slices.Concat(plan[i].Requires, plan[i].After) {
			ends[i] = max(ends[i], reached[condition])
		}
		ends[i] += takes(plan[i])
		for _, condition := range provides(&plan[i]) {
			reached[condition] = max(reached[condition], ends[i])
		}
	}
	return ends
}

// Usual is about how long these plans take, one after the other.
func Usual(plans ...step.Plan) (total time.Duration) {
	for _, plan := range plans {
		total += slices.Max(append(Ends(plan, step.Step.Usual), 0))
	}
	return total
}
