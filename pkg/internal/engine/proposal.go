// Package engine runs operations: it looks, shows the plan, asks, locks, looks again, and carries out one stage after the other.
package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Command is what one run of kubejet works with.
type Command struct {
	*observe.Fleet
	Store *artifact.Store
	Emit  event.Sink
	// Limit is the pattern of --limit.
	Limit string
	// Holder describes this run. Another run shows it when it finds the lock taken.
	Holder string
	// Operator, Line and Version say for the history who runs which command with which kubejet. Line holds no secret.
	Operator, Line, Version string
	// Ask returns once the user has pressed Enter. It is nil with no terminal.
	Ask func(ctx context.Context, question string) error
}

// Env returns the clients that steps work with, using the snapshot's connections to the hosts and the API.
func (c Command) Env(seen *observe.Snapshot) step.Env {
	return step.Env{Hosts: seen.Runners, API: seen.Access, Store: c.Store, Emit: c.Emit, Ask: c.Ask}
}

// Announce tells the user what the command is doing now.
func (c Command) Announce(phase string) { c.Emit(event.Event{Kind: event.Phase, Text: phase}) }

// Warn reports problems that stop nothing.
func (c Command) Warn(warnings ...[]*fail.Problem) {
	c.Emit.Warn(fail.Join(slices.Concat(warnings...)))
}

// Operation looks at the hosts and proposes a plan. It changes nothing, and is asked again whenever its last look may be out of date.
type Operation interface {
	Propose(context.Context, Command) (*Proposal, error)
}

// Stage is a part of an operation that is planned only when those before it have run.
type Stage struct {
	Operation
	// Outlook says in words what the stage will do. It is "" if the previous stage's Outlook already covers this stage.
	Outlook string
	// Sketch is the stage's work as it would be planned now, one plan after the other. It is only for telling the user, and never runs.
	Sketch []step.Plan
}

// Proposal is the plan of one stage, with its warnings and refusals.
type Proposal struct {
	preflight.Findings
	Seen  *observe.Snapshot
	Scope converge.Scope
	// Identity names the cluster, and is "" before there is one. Title names the stage.
	Identity, Title string
	// Then are the stages that follow this one. They come before any that an earlier stage has listed.
	Then []Stage
	// Notice is what the user should know before the plan runs.
	Notice Notice
	// Afterword is what the user should know once the plan has run.
	Afterword []string
	// Incomplete, if set, is the error to end with even when every stage succeeds.
	Incomplete error

	// Minority lets the stage go on with fewer than a majority of the control planes.
	Minority bool
	// Harmless is set for a stage that changes nothing that is running. Its failure is reported as a refusal, not as a run that failed midway.
	Harmless bool
	// Destroys is set for the stage that removes the whole cluster.
	Destroys bool
	// LeavesDown is set if the cluster is down after this stage until the next stage has run.
	// A request to stop is then held back until the next stage has finished too.
	LeavesDown bool
	// Provisional is set for a stage that leaves settings which must not last. --stop-after then pauses neither this stage nor the next.
	Provisional bool

	// Later are steps of later stages. Their files, images and pods are checked before this stage runs.
	Later step.Plan
	// Rehearsal, if set, is a later stage as it would be planned now. The checks of files, images, pods and ports use it instead of this stage.
	Rehearsal *Proposal

	steps step.Plan
}

// NewProposal returns a proposal with no steps.
func NewProposal(seen *observe.Snapshot, scope converge.Scope) *Proposal {
	return &Proposal{Seen: seen, Scope: scope, Identity: seen.Identity()}
}

// Plan builds the proposal's steps. It is the only way to set them, so that every plan gets the planner's guards.
func (p *Proposal) Plan(scope converge.Scope, work planner.Work) {
	var findings preflight.Findings
	p.steps, findings = planner.Build(scope, work)
	p.Add(findings)
}

// Steps returns the steps of this stage, without those of the stages that follow.
func (p *Proposal) Steps() step.Plan { return p.steps }

// Outlook says in words what the following stages will do.
func (p *Proposal) Outlook() []string {
	return lists.Except(lists.Map(p.Then, func(stage Stage) string { return stage.Outlook }), []string{""})
}

// Hash identifies the plan and the stages that follow it.
func (p *Proposal) Hash() string {
	if len(p.Outlook()) == 0 {
		return p.steps.Hash()
	}
	// The site's own commands count too, since they run with no further question.
	commands := lists.Map(commandsOf(p.plans()), func(command SiteCommand) string { return command.Text })
	return step.Digest([]byte(p.steps.Hash() + strings.Join(append(p.Outlook(), commands...), "\n")))
}

// Idle reports whether there is nothing to do.
func (p *Proposal) Idle() bool { return len(p.steps) == 0 && len(p.Then) == 0 }
