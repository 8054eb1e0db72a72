package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Proposal is what an operation would do, and what speaks against it.
type Proposal struct {
	preflight.Findings
	Scope converge.Scope
	Plan  step.Plan
	// Identity names the cluster. It is "" before there is one.
	Identity string
	// Afterword is what the user should know once the plan has run.
	Afterword []string
	// Incomplete, if set, is the error to end with even when the plan succeeds.
	Incomplete error
	// Next, if set, plans the following stage once this one has run, and Outlook says in words what the stages will do.
	Next    Operation
	Outlook []string
	// Title names a stage.
	Title string
	// minority lets the operation go on with fewer than a majority of the control planes.
	minority bool
	// harmless is set for a stage that changes nothing which runs, so that its failure is a refusal.
	harmless bool
	// destroys is set for the operation that leaves no cluster.
	destroys bool
	// leavesDown is set for a stage after which the cluster is down until the next has run. A request to stop waits for that one too.
	leavesDown bool
	// replacesKubeProxy is set if a later stage does.
	replacesKubeProxy bool
	// only, if set, chooses the steps that a repair takes from the plan.
	only func(step.Step) bool
	// rehearsal is a later stage as it would be planned, so that its files, images and ports are tried before this one runs.
	rehearsal *Proposal
}

// Hash identifies the plan and the stages that follow it.
func (p *Proposal) Hash() string {
	if len(p.Outlook) == 0 {
		return p.Plan.Hash()
	}
	return step.Digest([]byte(p.Plan.Hash() + strings.Join(p.Outlook, "\n")))
}

// Idle reports whether there is nothing to do.
func (p *Proposal) Idle() bool { return len(p.Plan) == 0 && p.Next == nil }

// Operation looks at the hosts and proposes a plan. It changes nothing.
type Operation func(context.Context) (*Proposal, error)

// Conduct is how a change is agreed on and bounded.
type Conduct struct {
	DryRun     bool
	ExpectPlan string
	// Show presents a plan, and Announce a later stage. Confirm returns an error unless the user agrees; nil means --yes.
	Show, Announce func(*Proposal)
	Confirm        func(*Proposal) error
	Stop           context.Context
	PauseAt        time.Time
}

// Result is the proposal that was agreed on, and the steps of all its stages that ran, with how they ended.
type Result struct {
	*Proposal
	Ran      step.Plan
	Outcomes []run.Outcome
	Began    time.Time
}

// Look runs an operation's reading part, reports its warnings, and turns its refusals into the error.
func (s *Session) Look(ctx context.Context, operation Operation) (*Proposal, error) {
	s.Emit(event.Event{Kind: event.Phase, Text: "Reading the hosts"})
	proposal, err := operation(ctx)
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	s.warn(slices.Concat(proposal.Warnings, expiring(proposal.Scope.Site)))
	return proposal, proposal.Err()
}

// warn says each thing once, however many stages find it.
func (s *Session) warn(warnings []*fail.Problem) {
	before := len(s.warned)
	s.warned = fail.Distinct(append(s.warned, warnings...))
	s.Emit.Warn(fail.Join(s.warned[before:]))
}

// Change plans, checks, asks, locks and runs. Until the run starts, nothing on any host has changed.
func (s *Session) Change(ctx context.Context, operation Operation, conduct Conduct) (Result, error) {
	// Before the run there is no step to bring to a safe point, so a signal ends everything at once.
	looking, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(conduct.Stop, func() { cancel(context.Cause(conduct.Stop)) })()

	proposal, err := s.agree(looking, s.patiently(operation), conduct)
	if err != nil || conduct.DryRun {
		return Result{Proposal: proposal}, fail.Default(fail.Refused, err)
	}
	if proposal.Idle() {
		return Result{Proposal: proposal}, proposal.Incomplete
	}
	held := newLockGuard(s.Holder)
	defer held.Release()
	s.Emit(event.Event{Kind: event.Aside, Text: "Locking, and reading the hosts again"})
	if err := s.cover(looking, held, proposal); err != nil {
		return Result{Proposal: proposal}, fail.Default(fail.Refused, err)
	}
	if proposal, err = s.lookAgain(looking, s.patiently(operation), proposal, conduct, held); err != nil {
		return Result{Proposal: proposal}, fail.Default(fail.Refused, err)
	}
	return s.carryOut(ctx, looking, operation, proposal, conduct, held)
}

