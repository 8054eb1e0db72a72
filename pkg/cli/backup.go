package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/spec"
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
	var encryptTo []string
	command := &cobra.Command{
		Use: "backup FILE", Args: arguments,
		Short:   "Save etcd's data and the cluster's keys in one verified file",
		Long:    "Save etcd's data and the cluster's keys in one verified file.\nAn older backup of that name becomes FILE.previous.",
		Example: "  kubejet etcd backup -i mycluster mycluster-backup.tar.gz",
		RunE: a.connected(func(ctx context.Context, c engine.Command, args []string) error {
			ctx, cancel := a.interruptible(ctx)
			defer cancel()
			recipients, err := backup.ParseRecipients(encryptTo)
			if err != nil {
				return err
			}
			saved, err := op.Backup(ctx, c, args[0], recipients...)
			if saved != nil {
				a.report.Backup = newBackupReport(saved)
				verb := "Saved and verified"
				if saved.Salvaged {
					verb = "Salvaged"
				}
				care := "It holds the cluster's keys and every Secret, so keep it as safe as they are."
				if len(recipients) > 0 {
					care = "It is encrypted, and of no use without a secret key of --encrypt-to."
				}
				a.say("%s %s: %s, Kubernetes %s, %.1f MB of data.\n%s\n", verb, saved.Path, saved.Identity(), saved.Version, float64(saved.Data.Size())/1e6, care)
			}
			return err
		}),
	}
	command.Flags().StringArrayVar(&encryptTo, "encrypt-to", nil, "encrypt it with age for this public `key`, or those in this file; repeatable")
	return command
}

func decryptFlag(command *cobra.Command, keyFiles *[]string) {
	command.Flags().StringArrayVar(keyFiles, "decrypt-with", nil, "`file` with the secret key of an encrypted backup")
}

func (a *app) verifyBackupCommand() *cobra.Command {
	var keyFiles []string
	verify := func(ctx context.Context, c engine.Command, args []string) error {
		ctx, cancel := a.interruptible(ctx)
		defer cancel()
		identities, err := backup.ReadIdentities(keyFiles)
		if err != nil {
			return err
		}
		opened, err := op.ReadBackup(ctx, c, args[0], identities...)
		if err != nil {
			return err
		}
		defer opened.Close()
		a.report.Backup = newBackupReport(opened)
		a.say("%s", describeBackup(opened))
		return nil
	}
	command := &cobra.Command{
		Use: "verify FILE", Args: arguments,
		Short:   "Check every byte of a backup, and say what it holds",
		Long:    "Check every byte of a backup or a plain snapshot, and say what it holds.\nIt needs no cluster and no inventory, unless FILE is written HOST:PATH.",
		Example: "  kubejet etcd verify mycluster-backup.tar.gz",
		RunE: func(command *cobra.Command, args []string) error {
			if _, err := os.Stat(args[0]); err != nil && strings.Contains(args[0], ":") {
				return a.connected(verify)(command, args)
			}
			return a.command(func(ctx context.Context, args []string) error { return verify(ctx, engine.Command{}, args) })(command, args)
		},
	}
	decryptFlag(command, &keyFiles)
	return command
}

func describeBackup(opened *backup.Backup) string {
	text := fmt.Sprintf("%s is whole: %s, Kubernetes %s, %.1f MB of data.\nIt was taken at %s.\n",
		opened.Path, cmp.Or(opened.Identity(), "cluster-"+opened.Data.CA), opened.Kubernetes, float64(opened.Data.Size())/1e6, opened.Taken.UTC().Format(time.DateTime+" UTC"))
	switch {
	case opened.Keys == nil:
		return text + "It is a plain snapshot, so a restore needs a control plane that still has the keys.\n"
	case opened.Keys[spec.CAKey] == nil:
		return text + "It lacks the CA's key, which a restore needs.\n"
	case opened.Salvaged:
		return text + "It is the data of one member that had no quorum.\n"
	}
	return text
}

func (a *app) restoreCommand() *cobra.Command {
	var options changeFlags
	var acceptDataLoss bool
	var keyFiles []string
	command := &cobra.Command{
		Use: "restore FILE", Args: arguments,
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
			identities, err := backup.ReadIdentities(keyFiles)
			if err != nil {
				return err
			}
			from, err := op.OpenBackup(reading, c, args[0], identities...)
			if err != nil {
				return err
			}
			defer from.Close()
			a.report.Backup = newBackupReport(from)
			return a.change(ctx, c, op.Restore{From: from, AcceptDataLoss: acceptDataLoss}, options, a.confirmation(ctx))
		}),
	}
	options.register(command)
	decryptFlag(command, &keyFiles)
	command.Flags().BoolVar(&acceptDataLoss, "accept-data-loss", false, "go on although etcd is healthy, and loses all that came after the backup")
	return command
}
