package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

// app is one run of the command line.
type app struct {
	flags
	streams Streams
	writes  writes
	// stop is cancelled by the first interrupt or termination signal, and running only by the second.
	stop, running context.Context
	// started is set once a command's action begins. An error before that comes from cobra, and is a usage error.
	started bool
	began   time.Time
	// line is the command as the history has it.
	line    string
	console *ui.Console
	// timeline is nil unless it was asked for.
	timeline *ui.Timeline
	redactor *ui.Redactor
	dir      string
	log      *os.File

	// asking keeps the nodes of a batch from prompting the user at the same time.
	asking sync.Mutex

	mutex  sync.Mutex
	report report
	warned map[string]bool
}

// action is a command's work.
type action func(ctx context.Context, args []string) error

// command wraps an action with what all have in common: the console and the bound of --timeout.
func (a *app) command(do action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if a.forks < 1 {
			return fmt.Errorf("--forks is %d, and must be at least 1", a.forks)
		}
		if a.format == prometheusFormat && command.Annotations[givesMetrics] == "" {
			return errors.New("-o prometheus is only for status and doctor")
		}
		a.started, a.began, a.line = true, time.Now(), historyLine(command, args)
		a.report.Command = strings.TrimPrefix(command.CommandPath(), "kubejet ")
		a.console = &ui.Console{Out: a.streams.Err, Log: io.Discard, Width: width(a.streams.Err), Verbose: a.verbosity > 0, Redactor: a.redactor}
		if err := a.startTiming(); err != nil {
			return err
		}
		ctx := command.Context()
		if limit := time.Duration(a.timeout); limit > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, limit, &fail.Problem{
				ID: "timeout", Cause: fmt.Sprintf("the --timeout of %s ran out", limit), Next: "Run the same command again, with more time.",
			})
			defer cancel()
		}
		return do(ctx, args)
	}
}

// interruptible returns a context that the first signal cancels. It is for work that has no steps to bring to a safe point.
func (a *app) interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	release := context.AfterFunc(a.stop, func() { cancel(context.Cause(a.stop)) })
	return ctx, func() {
		release()
		cancel(nil)
	}
}

func (a *app) emit(e event.Event) {
	if e.Kind == event.Warning {
		if !a.noteWarning(e.Problem) {
			return
		}
		e.Problem = a.withTypeable(e.Problem)
	}
	if a.timeline != nil {
		a.timeline.Record(time.Since(a.began), e)
	}
	a.console.Emit(e)
}

// noteWarning adds a warning to the report, and reports whether it is new. Each look at the hosts finds the same warnings again.
func (a *app) noteWarning(problem *fail.Problem) (isNew bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.warned[problem.Error()] {
		return false
	}
	a.warned[problem.Error()] = true
	a.report.Warnings = append(a.report.Warnings, problem)
	return true
}

func (a *app) warn(problems []*fail.Problem) { event.Sink(a.emit).Warn(fail.Join(problems)) }

// readInventory loads the inventory's files without checking the groups.
func (a *app) readInventory(ctx context.Context, options resolve.Options) (*resolve.Inventory, error) {
	options.Sources, options.ExtraVars, options.IgnoredVariables = a.sources, a.extraVars, a.ignoredVariables
	options.User, options.KeyFile = a.user, a.keyFile
	options.VaultPasswords = func() ([][]byte, error) { return a.vaultPasswords(ctx) }
	if len(options.Sources) == 0 {
		options.Sources = lists.NonZero(strings.Split(os.Getenv("ANSIBLE_INVENTORY"), ","))
	}
	if len(options.Sources) == 0 {
		return nil, &fail.Problem{
			Kind: fail.Usage, ID: "no-inventory", Cause: "no inventory was given",
			Next: "Name it with -i, as in `-i inventory/mycluster/hosts.yaml`. `kubejet init DIR` writes a new one.",
		}
	}
	// Templates are evaluated long after this returns, and a signal has to end that too. The command's end releases the context.
	ctx, _ = a.interruptible(ctx)
	inventory, err := resolve.Read(ctx, options)
	if err == nil {
		a.redactor.Secrets = inventory.Secrets
	}
	return inventory, err
}

