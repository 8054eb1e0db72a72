package cli

import (
	"context"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

// harmlessFlags are those whose values go into the history. Of any other only the name does, since a value may hold a password.
var harmlessFlags = []string{"limit", "to", "for", "role", "namespace", "ttl", "ignore-check", "ignore-var", "reason"}

// unremarkableFlags say how the hosts are reached or the output is shown, and not what is done.
var unremarkableFlags = []string{"inventory", "yes", "output", "verbose", "timings", "trace", "forks", "become", "timeout"}

// historyLine is the command as it was typed, as far as that can hold no secret.
func historyLine(command *cobra.Command, args []string) string {
	const longest = 500
	words := slices.Concat(strings.Fields(command.CommandPath())[1:], args)
	command.Flags().Visit(func(flag *pflag.Flag) {
		switch {
		case slices.Contains(harmlessFlags, flag.Name):
			words = append(words, "--"+flag.Name, strings.Trim(flag.Value.String(), "[]"))
		case !slices.Contains(unremarkableFlags, flag.Name):
			words = append(words, "--"+flag.Name)
		}
	})
	line := shellescape.StripUnsafe(shellescape.QuoteCommand(words))
	return strings.ToValidUTF8(line[:min(len(line), longest)], "")
}

func (a *app) historyCommand() *cobra.Command {
	var last uint
	command := &cobra.Command{
		Use: "history", Args: cobra.NoArgs,
		Short:   "Show who has changed the cluster with kubejet, and how that ended",
		Example: "  kubejet history -i mycluster\n  kubejet history -i mycluster --last 100 -o json",
		RunE: a.reading(func(ctx context.Context, c engine.Command) error {
			entries, err := op.History(ctx, c)
			if err != nil {
				return err
			}
			if last > 0 && uint(len(entries)) > last {
				entries = entries[len(entries)-int(last):]
			}
			a.report.History = entries
			a.say("%s", historyTable(entries))
			return nil
		}),
	}
	command.Flags().UintVar(&last, "last", 20, "show this `number` of runs; 0 is all")
	return command
}

func historyTable(entries []engine.PastRun) string {
	if len(entries) == 0 {
		return "The control planes have no record of a change.\n"
	}
	shown := ui.NewTable("BEGAN (UTC)", "WHO", "RESULT", "COMMAND")
	for _, entry := range entries {
		command := entry.Command
		if len(entry.Hosts) > 0 && !slices.ContainsFunc(entry.Hosts, lists.In(strings.Fields(command))) {
			command += " (" + ui.Some(entry.Hosts, 3) + ")"
		}
		if len(entry.Errors) > 0 {
			command += " [" + strings.Join(entry.Errors, ", ") + "]"
		}
		shown.Add(entry.Began.UTC().Format("2006-01-02 15:04"), entry.Operator, entry.Result, command)
	}
	return shown.String()
}
