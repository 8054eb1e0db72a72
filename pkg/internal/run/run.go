// Package run executes a plan. Each step starts as soon as the conditions that it waits for hold.
package run

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const cleanupLimit = 2 * time.Minute

// Options bound a run.
type Options struct {
	// Forks is how many hosts are worked on at once.
	Forks int
	// Stop, once cancelled, starts no further step and lets those in flight reach a safe point. Its cause is reported.
	Stop context.Context
	// Overdue, once cancelled, cuts off the steps in flight that have yet to begin a change. It may be nil. Stop is cancelled with it.
	Overdue context.Context
	// PauseAt, unless zero, is when the run stops opening work on further nodes.
	PauseAt time.Time
	// Later is about how long the stages after this one take.
	Later time.Duration
}

// Outcome is how one step ended: event.Done, event.Failed or event.Skipped.
type Outcome struct {
	Result event.Kind
	Took   time.Duration
	// Ended is the time from the start of the run to the end of the step.
	Ended time.Duration
}

type ending struct {
	index int
	took  time.Duration
	err   error
}

type executor struct {
	Options
	*graph
	env      step.Env
	began    time.Time
	ready    []int
	running  int
	busy     map[string]int
	opened   map[string]bool
	paused   bool
	endings  chan ending
	outcomes []Outcome
	problems []*fail.Problem
	weights  []time.Duration
}

// Execute runs the plan. A failure skips only the steps that need the failed one, and Execute returns
// when nothing is in flight any more. The outcomes are in the plan's order.
func Execute(ctx context.Context, plan step.Plan, env step.Env, options Options) ([]Outcome, error) {
	if _, err := Order(plan); err != nil {
		return nil, err
	}
	e := &executor{
		Options: options, env: env, began: time.Now(), busy: map[string]int{}, opened: map[string]bool{},
		endings: make(chan ending), outcomes: make([]Outcome, len(plan)),
	}
	e.graph, e.ready = newGraph(plan)
	e.weights = weigh(plan)
	env.Emit(event.Event{Kind: event.Began, Total: len(plan), Usual: Usual(plan) + options.Later})
	for e.startAll(ctx); e.running > 0; e.startAll(ctx) {
		e.finish(<-e.endings)
	}
	env.Emit(event.Event{Kind: event.Ended})
	return e.outcomes, e.verdict(ctx)
}

// weigh shares the plan's usual time out among its steps, many of which run side by side.
func weigh(plan step.Plan) []time.Duration {
	var sum time.Duration
	for _, each := range plan {
		sum += each.Usual()
	}
	overlap := float64(sum) / float64(max(Usual(plan), 1))
	return lists.Map(plan, func(each step.Step) time.Duration { return time.Duration(float64(each.Usual()) / overlap) })
}

func (e *executor) startAll(ctx context.Context) {
	var held []int
	for len(e.ready) > 0 {
		i := e.ready[0]
		e.ready = e.ready[1:]
		each := &e.plan[i]
		switch {
		case each.Cleanup:
			held = append(held, i)
		case e.doomed(i) || e.Stop.Err() != nil && !each.Finishes || ctx.Err() != nil || e.pauses(each):
			e.skip(i)
		case each.Host != "" && e.busy[each.Host] == 0 && len(e.busy) >= e.Forks:
			held = append(held, i)
		default:
			e.start(ctx, i)
		}
	}
	if e.running > 0 {
		e.ready = held
		return
	}
	for _, i := range held {
		if e.doomed(i) {
			e.skip(i)
		} else {
			e.start(ctx, i)
		}
	}
}

func (e *executor) pauses(each *step.Step) bool {
	if !each.Opens || e.opened[each.Host] || e.PauseAt.IsZero() || time.Now().Before(e.PauseAt) {
		return false
	}
	e.paused = true
	return true
}

func (e *executor) skip(i int) {
	e.outcomes[i].Result = event.Skipped
	e.emit(i, event.Event{Kind: event.Skipped})
	e.ready = append(e.ready, e.end(i, false)...)
}

func (e *executor) start(ctx context.Context, i int) {
	each := &e.plan[i]
	job := &step.Job{Env: e.env, Step: each, Host: e.env.Hosts[each.Host], Stopping: e.Stop.Done()}
	e.running++
	if each.Host != "" {
		e.busy[each.Host]++
		e.opened[each.Host] = e.opened[each.Host] || each.Opens
	}
	e.emit(i, event.Event{Kind: event.Started})
	go func() {
		ctx, cutOff := context.WithCancelCause(ctx)
		defer cutOff(nil)
		if e.Overdue != nil {
			job.Spare = context.AfterFunc(e.Overdue, func() { cutOff(context.Cause(e.Overdue)) })
			defer job.Spare()
		}
		if each.Cleanup {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
			defer cancel()
		}
		if each.Cleanup || each.Finishes {
			job = job.Finishing()
		}
		began := time.Now()
		err := runStep(ctx, job)
		e.endings <- ending{i, time.Since(began), err}
	}()
}

// runStep turns a panic into a failure, so that the other steps end in good order and the clean-up still runs.
func runStep(ctx context.Context, job *step.Job) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			job.Emit(event.Event{Kind: event.Debug, Host: job.Step.Host, Text: string(debug.Stack())})
			err = &fail.Problem{
				ID: "bug", Cause: fmt.Sprintf("kubejet failed at the step %q: %v", job.Step.Title, reason),
				Next: "Send the log to kubejet's makers. It is safe to run the same command again.",
			}
		}
	}()
	return job.Step.Run(ctx, job)
}

func (e *executor) finish(end ending) {
	each := &e.plan[end.index]
	e.running--
	if e.busy[each.Host]--; e.busy[each.Host] <= 0 {
		delete(e.busy, each.Host)
	}
	result := event.Done
	switch {
	case end.err == nil:
	case errors.Is(end.err, step.ErrStopped):
		result = event.Skipped
	case each.Optional:
		result = event.Failed
		e.env.Emit.Warn(fail.Join(explain(each, end.err)))
	default:
		result = event.Failed
		e.problems = append(e.problems, explain(each, end.err)...)
	}
	e.outcomes[end.index] = Outcome{result, end.took, time.Since(e.began)}
	e.emit(end.index, event.Event{Kind: result, Took: end.took})
	e.ready = append(e.ready, e.end(end.index, end.err == nil)...)
}

func (e *executor) emit(i int, report event.Event) {
	report.Host, report.Step, report.Text = e.plan[i].Host, e.plan[i].Name, e.plan[i].Title
	report.Usual = e.weights[i]
	e.env.Emit(report)
}

func (e *executor) verdict(ctx context.Context) error {
	unfinished := slices.ContainsFunc(e.outcomes, func(o Outcome) bool { return o.Result == event.Skipped })
	halt := errors.Join(context.Cause(ctx), context.Cause(e.Stop))
	switch {
	case halt != nil && unfinished:
		e.problems = append(e.problems, &fail.Problem{Kind: fail.Midway, ID: "interrupted", Cause: fail.List(halt)[0].Cause, Next: again})
	case e.paused && len(e.problems) == 0:
		return Paused()
	}
	return fail.Join(e.problems)
}

const again = "Run the same command again to go on from here."

// Paused returns the error of a run that has reached the time given by --stop-after.
func Paused() error {
	return &fail.Problem{Kind: fail.Paused, ID: "paused", Cause: "the time given by --stop-after is up, and no further node was started", Next: again}
}
