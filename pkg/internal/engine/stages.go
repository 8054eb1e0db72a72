package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/relay"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	maxRedials = 3
	// redialLimit is how long to wait for a host to come back after its connection has dropped.
	redialLimit = 2 * time.Minute
	// settleLimit is how long a refused stage is planned again, so that what the previous stage restarted can become healthy.
	settleLimit = time.Minute
)

// runStages runs an agreed proposal and the stages that follow it. Planning uses the context looking, which the first signal cancels.
// After a dropped connection it reads the hosts again and plans the stage anew, so that no step is repeated blindly.
func (ch *change) runStages(ctx, looking context.Context, operation Operation, proposal *Proposal) error {
	stoppable, ends := looking, run.Options{Stop: ch.Stop, Overdue: ch.Overdue}
	defer ch.Emit(event.Event{Kind: event.Over})
	var queue []Stage
	var incomplete []*fail.Problem
	afterProvisional := false
	for redials := 0; ; {
		ends.PauseAt, ends.Later = ch.PauseAt, run.Usual(sketches(slices.Concat(proposal.Then, queue))...)
		if proposal.Provisional || afterProvisional {
			ends.PauseAt = time.Time{}
		}
		lost, err := ch.execute(ctx, proposal, ends)
		switch {
		case err == nil:
			queue, incomplete = slices.Concat(proposal.Then, queue), append(incomplete, fail.List(proposal.Incomplete)...)
			if len(queue) == 0 {
				recordLiveData(ctx, ch.Command, proposal)
				return fail.Join(fail.Distinct(incomplete))
			}
			if afterProvisional = proposal.Provisional; !afterProvisional && !ch.PauseAt.IsZero() && time.Now().After(ch.PauseAt) {
				return run.Paused()
			}
			operation, queue, redials = queue[0].Operation, queue[1:], 0
			looking, ends = stoppable, run.Options{Stop: ch.Stop, Overdue: ch.Overdue}
			if proposal.LeavesDown {
				looking, ends = ctx, run.Options{Stop: context.WithoutCancel(ch.Stop)}
			}
		case len(lost) > 0 && redials < maxRedials && ch.redial(looking, proposal.Seen, lost):
			redials++
		case proposal.Harmless:
			return reclass(fail.Refused, err)
		default:
			return err
		}
		if proposal, err = ch.planStage(looking, operation); err != nil {
			return reclass(fail.Midway, err)
		}
		if len(proposal.steps) > 0 {
			ch.ShowStage(proposal)
		}
		ch.result.Afterword = append(ch.result.Afterword, lists.Except(proposal.Afterword, ch.result.Afterword)...)
	}
}

// execute runs one stage. If dropped connections made it fail, it also returns the names of those hosts.
func (ch *change) execute(ctx context.Context, proposal *Proposal, options run.Options) (lost []string, err error) {
	if len(proposal.steps) == 0 {
		return nil, nil
	}
	if err := TakeOver(ctx, ch.Command, proposal); err != nil {
		return nil, err
	}
	stop, halt := ch.lock.watching(options.Stop)
	defer halt(nil)
	options.Stop, options.Forks = stop, ch.Forks
	env := ch.Env(proposal.Seen)
	env.Lock, env.Relay = ch.lock.Lock, relayFor(proposal, ch.Emit)
	defer env.Relay.Close(ctx)
	outcomes, err := run.Execute(ctx, proposal.steps, env, options)
	if outcomes != nil {
		ch.result.Ran = append(ch.result.Ran, proposal.steps...)
		ch.result.Outcomes = append(ch.result.Outcomes, outcomes...)
	}
	for _, problem := range fail.List(err) {
		if remote.IsLost(problem) && env.Hosts[problem.Host] != nil {
			lost = append(lost, problem.Host)
		}
	}
	if err != nil && errors.Is(context.Cause(stop), errLockLost) {
		lost = append(lost, ch.lock.counted...)
	}
	return lists.Unique(lost), err
}

// relayFor is nil unless this machine has files or images for more than one host.
func relayFor(proposal *Proposal, emit event.Sink) *relay.Relay {
	cluster, receivers := proposal.Scope.Cluster, hostsOf(lists.Filter(proposal.steps, step.Step.Fetches))
	if len(receivers) < 2 || cluster.Delivery == spec.Pulled || !cluster.Relay {
		return nil
	}
	return relay.New(cluster.Network.RelayPort(), emit)
}

// TakeOver gives the control planes of an adopted cluster, and the hosts that a proposal changes, the records that the scripts need.
func TakeOver(ctx context.Context, c Command, proposal *Proposal) error {
	seen := proposal.Seen
	names := append(seen.Joined(seen.ControlPlanes()), hostsOf(proposal.steps)...)
	return adopt.TakeOver(ctx, seen.Adoption(), c.Forks, names, converge.Names(proposal.Scope.TargetHosts()))
}

func hostsOf(plan step.Plan) []string {
	return lists.Unique(lists.Map(plan, func(each step.Step) string { return each.Host }))
}

// redial reconnects to the named hosts, and reports whether all came back within redialLimit.
func (ch *change) redial(ctx context.Context, seen *observe.Snapshot, names []string) bool {
	ctx, cancel := context.WithTimeout(ctx, redialLimit)
	defer cancel()
	for _, name := range names {
		ch.Emit(event.Event{Kind: event.Note, Host: name, Text: "the connection has dropped; dialling again"})
		job := &step.Job{Env: ch.Env(seen), Step: &step.Step{Name: "redial", Host: name}, Host: seen.Runners[name]}
		if job.Wait(ctx, "the host", redialLimit, func(ctx context.Context) error { return job.Do(ctx, ":") }) != nil {
			return false
		}
	}
	return true
}

// planStage plans a stage, and retries for up to settleLimit while it is refused: what the previous stage restarted may not be healthy yet.
func (ch *change) planStage(ctx context.Context, operation Operation) (*Proposal, error) {
	ch.Emit(event.Event{Kind: event.Aside, Text: "Planning the next stage"})
	for began := time.Now(); ; {
		proposal, err := ch.lockedLook(ctx, operation)
		if err == nil {
			ch.Warn(proposal.Warnings)
			return proposal, try(ctx, ch.Command, proposal, nil)
		}
		if time.Since(began) > settleLimit || fail.Is(err, "locked") || fail.Is(err, "lock-lost") {
			return nil, err
		}
		if err := Pause(ctx); err != nil {
			return nil, &fail.Problem{ID: "interrupted", Cause: fail.List(err)[0].Cause, Next: "Run the same command again to go on from here."}
		}
	}
}

// reclass sets the kind, and so the exit code, of each problem in err. Problems that say paused, locked or interrupted keep their kind.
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
