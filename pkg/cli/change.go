package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

// changing makes the command one that plans, asks and carries out the operation that its arguments stand for.
func (a *app) changing(command *cobra.Command, operationOf func(ctx context.Context, args []string) engine.Operation) *cobra.Command {
	var options changeFlags
	options.register(command)
	command.RunE = a.connected(func(ctx context.Context, c engine.Command, args []string) error {
		return a.change(ctx, c, operationOf(ctx, args), options, a.confirmation(ctx))
	})
	return command
}

func (a *app) confirmation(ctx context.Context) func(*engine.Proposal) error {
	if a.yes {
		return nil
	}
	return func(*engine.Proposal) error {
		if !a.interactive() {
			return &fail.Problem{
				Kind: fail.Refused, ID: "not-confirmed", Cause: "there is no terminal to ask for confirmation", Next: "Add --yes to go on without the question.",
			}
		}
		if !a.agrees(ctx, "Go ahead?") {
			return &fail.Problem{Kind: fail.Refused, ID: "not-confirmed", Cause: "the plan was not confirmed"}
		}
		return nil
	}
}

func (a *app) change(ctx context.Context, c engine.Command, operation engine.Operation, options changeFlags, confirm func(*engine.Proposal) error) error {
	stop, cancel := a.interruptible(ctx)
	defer cancel()
	detail := ui.Brief
	if options.dryRun {
		detail = ui.Full
	}
	runOptions := engine.Options{
		DryRun: options.dryRun, ExpectPlan: options.expectPlan, ShowStage: a.announce, Confirm: confirm, Stop: stop, Overdue: ctx,
		Show: func(proposal *engine.Proposal) { a.showPlan(proposal, detail) },
	}
	if options.stopAfter > 0 {
		runOptions.PauseAt = a.began.Add(time.Duration(options.stopAfter))
	}
	defer context.AfterFunc(stop, func() {
		a.emit(event.Event{Kind: event.Note, Text: "Stopping. A change that has begun is first finished or put back. A second Ctrl-C stops at once."})
	})()
	result, err := engine.Change(a.running, c, operation, runOptions)
	if result.Proposal == nil {
		return err
	}
	a.report.planReport = a.newPlanReport(result)
	// A Pending error means that the rest of the work was done, so the summary and the notes are still printed.
	if result.Outcomes == nil || err != nil && fail.ExitCode(err) != int(fail.Pending) {
		return err
	}
	checked := map[string]bool{}
	for _, each := range result.Ran {
		if each.Achieves(step.Verified) {
			checked[each.Host] = true
		}
	}
	summary := "Done in %.0f s."
	if err != nil {
		summary = "Did what could be done in %.0f s."
	}
	a.say(summary, time.Since(result.Began).Seconds())
	if len(checked) > 0 {
		a.say(" The network check passed on %s.", ui.Count(len(checked), "node"))
	}
	a.say("\n")
	a.report.Notes = result.Afterword
	for _, note := range result.Afterword {
		a.say("%s\n", ui.Wrap(typeable(note, a.sources, width(a.streams.Out)), width(a.streams.Out)))
	}
	return err
}

// announce names a later stage. Its steps go to the log, and with -v to the terminal.
func (a *app) announce(proposal *engine.Proposal) {
	a.emit(event.Event{Kind: event.Phase, Text: "Now: " + cmp.Or(proposal.Title, "the rest")})
	a.emit(event.Event{Kind: event.Debug, Text: ui.Steps(proposal, ui.Full, 0) + ui.Total(proposal)})
}

// showPlan puts every diff into the log, whatever the screen gets. The site's commands stay out of the log, since a password in one may not be known as such.
func (a *app) showPlan(proposal *engine.Proposal, detail ui.Detail) {
	if a.verbosity > 0 {
		detail = ui.Verbose
	}
	a.record(ui.Steps(proposal, ui.Full, 0) + ui.Total(proposal))
	review := func(columns int) string {
		impact := a.redactor.Impact(proposal.Impact())
		impact.WayBack = typeable(impact.WayBack, a.sources, columns)
		return ui.Review(proposal, impact, detail, columns)
	}
	if a.format != jsonFormat {
		a.show(review(width(a.streams.Out)))
	} else if columns := width(a.streams.Err); !a.yes && a.interactive() {
		fmt.Fprint(a.streams.Err, ui.Colour(a.redactor.Text(review(columns)), columns))
	}
}

// whoAndWhere are the user who runs kubejet, and their machine.
func whoAndWhere() (name, machine string) {
	name = "someone"
	if current, err := user.Current(); err == nil {
		name = cmp.Or(os.Getenv("SUDO_USER"), current.Username)
	}
	machine, _ = os.Hostname() // the name is still useful without it
	return name, machine
}

func operator() string {
	name, machine := whoAndWhere()
	return name + "@" + machine
}

// holder describes this run. Another run shows the text when it finds the lock taken.
func (a *app) holder() string {
	name, machine := whoAndWhere()
	return fmt.Sprintf("`kubejet %s` by %s on %s (process %d), since %s", a.report.Command, name, machine, os.Getpid(), a.began.UTC().Format(time.DateTime+" UTC"))
}
