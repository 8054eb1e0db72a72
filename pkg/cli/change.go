package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/ops"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

func (a *app) applyCommand() *cobra.Command {
	var options changeFlags
	command := &cobra.Command{
		Use: "apply", Args: cobra.NoArgs,
		Short:   "Make the cluster match the inventory",
		Long:    "Install the cluster, join the hosts that are new, and mend whatever differs.\nIt never removes a node and never changes the Kubernetes version.",
		Example: "  kubejet apply -i mycluster",
		RunE: a.connected(func(ctx context.Context, session *ops.Session, _ []string) error {
			return a.change(ctx, session, session.Apply, options, a.confirmation(ctx))
		}),
	}
	options.register(command)
	return command
}

func (a *app) addCommand() *cobra.Command {
	var options changeFlags
	command := &cobra.Command{
		Use: "add NAME...", Args: cobra.MinimumNArgs(1),
		Short:   "Join workers or control planes that are listed in the inventory",
		Example: "  kubejet node add -i mycluster worker4 worker5",
		RunE: a.connected(func(ctx context.Context, session *ops.Session, args []string) error {
			add := func(ctx context.Context) (*ops.Proposal, error) { return session.AddNodes(ctx, nodeNames(args)) }
			return a.change(ctx, session, add, options, a.confirmation(ctx))
		}),
	}
	options.register(command)
	return command
}

func (a *app) removeCommand() *cobra.Command {
	var options changeFlags
	var removal ops.Removal
	command := &cobra.Command{
		Use: "remove NAME...", Args: cobra.MinimumNArgs(1),
		Short:   "Drain nodes, take them out of etcd, clean their hosts and delete their Nodes",
		Example: "  kubejet node remove -i mycluster worker4\n  kubejet node remove -i mycluster worker5 --dead",
		RunE: a.connected(func(ctx context.Context, session *ops.Session, args []string) error {
			removal.Names = nodeNames(args)
			remove := func(ctx context.Context) (*ops.Proposal, error) { return session.RemoveNodes(ctx, removal) }
			return a.change(ctx, session, remove, options, a.confirmation(ctx))
		}),
	}
	options.register(command)
	command.Flags().BoolVar(&removal.Dead, "dead", false, "the host is off or gone, and is not cleaned")
	command.Flags().BoolVar(&removal.AcceptDataLoss, "accept-data-loss", false, "go on although local volumes or ownerless pods are lost")
	return command
}

// nodeNames also takes the comma list of kubespray's `-e node=a,b`.
func nodeNames(args []string) []string {
	names := strings.FieldsFunc(strings.Join(args, ","), func(r rune) bool { return r == ',' || r == ' ' })
	slices.Sort(names)
	return slices.Compact(names)
}

func (a *app) resetCommand() *cobra.Command {
	var options changeFlags
	var typed string
	command := &cobra.Command{
		Use: "reset", Args: cobra.NoArgs,
		Short:   "Remove the cluster and all its data from the hosts",
		Long:    "Remove the cluster and all its data from the hosts. This cannot be undone.\nYou confirm it with the cluster's identity, which `kubejet status` shows; --yes is not enough.",
		Example: "  kubejet reset -i mycluster\n  kubejet reset -i mycluster --confirm cluster-1a2b3c4d",
		RunE: a.connected(func(ctx context.Context, session *ops.Session, _ []string) error {
			return a.change(ctx, session, session.Reset, options, func(proposal *ops.Proposal) error {
				if typed == "" && a.interactive() {
					typed = a.ask(ctx, fmt.Sprintf("This destroys %s and all its data. Type its identity to go on: ", proposal.Identity))
				}
				if typed == proposal.Identity {
					return nil
				}
				return &fail.Problem{
					Kind: fail.Refused, ID: "not-confirmed", Cause: "these hosts hold " + proposal.Identity + ", and its reset was not confirmed",
					Next: "If that is the cluster that you mean, type its identity or give it with --confirm.",
				}
			})
		}),
	}
	options.register(command)
	command.Flags().StringVar(&typed, "confirm", "", "the cluster's `identity`")
	return command
}

