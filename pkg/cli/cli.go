// Package cli is kubejet's command line, and its only public Go API.
package cli

import (
	"context"
	"io"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/kubejet/kubejet/pkg/internal/ui"
)

// Streams are a command's standard input, output and error. Questions are asked only where In is a terminal.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

var quietClient sync.Once

// Run executes a command line, given without the program's name, and returns its exit code.
//
// While it runs it handles SIGINT, SIGTERM and SIGHUP. After the first signal, each change that has begun is finished or rolled back.
// A second SIGINT or SIGTERM ends the run at once. A failed write to Out or Err acts like the first signal.
// Cancelling ctx acts like --timeout: all ends at once, but for a change that has begun.
func Run(ctx context.Context, args []string, streams Streams) int {
	running, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(running, func() { cancel(context.Cause(running)) })()
	stop, stopSoon := context.WithCancelCause(context.Background())
	defer stopSoon(nil)
	// client-go would print its own view of errors that kubejet reports.
	quietClient.Do(func() { klog.SetLogger(logr.Discard()) })
	a := &app{stop: stop, running: running, redactor: &ui.Redactor{}, warned: map[string]bool{}}
	a.streams = Streams{In: streams.In, Out: a.writes.watch(streams.Out, stopSoon), Err: a.writes.watch(streams.Err, stopSoon)}
	defer handleSignals(running, stopSoon, abort)()

	root := a.root()
	root.SetArgs(append([]string{}, args...))
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		a.format = formatIn(args)
		err = usage(err.Error(), "See `"+command.CommandPath()+" --help`.")
	}
	return a.finish(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubejet",
		Short: "Install, change, upgrade and repair Kubernetes clusters from a kubespray inventory",
		Long: `kubejet reads a kubespray inventory and drives kubeadm over SSH.
Every command is safe to run again. When something is wrong, begin with status.
` + "`kubejet explain`" + ` lists the runbooks, which say step by step how a task is done.

Exit codes:
  0  done                          4  changes pending, or problems found
  1  failed midway: run it again   5  another run holds the lock
  2  bad usage or inventory        6  paused on request: run it again
  3  refused, with nothing changed`,
		Example:       "  kubejet init mycluster --host admin@192.0.2.10\n  kubejet apply -i mycluster",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(a.streams.In)
	root.SetOut(a.streams.Out)
	root.SetErr(a.streams.Err)
	a.globalFlags(root)
	root.AddCommand(
		a.initCommand(), group("inventory", "Read the inventory, without touching a host", a.checkCommand(), a.showCommand()),
		a.preflightCommand(), a.planCommand(), a.applyCommand(),
		group("node", "Add, remove, replace, reboot and drain nodes", a.addCommand(), a.removeCommand(), a.replaceCommand(), a.rebootCommand(), a.drainCommand(), a.returnCommand()),
		a.upgradeCommand(),
		group("etcd", "Look after the cluster's data, back it up and restore it", a.etcdStatusCommand(), a.backupCommand(), a.verifyBackupCommand(), a.restoreCommand(), a.defragCommand()),
		group("certs", "Check, renew and replace certificates and their CAs", a.certsCheckCommand(), a.certsRenewCommand(), a.rotateCACommand()),
		group("encryption", "Replace the key of the Secrets", a.rotateKeyCommand()),
		group("access", "List and revoke the credentials that people were given", a.accessListCommand(), a.accessRevokeCommand()),
		group("bundle", "Carry all that a closed site needs in one file", a.createCommand(), a.verifyCommand(), a.listCommand(), a.pushCommand(), a.serveCommand()),
		group("mirror", "Check the site's mirror", a.mirrorCheckCommand()),
		group("catalogue", "Learn the checksums of releases that are newer than this kubejet", a.catalogueUpdateCommand()),
		group("addon", "List, install and remove applications", a.addonListCommand(), a.addonApplyCommand(), a.addonAdoptCommand(), a.addonRemoveCommand()),
		a.statusCommand(), a.doctorCommand(), a.historyCommand(), a.kubeconfigCommand(), a.resetCommand(), a.explainCommand(), a.versionCommand(), manCommand(),
	)
	tidyHelp(root)
	return root
}

// group returns a command that only holds subcommands. It rejects a misspelt subcommand, which cobra would answer with help and exit code 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	parent.AddCommand(commands...)
	var examples []string
	for _, command := range commands {
		first, _, _ := strings.Cut(command.Example, "\n")
		examples = append(examples, first)
	}
	parent.Example = strings.Join(examples, "\n")
	return parent
}