// groupedInventory is readInventory, and also checks the groups and reads the catalogue beside the inventory.
func (a *app) groupedInventory(ctx context.Context, options resolve.Options) (*resolve.Inventory, error) {
	inventory, err := a.readInventory(ctx, options)
	if err != nil {
		return nil, err
	}
	warnings, err := inventory.CheckGroups()
	a.warn(warnings)
	if err != nil {
		return nil, err
	}
	return inventory, inventory.LoadCatalogue()
}

// offlineInventory loads the inventory for a command that logs in to no host. It skips encrypted files for which there is no password.
func (a *app) offlineInventory(ctx context.Context) (*resolve.Inventory, error) {
	return a.groupedInventory(ctx, resolve.Options{SkipVaults: true})
}

// connected wraps an action that reaches hosts.
func (a *app) connected(do func(context.Context, engine.Command, []string) error) func(*cobra.Command, []string) error {
	return a.command(func(ctx context.Context, args []string) error {
		return a.withCommand(ctx, func(c engine.Command) error { return do(ctx, c, args) })
	})
}

// reading wraps an action that changes nothing, and so may be interrupted anywhere.
func (a *app) reading(do func(context.Context, engine.Command) error) func(*cobra.Command, []string) error {
	return a.connected(func(ctx context.Context, c engine.Command, _ []string) error {
		ctx, cancel := a.interruptible(ctx)
		defer cancel()
		return do(ctx, c)
	})
}

func (a *app) withCommand(ctx context.Context, do func(engine.Command) error) error {
	a.openLog()
	for _, id := range a.ignoredChecks {
		if !slices.Contains(preflight.Waivable(), id) {
			return usage("--ignore-check "+id+" names no check that can be waived", "Use one of: "+strings.Join(preflight.Waivable(), ", ")+".")
		}
	}
	options, err := a.loginPasswords(ctx)
	if err != nil {
		return err
	}
	inventory, err := a.groupedInventory(ctx, options)
	if err != nil {
		return err
	}
	store := a.store()
	if store.Bundles, err = a.siteBundles(inventory); err != nil {
		return err
	}
	defer store.Bundles.Close()
	if err := addCatalogues(inventory, store.Bundles); err != nil {
		return err
	}
	pool := a.pool(ctx)
	defer pool.Close()
	connect := func(ctx context.Context, target remote.Target) (remote.Runner, error) {
		return pool.Connect(ctx, target)
	}
	c := engine.Command{
		Fleet: observe.NewFleet(inventory, connect, a.forks, a.ignoredChecks), Store: store, Emit: a.emit, Limit: a.limit, Holder: a.holder(),
		Operator: operator(), Line: a.redactor.Text(a.line), Version: buildVersion().Version,
	}
	if a.interactive() {
		c.Ask = a.awaitEnter
	}
	return do(c)
}

func (a *app) store() *artifact.Store { return artifact.NewStore(filepath.Join(a.workDir(), "files")) }

func (a *app) pool(ctx context.Context) *remote.Pool {
	home, _ := os.UserHomeDir() // without one there is no ssh config to honour
	options := remote.Options{
		Home:   home,
		Notice: func(host, text string) { a.emit(event.Event{Kind: event.Note, Host: host, Text: text}) },
		Log: func(record remote.Record) {
			text := fmt.Sprintf("ran %s: exit %d after %.2fs", record.Name, record.Code, record.Duration.Seconds())
			if output := strings.TrimSpace(record.Stdout + record.Stderr); output != "" {
				text += "\n" + ui.Indent(output, "    ")
			}
			a.emit(event.Event{Kind: event.Ran, Host: record.Host, Step: record.Name, Text: text, Took: record.Duration})
		},
	}
	if a.interactive() {
		options.Passphrase = func(keyFile string) ([]byte, error) { return a.askSecret(ctx, "Passphrase for "+keyFile) }
	}
	return remote.NewPool(options)
}
