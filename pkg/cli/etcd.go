package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

func (a *app) etcdStatusCommand() *cobra.Command {
	var detailed bool
	command := &cobra.Command{
		Use: "status", Args: cobra.NoArgs,
		Short:   "Show each member's size and alarms, the leader and the backups",
		Example: "  kubejet etcd status -i mycluster",
		RunE: a.reading(func(ctx context.Context, c engine.Command) error {
			status, err := op.ReadEtcdStatus(ctx, c)
			if err != nil {
				return err
			}
			a.report.Etcd, a.report.pending = status, detailed && !status.Healthy
			a.say("%s", etcdTable(status))
			return nil
		}),
	}
	command.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 4 if a member is unwell or nearly full")
	return command
}

func etcdTable(status *op.EtcdStatus) string {
	members, backups := ui.NewTable("MEMBER", "STATE", "VERSION", "SIZE", "IN USE", "QUOTA", "FULL", "ALARMS"), ui.NewTable("HOST", "BACKUPS", "NEWEST", "FOLDER")
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	for _, host := range status.Hosts {
		if database, state := host.Database, host.State; database != nil {
			if database.Leader {
				state += ",leader"
			}
			members.Add(host.Name, state, database.Version, size(database.Bytes), size(database.InUse), size(database.Quota),
				fmt.Sprintf("%d%%", 100*database.Bytes/database.Quota), cmp.Or(strings.Join(database.Alarms, ","), "none"))
		} else if state != "" {
			members.Add(host.Name, state, "-", "-", "-", "-", "-", "-")
		}
		for _, kept := range host.Backups {
			backups.Add(host.Name, strconv.Itoa(kept.Count), ui.Ago(kept.Newest), kept.Folder)
		}
	}
	text := members.String() + "\n"
	if len(*backups) > 1 {
		text += backups.String() + "\n"
	}
	if status.LastBackup.IsZero() {
		return text + "No backup is known. `kubejet etcd backup FILE` takes one.\n"
	}
	return text + "The last backup was taken " + ui.Ago(status.LastBackup) + ".\n"
}

func (a *app) defragCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "defrag", Args: cobra.NoArgs,
		Short:   "Shrink the database, and let a full one take writes again",
		Long:    "Shrink the database, one member at a time and after a snapshot. A full one takes writes again afterwards.",
		Example: "  kubejet etcd defrag -i mycluster",
	}
	return a.changing(command, func(_ context.Context, _ []string) engine.Operation {
		return op.Defrag{}
	})
}
