package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/ops"
)

func (a *app) upgradeCommand() *cobra.Command {
	var options changeFlags
	var request ops.Upgrade
	command := &cobra.Command{
		Use: "upgrade", Args: cobra.NoArgs,
		Short: "Take the cluster to the inventory's versions, through every minor between",
		Long: "Take the cluster to the inventory's versions, through every minor between.\n" +
			"All is checked, fetched and backed up before anything restarts. The same command goes on where a run has stopped.",
		Example: "  kubejet upgrade -i mycluster --prepare\n  kubejet upgrade -i mycluster --stop-after 2h",
		RunE: a.connected(func(ctx context.Context, session *ops.Session, _ []string) error {
			request.BackupDir = cmp.Or(request.BackupDir, filepath.Join(a.workDir(), "backups"))
			upgrade := func(ctx context.Context) (*ops.Proposal, error) { return session.UpgradeCluster(ctx, request) }
			return a.change(ctx, session, upgrade, options, a.confirmation(ctx))
		}),
	}
	options.register(command)
	command.Flags().StringVar(&request.To, "to", "", "stop at this `version` or minor on the way")
	command.Flags().BoolVar(&request.Prepare, "prepare", false, "only check, and put the files and images on the hosts")
	command.Flags().StringVar(&request.BackupDir, "backup-dir", "", "keep the backup in this `folder`, not beside the logs")
	return command
}

func (a *app) rebootCommand() *cobra.Command {
	var options changeFlags
	var request ops.Reboot
	var all bool
	command := &cobra.Command{
		Use: "reboot NAME...",
		Args: func(_ *cobra.Command, args []string) error {
			if all == (len(nodeNames(args)) > 0) {
				return errors.New("name the hosts, or give --all")
			}
			return nil
		},
		Short:   "Drain, reboot and check hosts in turns",
		Example: "  kubejet node reboot -i mycluster worker4\n  kubejet node reboot -i mycluster --all --run 'dnf -y upgrade'",
		RunE: a.connected(func(ctx context.Context, session *ops.Session, args []string) error {
			request.Names = nodeNames(args)
			reboot := func(ctx context.Context) (*ops.Proposal, error) { return session.RebootNodes(ctx, request) }
			return a.change(ctx, session, reboot, options, a.confirmation(ctx))
		}),
	}
	options.register(command)
	command.Flags().BoolVar(&all, "all", false, "all hosts, or those of --limit")
	command.Flags().StringVar(&request.Run, "run", "", "run this shell `command` as root on each drained host, before it reboots")
	return command
}

func (a *app) replaceCommand() *cobra.Command {
	var options changeFlags
	var replacement ops.Replacement
	command := &cobra.Command{
		Use: "replace NAME", Args: cobra.ExactArgs(1),
		Short:   "Take back a reinstalled host under its old name",
		Example: "  kubejet node replace -i mycluster worker4\n  kubejet node replace -i mycluster cp2 --yes --host-key SHA256:...",
		RunE: a.connected(func(ctx context.Context, session *ops.Session, args []string) error {
			if replacement.Name = args[0]; a.interactive() {
				replacement.Trust = func(keys string) bool {
					answer := strings.ToLower(a.ask(ctx, fmt.Sprintf("The host key of %s has changed.\n%s\nIs the offered key the one that its console shows? [y/N] ", args[0], keys)))
					return answer == "y" || answer == "yes"
				}
			}
			replace := func(ctx context.Context) (*ops.Proposal, error) { return session.ReplaceNode(ctx, replacement) }
			return a.change(ctx, session, replace, options, a.confirmation(ctx))
		}),
	}
	options.register(command)
	command.Flags().StringVar(&replacement.HostKey, "host-key", "", "the `fingerprint` of its new host key, as SHA256:...")
	return command
}
