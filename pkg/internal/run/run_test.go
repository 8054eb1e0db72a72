package run_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// These tests run on synctest's clock, which moves only when every step is asleep.

var errBroken = errors.New("broken")

func conditions(list string) (all []step.Condition) {
	for word := range strings.FieldsSeq(list) {
		state, host, _ := strings.Cut(word, "@")
		all = append(all, step.Condition{State: state, Host: host})
	}
	return all
}

func takes(seconds time.Duration, err error) func(context.Context, *step.Job) error {
	return func(context.Context, *step.Job) error {
		time.Sleep(seconds * time.Second)
		return err
	}
}

func waitsInVain(ctx context.Context, job *step.Job) error {
	return job.Wait(ctx, "a miracle", time.Hour, func(context.Context) error { return errBroken })
}

func execute(ctx context.Context, plan step.Plan, options run.Options) (outcomes []run.Outcome, warnings []*fail.Problem, err error) {
	if options.Stop == nil {
		options.Stop = context.Background()
	}
	if options.Forks == 0 {
		options.Forks = 100
	}
	outcomes, err = run.Execute(ctx, plan, step.Env{Emit: func(e event.Event) {
		if e.Kind == event.Warning {
			warnings = append(warnings, e.Problem)
		}
	}}, options)
	return outcomes, warnings, err
}

func TestExecute(t *testing.T) {
	second, broken := takes(1, nil), takes(1, errBroken)
	const soon = 1500 * time.Millisecond
	for _, test := range []struct {
		name                  string
		plan                  step.Plan
		forks                 int
		stop, pause, deadline bool
		// want is each step's result, and the second at which it ended.
		want           string
		code, warnings int
	}{
		{name: "a step starts when its own marks are there", want: "done@2 done@1 done@5", plan: step.Plan{
			{Requires: conditions("up@a"), Run: second}, {Provides: conditions("up@a"), Run: second}, {Provides: conditions("up@b"), Run: takes(5, nil)},
		}},
		{name: "a plain mark stands for every host", want: "done@6 done@1 done@5", plan: step.Plan{
			{Requires: conditions("up"), Run: second}, {Provides: conditions("up@a"), Run: second}, {Provides: conditions("up@b"), Run: takes(5, nil)},
		}},
		{name: "a mark that nothing gives is true", want: "done@1", plan: step.Plan{{Requires: conditions("up"), Run: second}}},
		{name: "a failure skips Needs and not After", want: "failed@1 skipped skipped done@2 done@5", code: 1, plan: step.Plan{
			{Provides: conditions("a"), Run: broken}, {Requires: conditions("a"), Provides: conditions("b"), Run: second}, {Requires: conditions("b"), Run: second},
			{After: conditions("b"), Run: second}, {Run: takes(5, nil)},
		}},
		{name: "an optional failure is a warning", want: "failed@1 done@2", warnings: 1, plan: step.Plan{
			{Optional: true, Provides: conditions("a"), Run: broken}, {After: conditions("a"), Run: second},
		}},
		{name: "cleanup comes last, even after a failure", want: "done@4 skipped failed@1 done@3", code: 1, plan: step.Plan{
			{Cleanup: true, Run: second}, {Cleanup: true, Requires: conditions("a"), Run: second}, {Provides: conditions("a"), Run: broken}, {Run: takes(3, nil)},
		}},
		{name: "forks count hosts, not steps", forks: 2, want: "done@1 done@1 done@3 done@2 done@1", plan: step.Plan{
			{Host: "a", Run: second}, {Host: "a", Run: second}, {Host: "b", Run: takes(3, nil)}, {Host: "c", Run: second}, {Run: second},
		}},
		{name: "a stop lets commands finish, ends waits and cleans up", stop: true, want: "done@3 skipped skipped done@4", code: 1, plan: step.Plan{
			{Provides: conditions("a"), Run: takes(3, nil)}, {Requires: conditions("a"), Run: second}, {Run: waitsInVain}, {Cleanup: true, Run: second},
		}},
		{name: "a stop during the last step changes nothing", stop: true, want: "done@3", plan: step.Plan{{Run: takes(3, nil)}}},
		{name: "cleanup outlives a timeout", deadline: true, want: "failed@1 done@1", code: 1, plan: step.Plan{
			{Run: waitsInVain}, {Cleanup: true, Run: func(ctx context.Context, _ *step.Job) error { return ctx.Err() }},
		}},
		{name: "a pause finishes the open node and opens no other", pause: true, want: "done@3 done@4 skipped skipped", code: 6, plan: step.Plan{
			{Host: "a", Opens: true, Provides: conditions("a"), Run: takes(3, nil)}, {Host: "a", Opens: true, Requires: conditions("a"), Run: second},
			{Host: "b", Opens: true, Requires: conditions("a"), Provides: conditions("b"), Run: second}, {Host: "b", Requires: conditions("b"), Run: second},
		}},
		{name: "a failure outranks a pause", pause: true, want: "failed@3 skipped", code: 1, plan: step.Plan{
			{Provides: conditions("a"), Run: takes(3, errBroken)}, {Host: "b", Opens: true, After: conditions("a"), Run: second},
		}},
		{name: "a circle runs nothing", code: 1, plan: step.Plan{
			{Run: second}, {Requires: conditions("a"), Provides: conditions("b"), Run: second}, {After: conditions("b"), Provides: conditions("a"), Run: second},
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, options := t.Context(), run.Options{Forks: test.forks}
				ending, cancel := context.WithTimeout(ctx, soon)
				defer cancel()
				switch {
				case test.stop:
					options.Stop = ending
				case test.deadline:
					ctx = ending
				case test.pause:
					options.PauseAt = time.Now().Add(soon)
				}
				outcomes, warnings, err := execute(ctx, test.plan, options)
				var got []string
				for _, outcome := range outcomes {
					if outcome.Result == event.Skipped {
						got = append(got, "skipped")
					} else {
						got = append(got, fmt.Sprintf("%s@%d", outcome.Result, outcome.Ended/time.Second))
					}
				}
				if got := strings.Join(got, " "); got != test.want || fail.ExitCode(err) != test.code || len(warnings) != test.warnings {
					t.Errorf("got %q, %d warnings and %v\nwant %q, %d warnings and exit code %d", got, len(warnings), err, test.want, test.warnings, test.code)
				}
			})
		})
	}
}

