package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Options say how the user reviews and confirms a change, and when the run must stop.
type Options struct {
	DryRun     bool
	ExpectPlan string
	// Show presents the first stage's plan, and ShowStage that of a later one.
	Show, ShowStage func(*Proposal)
	// Confirm returns an error unless the user agrees. It is nil with --yes.
	Confirm func(*Proposal) error
	// Stop is cancelled by the first interrupt or termination signal, and with Overdue.
	Stop context.Context
	// Overdue is cancelled when the run's time is up. It may be nil.
	Overdue context.Context
	PauseAt time.Time
}

// Result is the proposal that was agreed on, and the steps of all stages that ran, with how they ended.
type Result struct {
	*Proposal
	Ran      step.Plan
	Outcomes []run.Outcome
	Began    time.Time
}

// change is one operation on its way from the first look to its last stage.
type change struct {
	Command
	Options
	lock *lockGuard
	// looked is when the first look began.
	looked time.Time
	result Result
}

// Look asks an operation for its proposal and reports the warnings. It returns the proposal's refusals as the error.
func Look(ctx context.Context, c Command, operation Operation) (*Proposal, error) {
	c.Announce("Reading the hosts")
	proposal, err := operation.Propose(ctx, c)
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	c.Warn(proposal.Warnings, preflight.Expiring(proposal.Seen.Site))
	return proposal, proposal.Err()
}

// Preflight is Look, and also makes sure that the mirror has all that the plan needs, and that the hosts reach each other.
func Preflight(ctx context.Context, c Command, operation Operation) (*Proposal, error) {
	lock := newLockGuard(c.Holder)
	defer lock.Release()
	return lookAndTry(ctx, c, operation, lock)
}

// lookAndTry is Preflight with a lock that it may leave taken.
func lookAndTry(ctx context.Context, c Command, operation Operation, lock *lockGuard) (*Proposal, error) {
	proposal, err := Look(ctx, c, operation)
	if proposal == nil {
		return nil, err
	}
	if proposal.Seen.Locked() != nil {
		lock = nil
	}
	tried := try(ctx, c, proposal, lock)
	if fail.Is(tried, "locked") {
		return nil, tried
	}
	return proposal, errors.Join(err, tried)
}

// Change plans, checks, asks, locks and runs. Until the run starts, nothing on any host has changed.
func Change(ctx context.Context, c Command, operation Operation, options Options) (Result, error) {
	// Before the run there is no step to bring to a safe point, so a signal ends everything at once.
	looking, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(options.Stop, func() { cancel(context.Cause(options.Stop)) })()

	ch := &change{Command: c, Options: options, lock: newLockGuard(c.Holder)}
	defer ch.lock.Release()
	proposal, err := ch.agree(looking, patient{operation})
	if err != nil || options.DryRun {
		return Result{Proposal: proposal}, fail.Default(fail.Refused, err)
	}
	if proposal.Idle() {
		return Result{Proposal: proposal}, proposal.Incomplete
	}
	proposal, err = ch.lockAndLookAgain(looking, patient{operation}, proposal)
	if err != nil {
		return Result{Proposal: proposal}, fail.Default(fail.Refused, err)
	}
	ch.result = Result{Proposal: proposal, Began: time.Now()}
	entry := beginEntry(ctx, c, proposal)
	err = ch.runStages(ctx, looking, operation, proposal)
	entry.end(ctx, ch.result, err)
	return ch.result, err
}

// unlessLocked wraps an operation so that it fails with "locked" while another run holds the lock.
// The other run's half-finished work would otherwise cause misleading refusals.
type unlessLocked struct{ Operation }

func (u unlessLocked) Propose(ctx context.Context, c Command) (*Proposal, error) {
	proposal, err := u.Operation.Propose(ctx, c)
	if locked := c.Latest().Locked(); locked != nil {
		return nil, locked
	}
	return proposal, err
}

func (ch *change) agree(ctx context.Context, operation Operation) (*Proposal, error) {
	if !ch.DryRun {
		operation = unlessLocked{operation}
	}
	ch.looked = time.Now()
	proposal, err := lookAndTry(ctx, ch.Command, operation, ch.lock)
	// Nobody is kept out while the user thinks.
	if ch.Confirm != nil || ch.DryRun {
		ch.lock.Release()
	}
	if err != nil {
		return nil, err
	}
	ch.Show(proposal)
	if hash := proposal.Hash(); ch.ExpectPlan != "" && ch.ExpectPlan != hash {
		return proposal, &fail.Problem{
			ID: "plan-differs", Cause: fmt.Sprintf("the plan is %s, not the expected %s", hash, ch.ExpectPlan),
			Next: "Review the plan above, and run the command with its hash.",
		}
	}
	if ch.Confirm != nil && !ch.DryRun && !proposal.Idle() {
		ch.Emit(event.Event{Kind: event.Aside, Text: "Asking"})
		err = ch.Confirm(proposal)
	}
	return proposal, err
}

// freshLook is the age up to which a look is as good as a new one, if no other run has come between.
const freshLook = 5 * time.Second

// lockAndLookAgain takes the lock and plans again. Another run may have changed the cluster while the user was reading the first plan.
func (ch *change) lockAndLookAgain(ctx context.Context, operation Operation, agreed *Proposal) (*Proposal, error) {
	ch.Emit(event.Event{Kind: event.Aside, Text: "Locking, and reading the hosts again"})
	if err := ch.lock.cover(ctx, agreed); err != nil {
		return agreed, err
	}
	if ch.Confirm == nil && time.Since(ch.looked) < freshLook && ch.lock.unusedSince(agreed.Seen) {
		return agreed, nil
	}

	proposal, err := ch.lockedLook(ctx, operation)
	switch {
	case err != nil:
		return agreed, err
	case proposal.Identity == agreed.Identity && proposal.Hash() == agreed.Hash():
		return proposal, nil
	case ch.Confirm != nil || ch.ExpectPlan != "":
		return agreed, &fail.Problem{
			ID: "plan-stale", Cause: "the hosts have changed since the plan was made", Next: "Run the command again to see the new plan.",
		}
	}
	ch.Show(proposal)
	return proposal, try(ctx, ch.Command, proposal, nil)
}

// lockedLook plans the operation and locks the hosts that the plan changes. If the lock was lost in the meantime, it plans again.
func (ch *change) lockedLook(ctx context.Context, operation Operation) (*Proposal, error) {
	for range maxRedials + 1 {
		proposal, err := operation.Propose(ctx, ch.Command)
		if err == nil {
			err = proposal.Err()
		}
		if err == nil {
			err = ch.lock.cover(ctx, proposal)
		}
		if err != nil || !ch.lock.lapsed() {
			return proposal, err
		}
		ch.Emit(event.Event{Kind: event.Note, Text: "The lock was lost and has been taken again, so the hosts are read anew."})
	}
	return nil, &fail.Problem{
		ID: "lock-lost", Cause: "the lock on the control planes ends again and again, so another run could get in",
		Next: "Find what ends root's sessions there, then run the same command again.",
	}
}
