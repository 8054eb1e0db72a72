package ops

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	maxRedials = 3
	// redialLimit is for a host to come back after its connection has dropped.
	redialLimit = 2 * time.Minute
	// settleLimit is for what one stage has restarted to look healthy to the next.
	settleLimit = time.Minute
)

// carryOut runs an agreed proposal and the stages that follow it. After a dropped connection it reads the hosts again and plans
// the stage anew, so that no step is repeated blindly. It looks under a context that the first signal ends.
func (s *Session) carryOut(ctx, looking context.Context, operation Operation, proposal *Proposal, conduct Conduct, g *lockGuard) (Result, error) {
	result := Result{Proposal: proposal, Began: time.Now()}
	stoppable, stop := looking, conduct.Stop
	for redials := 0; ; {
		lost, err := s.execute(ctx, proposal, conduct, g, &result)
		switch {
		case err == nil && proposal.Next == nil:
			if !proposal.destroys {
				s.recordLiveData(ctx, proposal.Scope.Site)
			}
			return result, proposal.Incomplete
		case err == nil && !conduct.PauseAt.IsZero() && time.Now().After(conduct.PauseAt):
			return result, run.Paused()
		case err == nil:
			operation, redials = proposal.Next, 0
			looking, conduct.Stop = stoppable, stop
			if proposal.leavesDown {
				looking, conduct.Stop = ctx, context.WithoutCancel(stop)
			}
		case len(lost) > 0 && redials < maxRedials && s.redial(looking, lost):
			redials++
		case proposal.harmless:
			return result, reclass(fail.Refused, err)
		default:
			return result, err
		}
		s.Emit(event.Event{Kind: event.Aside, Text: "Planning the next stage"})
		if proposal, err = s.nextStage(looking, operation, g); err != nil {
			return result, reclass(fail.Midway, err)
		}
		if len(proposal.Plan) > 0 {
			conduct.Announce(proposal)
		}
		result.Afterword = append(result.Afterword, slices.DeleteFunc(proposal.Afterword, func(note string) bool { return slices.Contains(result.Afterword, note) })...)
	}
}

// execute runs one stage, and names the hosts whose dropped connection ended it.
func (s *Session) execute(ctx context.Context, proposal *Proposal, conduct Conduct, g *lockGuard, result *Result) (lost []string, err error) {
	if len(proposal.Plan) == 0 {
		return nil, nil
	}
	if err := s.takeOver(ctx, proposal.Scope, hostsOf(proposal.Plan)); err != nil {
		return nil, err
	}
	stop, halt := g.watching(conduct.Stop)
	defer halt(nil)
	env := s.env()
	env.Lock = g.Lock
	outcomes, err := run.Execute(ctx, proposal.Plan, env, run.Options{Forks: s.Forks, Stop: stop, PauseAt: conduct.PauseAt})
	if outcomes != nil {
		result.Ran, result.Outcomes = append(result.Ran, proposal.Plan...), append(result.Outcomes, outcomes...)
	}
	for _, problem := range fail.List(err) {
		if remote.IsLost(problem) && s.hosts[problem.Host] != nil {
			lost = append(lost, problem.Host)
		}
	}
	if err != nil && errors.Is(context.Cause(stop), errLockLost) {
		lost = append(lost, g.counted...)
	}
	return unique(lost), err
}

func hostsOf(plan step.Plan) (names []string) {
	for _, each := range plan {
		names = append(names, each.Host)
	}
	return names
}

// redial reports whether all the hosts have come back.
func (s *Session) redial(ctx context.Context, names []string) bool {
	ctx, cancel := context.WithTimeout(ctx, redialLimit)
	defer cancel()
	for _, name := range names {
		s.Emit(event.Event{Kind: event.Note, Host: name, Text: "the connection has dropped; dialling again"})
		job := &step.Job{Env: s.env(), Step: &step.Step{Name: "redial", Host: name}, Host: s.hosts[name]}
		if job.Wait(ctx, "the host", redialLimit, func(ctx context.Context) error { return job.Do(ctx, ":") }) != nil {
			return false
		}
	}
	return true
}

func (s *Session) nextStage(ctx context.Context, operation Operation, g *lockGuard) (*Proposal, error) {
	for began := time.Now(); ; {
		proposal, err := s.lockedLook(ctx, g, operation)
		if err == nil {
			s.warn(proposal.Warnings)
			return proposal, s.try(ctx, proposal, false)
		}
		if time.Since(began) > settleLimit || fail.Is(err, "locked") || fail.Is(err, "lock-lost") {
			return nil, err
		}
		select {
		case <-time.After(2 * time.Second):
		case <-ctx.Done():
			return nil, &fail.Problem{ID: "interrupted", Cause: fail.List(context.Cause(ctx))[0].Cause, Next: "Run the same command again to go on from here."}
		}
	}
}

// reclass gives problems the exit code that fits how far the run has come.
func reclass(kind fail.Kind, err error) error {
	var problems []*fail.Problem
	for _, found := range fail.List(err) {
		problem := *found
		if problem.Kind != fail.Paused && problem.Kind != fail.Locked && problem.ID != "interrupted" {
			problem.Kind = kind
		}
		problems = append(problems, &problem)
	}
	return fail.Default(fail.Midway, fail.Join(problems))
}