// Preflight is Look, and also makes sure that the mirror has all that the plan needs, and that new nodes and control planes reach each other.
func (s *Session) Preflight(ctx context.Context, operation Operation) (*Proposal, error) {
	proposal, err := s.Look(ctx, operation)
	if proposal == nil {
		return nil, err
	}
	tried := s.try(ctx, proposal, s.lockHolder() == nil)
	if fail.Is(tried, "locked") {
		return nil, tried
	}
	return proposal, errors.Join(err, tried)
}

// tryPorts holds the lock, since it takes the ports for a moment, and another run may need them or be trying them too.
func (s *Session) tryPorts(ctx context.Context, scope converge.Scope) (findings preflight.Findings, locked error) {
	if !preflight.NeedsPorts(scope) {
		return findings, nil
	}
	held := newLockGuard(s.Holder)
	defer held.Release()
	if err := s.cover(ctx, held, &Proposal{Scope: scope, minority: true}); fail.Is(err, "locked") {
		return findings, err
	}
	return preflight.Ports(ctx, scope, s.env(), s.Waived), nil
}

// try runs the checks that ask the hosts or the mirror.
func (s *Session) try(ctx context.Context, proposal *Proposal, ports bool) error {
	if proposal.rehearsal != nil {
		proposal = proposal.rehearsal
	}
	if err := errors.Join(proposal.Plan.Conflicts(), s.tryNewPods(ctx, proposal)); err != nil {
		return fail.Default(fail.Refused, err)
	}
	if !slices.ContainsFunc(proposal.Plan, func(each step.Step) bool { return len(each.Downloads)+len(each.Pulls) > 0 || each.Try != nil }) {
		return nil
	}
	s.Emit(event.Event{Kind: event.Phase, Text: "Checking files, images and ports"})
	var findings preflight.Findings
	var locked error
	var tried sync.WaitGroup
	if ports {
		tried.Go(func() { findings, locked = s.tryPorts(ctx, proposal.Scope) })
	}
	err := preflight.Sources(ctx, proposal.Scope, proposal.Plan, s.env(), sync.OnceValue(func() []preflight.Peer { return s.sources(ctx, proposal.Scope) }))
	if tried.Wait(); locked != nil {
		return locked
	}
	findings.Waive(err, s.Waived)
	findings.Warnings = append(findings.Warnings, preflight.Uploads(proposal.Scope, proposal.Plan, s.Store.Bundles)...)
	s.Emit.Warn(fail.Join(findings.Warnings))
	return findings.Err()
}

func (s *Session) agree(ctx context.Context, operation Operation, conduct Conduct) (*Proposal, error) {
	proposal, err := s.Preflight(ctx, func(ctx context.Context) (*Proposal, error) {
		proposal, err := operation(ctx)
		// What another run has half done would only give misleading refusals.
		if taken := s.lockHolder(); taken != nil && !conduct.DryRun {
			return nil, taken
		}
		return proposal, err
	})
	if err != nil {
		return nil, err
	}
	conduct.Show(proposal)
	if hash := proposal.Hash(); conduct.ExpectPlan != "" && conduct.ExpectPlan != hash {
		return proposal, &fail.Problem{
			ID: "plan-differs", Cause: fmt.Sprintf("the plan is %s, not the expected %s", hash, conduct.ExpectPlan),
			Next: "Review the plan above, and run the command with its hash.",
		}
	}
	if conduct.Confirm != nil && !conduct.DryRun && !proposal.Idle() {
		s.Emit(event.Event{Kind: event.Aside, Text: "Asking"})
		err = conduct.Confirm(proposal)
	}
	return proposal, err
}

// lookAgain plans under the lock: the first look may be as old as the question on the screen, or as another run.
func (s *Session) lookAgain(ctx context.Context, operation Operation, agreed *Proposal, conduct Conduct, held *lockGuard) (*Proposal, error) {
	proposal, err := s.lockedLook(ctx, held, operation)
	if err != nil {
		return agreed, err
	}
	if proposal.Identity == agreed.Identity && proposal.Hash() == agreed.Hash() {
		return proposal, nil
	}
	if conduct.Confirm != nil || conduct.ExpectPlan != "" {
		return agreed, &fail.Problem{ID: "plan-stale", Cause: "the hosts have changed since the plan was made", Next: "Run the command again to see the new plan."}
	}
	conduct.Show(proposal)
	return proposal, s.try(ctx, proposal, false)
}
