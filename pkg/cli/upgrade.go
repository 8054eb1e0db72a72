package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
)

func (a *app) upgradeCommand() *cobra.Command {
	var request op.Upgrade
	command := &cobra.Command{
		Use: "upgrade", Args: cobra.NoArgs,
		Short: "Take the cluster to the inventory's versions, through every minor between",
		Long: "Take the cluster to the inventory's versions, through every minor between.\n" +
			"All is checked, fetched and backed up before anything restarts. The same command goes on where a run has stopped.",
		Example: "  kubejet upgrade -i mycluster --prepare\n  kubejet upgrade -i mycluster --stop-after 2h",
	}
	command.Flags().StringVar(&request.To, "to", "", "stop at this `version` or minor on the way")
	command.Flags().BoolVar(&request.Prepare, "prepare", false, "only check, and put the files and images on the hosts")
	command.Flags().StringVar(&request.BackupDir, "backup-dir", "", "keep the backup in this `folder`, not on the hosts")
	return a.changing(command, func(_ context.Context, _ []string) engine.Operation {
		return request
	})
}
