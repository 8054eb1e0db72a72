package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const defaultForks = 100

// flags are those that every command takes, so that a script can pass the same ones to all.
type flags struct {
	sources, extraVars, vaultFiles  []string
	ignoredVariables, ignoredChecks []string
	bundles                         []string
	verifyKey                       string
	user, keyFile, limit            string
	becomePasswordFile              string
	connectionPasswordFile          string
	askPassword, askBecome          bool
	askVault                        bool
	forks, verbosity                int
	format                          format
	timeout                         seconds
	yes, timings                    bool
	traceFile                       string
}

// changeFlags are those of the commands that change things.
type changeFlags struct {
	dryRun     bool
	expectPlan string
	stopAfter  seconds
}

func (a *app) globalFlags(root *cobra.Command) {
	set := root.PersistentFlags()
	set.StringArrayVarP(&a.sources, "inventory", "i", nil, "inventory `file` or folder; repeatable")
	set.StringArrayVarP(&a.extraVars, "extra-vars", "e", nil, "`variables` as key=value, JSON or @file; repeatable")
	set.StringVarP(&a.user, "user", "u", "", "SSH user, where the inventory names none")
	set.StringVar(&a.keyFile, "private-key", "", "SSH key `file`, where the inventory names none")
	set.BoolP("become", "b", false, "accepted; sudo is used whenever the user is not root")
	set.BoolVarP(&a.askPassword, "ask-pass", "k", false, "ask for the SSH password")
	set.BoolVarP(&a.askBecome, "ask-become-pass", "K", false, "ask for the sudo password")
	set.StringVar(&a.connectionPasswordFile, "connection-password-file", "", "`file` with the SSH password")
	set.StringVar(&a.becomePasswordFile, "become-password-file", "", "`file` with the sudo password")
	set.BoolVarP(&a.askVault, "ask-vault-pass", "J", false, "ask for the vault password")
	set.StringArrayVar(&a.vaultFiles, "vault-password-file", nil, "`file` with a vault password; repeatable")
	set.StringVarP(&a.limit, "limit", "l", "", "work only on the hosts that match this `pattern`")
	set.IntVarP(&a.forks, "forks", "f", defaultForks, "hosts to work on at once")
	set.StringArrayVar(&a.ignoredVariables, "ignore-var", nil, "go on although this `variable` cannot be honoured")
	set.StringArrayVar(&a.ignoredChecks, "ignore-check", nil, "go on although the check with this `id` fails")
	set.StringArrayVar(&a.bundles, "bundle", nil, "take all files and images from this `file`, and nothing from the network; repeatable")
	set.StringVar(&a.verifyKey, "verify-key", "", "refuse a bundle that is not signed for this minisign public key `file`")
	set.VarP(&a.format, "output", "o", "text or json; for status and doctor also prometheus")
	set.Var(&a.timeout, "timeout", "end the run after this long, such as 10m, once no change is half done; 0 is never")
	set.BoolVarP(&a.yes, "yes", "y", false, "do not ask before changing things")
	set.CountVarP(&a.verbosity, "verbose", "v", "show every command that runs on a host")
	set.BoolVar(&a.timings, "timings", false, "print the steps that the run's time was spent waiting for")
	set.StringVar(&a.traceFile, "trace", "", "write the run's timeline to this `file`, for Perfetto")
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(ansibleSpellings[name], name))
	})
}

// ansibleSpellings are the other names that Ansible has for the same flags.
var ansibleSpellings = map[string]string{
	"inventory-file": "inventory", "key-file": "private-key", "ask-vault-password": "ask-vault-pass", "vault-pass-file": "vault-password-file",
	"become-pass-file": "become-password-file", "conn-pass-file": "connection-password-file",
}

func (f *changeFlags) register(command *cobra.Command) {
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "check and print the plan, and stop")
	command.Flags().StringVar(&f.expectPlan, "expect-plan", "", "refuse unless the plan has this `hash`")
	command.Flags().Var(&f.stopAfter, "stop-after", "start no further node after this long, and exit 6")
}

// format is the value of -o.
type format string

const (
	jsonFormat       format = "json"
	prometheusFormat format = "prometheus"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if !slices.Contains([]format{"text", jsonFormat, prometheusFormat}, format(value)) {
		return errors.New("use text or json, or prometheus for status and doctor")
	}
	*f = format(value)
	return nil
}

// formatIn finds -o in a command line that could not be parsed, so that a script still gets its JSON.
func formatIn(args []string) (found format) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.ParseErrorsAllowlist.UnknownFlags = true
	set.SetOutput(io.Discard)
	set.VarP(&found, "output", "o", "")
	_ = set.Parse(args) // the command line is known to be wrong
	return found
}

// seconds is a duration that takes a bare number as seconds, as Ansible's --timeout does.
type seconds time.Duration

func (s *seconds) Type() string { return "duration" }

func (s *seconds) String() string {
	if *s == 0 {
		return "0"
	}
	return time.Duration(*s).String()
}

func (s *seconds) Set(value string) error {
	if _, err := strconv.Atoi(value); err == nil {
		value += "s"
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(value, "d"), 10, 16); err == nil {
		value = fmt.Sprintf("%dh", 24*days)
	}
	duration, err := time.ParseDuration(value)
	if err != nil || duration < 0 {
		return errors.New("write it like 90s, 10m, 1h or 7d")
	}
	*s = seconds(duration)
	return nil
}

// single is a flag whose second value would otherwise replace the first in silence.
type single string

func (s *single) Type() string   { return "string" }
func (s *single) String() string { return string(*s) }

func (s *single) Set(value string) error {
	if *s != "" {
		return errors.New("it takes one value, and is given twice")
	}
	*s = single(value)
	return nil
}

// arguments wants as many as the command's usage names: one for FILE, one or more for NAME..., and at most one for [FILE].
func arguments(command *cobra.Command, args []string) error {
	wanted := strings.Fields(command.Use)[1]
	name := strings.Trim(wanted, "[].")
	switch {
	case len(args) == 0 && !strings.HasPrefix(wanted, "["):
		return fmt.Errorf("%s is missing. Write `%s %s`", name, command.CommandPath(), wanted)
	case len(args) > 1 && !strings.HasSuffix(wanted, "..."):
		return fmt.Errorf("`%s` takes one %s, and got %d: %s", command.CommandPath(), name, len(args), strings.Join(args, ", "))
	}
	return nil
}
