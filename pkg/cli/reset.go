package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/op"
)

func (a *app) resetCommand() *cobra.Command {
	var options changeFlags
	var typed string
	command := &cobra.Command{
		Use: "reset", Args: cobra.NoArgs,
		Short:   "Remove the cluster and all its data from the hosts",
		Long:    "Remove the cluster and all its data from the hosts. This cannot be undone.\nYou confirm it with the cluster's identity, which `kubejet status` shows; --yes is not enough.",
		Example: "  kubejet reset -i mycluster\n  kubejet reset -i mycluster --confirm cluster-1a2b3c4d",
		RunE: a.connected(func(ctx context.Context, c engine.Command, _ []string) error {
			return a.change(ctx, c, op.Reset{}, options, func(proposal *engine.Proposal) error {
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
