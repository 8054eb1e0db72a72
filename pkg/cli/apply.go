package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "apply", Args: cobra.NoArgs,
		Short:   "Make the cluster match the inventory",
		Long:    "Install the cluster, join the hosts that are new, and mend whatever differs.\nIt never removes a node and never changes the Kubernetes version.",
		Example: "  kubejet apply -i mycluster",
	}
	return a.changing(command, func(_ context.Context, _ []string) engine.Operation {
		return op.Apply{}
	})
}

func (a *app) planCommand() *cobra.Command {
	var detailed bool
	command := &cobra.Command{
		Use: "plan", Args: cobra.NoArgs,
		Short:   "Show what apply would do, with diffs",
		Example: "  kubejet plan -i mycluster --detailed-exitcode",
		RunE: a.reading(func(ctx context.Context, c engine.Command) error {
			proposal, err := engine.Look(ctx, c, op.Apply{})
			if err != nil {
				return err
			}
			a.showPlan(proposal, ui.Full)
			a.report.planReport, a.report.pending = a.newPlanReport(engine.Result{Proposal: proposal}), detailed && (!proposal.Idle() || proposal.Incomplete != nil)
			return nil
		}),
	}
	command.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 4 if there is anything to do")
	return command
}

func (a *app) preflightCommand() *cobra.Command {
	return &cobra.Command{
		Use: "preflight", Args: cobra.NoArgs,
		Short:   "Check the hosts and the mirror, and change nothing",
		Example: "  kubejet preflight -i mycluster",
		RunE: a.reading(func(ctx context.Context, c engine.Command) error {
			proposal, err := engine.Preflight(ctx, c, op.Apply{})
			if err == nil {
				a.say("All checks passed on %s.\n", ui.Count(len(proposal.Scope.Targets), "host"))
			}
			return err
		}),
	}
}
