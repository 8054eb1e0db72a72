package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	return &cobra.Command{
		Use: "kubeconfig", Args: cobra.NoArgs,
		Short:   "Print an admin kubeconfig that works from this machine",
		Example: "  (umask 077; kubejet kubeconfig -i mycluster > admin.conf)\n  kubectl --kubeconfig admin.conf get nodes",
		RunE: a.reading(func(ctx context.Context, c engine.Command) error {
			kubeconfig, err := op.Kubeconfig(ctx, c)
			if err != nil {
				return err
			}
			// Write the kubeconfig directly. say would also copy its private key into the log.
			a.report.Kubeconfig, a.report.revealing = string(kubeconfig), true
			if a.format != jsonFormat {
				_, err = a.streams.Out.Write(kubeconfig)
			}
			return err
		}),
	}
}