func TestFailureNamesHostCauseAndNextStep(t *testing.T) {
	const generic, next = "w1: could not start it\n", "\nCorrect what the lines above name, then run the same command again."
	for want, failure := range map[string]error{
		generic + "broken" + next:                                   errBroken,
		generic + "join ended with exit code 9" + next:              &remote.ExitError{Name: "join", Code: 9},
		generic + strings.Repeat("line\n", 11) + "last word" + next: &remote.ExitError{Code: 1, Stderr: strings.Repeat("line\n", 50) + "last word\n"},
		"w1: its own cause\nits own advice":                         &fail.Problem{Kind: fail.Refused, ID: "own", Cause: "its own cause", Next: "its own advice"},
	} {
		_, _, err := execute(t.Context(), step.Plan{{Host: "w1", Title: "start it", Run: takes(0, failure)}}, run.Options{})
		if fmt.Sprint(err) != want || fail.ExitCode(err) != 1 {
			t.Errorf("got %q with exit code %d, want %q", err, fail.ExitCode(err), want)
		}
	}
}

func TestWait(t *testing.T) {
	for want, answers := range map[string][]error{
		"<nil>":                           {errBroken, errBroken, nil},
		"broken":                          {errors.New("not yet"), step.Hopeless(errBroken), nil},
		"waited 1m0s for the API: broken": {errors.New("not yet"), errBroken},
	} {
		synctest.Test(t, func(t *testing.T) {
			asked, job := -1, &step.Job{Env: step.Env{Emit: func(event.Event) {}}, Step: &step.Step{}}
			err := job.Wait(t.Context(), "the API", time.Minute, func(context.Context) error {
				asked++
				return answers[min(asked, len(answers)-1)]
			})
			if fmt.Sprint(err) != want || step.TimedOut(err) != strings.HasPrefix(want, "waited") {
				t.Errorf("got %v, want %s", err, want)
			}
		})
	}
}

// randomPlan is a shuffled graph with no circle. A step's name says whether it will fail.
func randomPlan(random *rand.Rand) (plan step.Plan) {
	const levels = 5
	for range 1 + random.IntN(25) {
		level, host := random.IntN(levels), func() string { return []string{"", "a", "b", "c", "d"}[random.IntN(5)] }
		each := step.Step{Host: host(), Run: takes(time.Duration(1+random.IntN(4)), nil)}
		each.Provides = []step.Condition{{State: fmt.Sprint(level), Host: each.Host}}
		for below := range level {
			switch condition := (step.Condition{State: fmt.Sprint(below), Host: host()}); random.IntN(3) {
			case 0:
				each.Requires = append(each.Requires, condition)
			case 1:
				each.After = append(each.After, condition)
			}
		}
		if random.IntN(8) == 0 {
			each.Name, each.Run = "failing", takes(1, errBroken)
		}
		plan = append(plan, each)
	}
	return plan
}

func provides(giver step.Step, wanted []step.Condition) bool {
	return slices.Contains(wanted, giver.Provides[0]) || slices.Contains(wanted, giver.Provides[0].On(""))
}

func TestRandomGraphs(t *testing.T) {
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			plan, forks := randomPlan(random), 1+random.IntN(4)
			outcomes, _, err := execute(t.Context(), plan, run.Options{Forks: forks})
			failures := 0
			for i, each := range plan {
				want, began, busy := event.Done, outcomes[i].Ended-outcomes[i].Took, map[string]bool{}
				if each.Name == "failing" {
					want = event.Failed
				}
				for j, other := range plan {
					if provides(other, each.Requires) && outcomes[j].Result != event.Done {
						want = event.Skipped
					}
					if outcomes[i].Result != event.Skipped && provides(other, slices.Concat(each.Requires, each.After)) && outcomes[j].Ended > began {
						t.Errorf("seed %d: step %d began before step %d ended", seed, i, j)
					}
					if other.Host != "" && outcomes[j].Ended-outcomes[j].Took <= began && began < outcomes[j].Ended {
						busy[other.Host] = true
					}
				}
				if outcomes[i].Result != want || len(busy) > forks {
					t.Errorf("seed %d: step %d is %s with %d hosts busy, want %s with at most %d", seed, i, outcomes[i].Result, len(busy), want, forks)
				}
				if want == event.Failed {
					failures++
				}
			}
			if got := len(fail.List(err)); got != failures {
				t.Errorf("seed %d: %d problems for %d failures", seed, got, failures)
			}
		})
	}
}