func (a *app) confirmation(ctx context.Context) func(*ops.Proposal) error {
	if a.yes {
		return nil
	}
	return func(*ops.Proposal) error {
		if !a.interactive() {
			return &fail.Problem{
				Kind: fail.Refused, ID: "not-confirmed", Cause: "there is no terminal to ask for confirmation", Next: "Add --yes to go on without the question.",
			}
		}
		if answer := strings.ToLower(a.ask(ctx, "Go ahead? [y/N] ")); answer != "y" && answer != "yes" {
			return &fail.Problem{Kind: fail.Refused, ID: "not-confirmed", Cause: "the plan was not confirmed"}
		}
		return nil
	}
}

func (a *app) change(ctx context.Context, session *ops.Session, operation ops.Operation, options changeFlags, confirm func(*ops.Proposal) error) error {
	conduct := ops.Conduct{
		DryRun: options.dryRun, ExpectPlan: options.expectPlan, Show: a.showPlan, Announce: a.announce, Confirm: confirm, Stop: a.stop,
	}
	if options.stopAfter > 0 {
		conduct.PauseAt = a.began.Add(time.Duration(options.stopAfter))
	}
	result, err := session.Change(ctx, operation, conduct)
	if result.Proposal == nil {
		return err
	}
	a.report.planReport = newPlanReport(result)
	if err != nil || result.Outcomes == nil {
		return err
	}
	checked := map[string]bool{}
	for _, each := range result.Ran {
		if slices.Contains(each.Gives, step.Verified.On(each.Host)) {
			checked[each.Host] = true
		}
	}
	a.say("Done in %.0f s.", time.Since(result.Began).Seconds())
	if len(checked) > 0 {
		a.say(" The network check passed on %s.", ui.Count(len(checked), "node"))
	}
	a.say("\n")
	a.report.Notes = result.Afterword
	for _, note := range result.Afterword {
		a.say("%s\n", ui.Wrap(note, width(a.streams.Out)))
	}
	return nil
}

func planText(proposal *ops.Proposal) string {
	order, _ := run.Order(proposal.Plan) // running a plan that has no order fails by itself
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(lateness(proposal.Plan[a]), lateness(proposal.Plan[b])) })
	return ui.Plan(proposal.Plan, order, proposal.Outlook, proposal.Hash())
}

// announce names a later stage. Its steps go to the log, and with -v to the terminal.
func (a *app) announce(proposal *ops.Proposal) {
	a.emit(event.Event{Kind: event.Phase, Text: "Next: " + cmp.Or(proposal.Title, "the rest")})
	a.emit(event.Event{Kind: event.Debug, Text: planText(proposal)})
}

func (a *app) showPlan(proposal *ops.Proposal) {
	text := planText(proposal)
	if proposal.Identity != "" && !proposal.Idle() {
		text = "Changes to " + strings.TrimSuffix(proposal.Identity+", "+proposal.Title, ", ") + ":\n\n" + text
	}
	a.say("%s", text)
	if a.format == jsonFormat && !a.yes && a.interactive() {
		fmt.Fprint(a.streams.Err, a.redactor.Text(text))
	}
}

func lateness(each step.Step) int {
	if each.Cleanup {
		return 1
	}
	return 0
}

// holder is what another run is told while this one has the lock.
func (a *app) holder() string {
	name := "someone"
	if current, err := user.Current(); err == nil {
		name = cmp.Or(os.Getenv("SUDO_USER"), current.Username)
	}
	machine, _ := os.Hostname() // the rest still helps
	return fmt.Sprintf("`kubejet %s` by %s on %s (process %d), since %s", a.report.Command, name, machine, os.Getpid(), a.began.UTC().Format(time.DateTime+" UTC"))
}
