package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
)

type backupReport struct {
	File     string    `json:"file"`
	Identity string    `json:"identity"`
	Taken    time.Time `json:"taken"`
	Version  string    `json:"version"`
	// Bytes is the size of etcd's snapshot, before it is compressed.
	Bytes int64 `json:"snapshot_bytes"`
	// Salvaged marks the copy of a member that had no quorum.
	Salvaged bool `json:"salvaged,omitempty"`
}

func newBackupReport(saved *backup.Backup) *backupReport {
	return &backupReport{saved.Path, saved.Identity(), saved.Taken, saved.Version.Tag(), saved.Data.Size(), saved.Salvaged}
}

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup FILE", Args: cobra.ExactArgs(1),
		Short:   "Save etcd's data and the cluster's keys in one verified file",
		Long:    "Save etcd's data and the cluster's keys in one verified file.\nAn older backup of that name becomes FILE.previous.",
		Example: "  kubejet etcd backup -i mycluster mycluster-backup.tar.gz",
		RunE: a.connected(func(ctx context.Context, c engine.Command, args []string) error {
			ctx, cancel := a.interruptible(ctx)
			defer cancel()
			saved, err := op.Backup(ctx, c, args[0])
			if saved != nil {
				a.report.Backup = newBackupReport(saved)
				verb := "Saved and verified"
				if saved.Salvaged {
					verb = "Salvaged"
				}
				a.say("%s %s: %s, Kubernetes %s, %.1f MB of data.\nIt holds the cluster's keys and every Secret, so keep it as safe as they are.\n",
					verb, saved.Path, saved.Identity(), saved.Version, float64(saved.Data.Size())/1e6)
			}
			return err
		}),
	}
}

func (a *app) restoreCommand() *cobra.Command {
	var options changeFlags
	var acceptDataLoss bool
	command := &cobra.Command{
		Use: "restore FILE", Args: cobra.ExactArgs(1),
		Short: "Bring the cluster back from a backup, on its own hosts or on blank ones",
		Long: "Bring the cluster back from a backup, on its own hosts or on blank ones.\n" +
			"FILE may be a plain snapshot of etcd, and may be written HOST:PATH for one on a host.",
		Example: "  kubejet etcd restore -i mycluster mycluster-backup.tar.gz",
		RunE: a.connected(func(ctx context.Context, c engine.Command, args []string) error {
			if options.stopAfter > 0 {
				return usage("a restore cannot pause, since the cluster is down until it ends", "Leave --stop-after out.")
			}
			reading, cancel := a.interruptible(ctx)
			defer cancel()
			from, err := op.OpenBackup(reading, c, args[0])
			if err != nil {
				return err
			}
			defer from.Close()
			a.report.Backup = newBackupReport(from)
			return a.change(ctx, c, op.Restore{From: from, AcceptDataLoss: acceptDataLoss}, options, a.confirmation(ctx))
		}),
	}
	options.register(command)
	command.Flags().BoolVar(&acceptDataLoss, "accept-data-loss", false, "go on although etcd is healthy, and loses all that came after the backup")
	return command
}
