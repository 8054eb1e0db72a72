package cli

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/manual"
)

func (a *app) explainCommand() *cobra.Command {
	var search string
	command := &cobra.Command{
		Use: "explain [NAME]", Args: arguments,
		Short: "Print a runbook or a page of the manual, or explain an error or a variable",
		Long: "Print a page of the manual, or explain an error or a variable. It needs no\ninternet. An error's name is the word in its square brackets.\n" +
			"With no name, it lists the pages.",
		Example: "  kubejet explain proxy-missing\n  kubejet explain add-a-node\n  kubejet explain kubelet_max_pods\n  kubejet explain --search 'disk full'",
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return explainedNames(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: a.command(func(_ context.Context, args []string) error {
			switch {
			case search != "":
				return a.search(append(strings.Fields(search), args...))
			case len(args) > 0:
				return a.explain(strings.ToLower(strings.Trim(args[0], "[]:` ")))
			}
			a.showEntries([]manual.Entry{{Page: "kubejet explain knows these, and every variable", Parts: []manual.Part{
				{Heading: "Ids", Text: strings.Join(manual.IDs(), ", ")},
				{Heading: "Reference pages", Text: strings.Join(manual.References(), ", ")},
				{Heading: "Runbooks", Text: strings.Join(manual.Runbooks(), ", ")},
			}}})
			return nil
		}),
	}
	command.Flags().StringVar(&search, "search", "", "list the pages, errors and variables with these `words`")
	return command
}

func explainedNames() []string {
	return slices.Concat(manual.IDs(), manual.Runbooks(), manual.References(), manual.Variables())
}

func locale() string { return cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_MESSAGES"), os.Getenv("LANG")) }

func (a *app) explain(name string) error {
	if entries := slices.Concat(manual.Explain(name), manual.Variable(name)); len(entries) > 0 {
		a.showEntries(entries)
		return nil
	}
	if text := manual.Page(name, locale()); text != "" {
		kind := "Reference"
		if slices.Contains(manual.Runbooks(), name) {
			kind = "Runbook"
		}
		a.report.Explanation = []manual.Entry{{Page: name, Parts: []manual.Part{{Heading: kind, Text: text}}}}
		a.say("%s", manual.OnScreen(text, width(a.streams.Out)))
		return nil
	}
	next := "Look for it with `kubejet explain --search " + shellescape.Quote(name) + "`."
	if near := fail.Nearest(name, explainedNames()); near != "" {
		next += " Or did you mean " + near + "?"
	}
	return usage("there is no page on "+name, next)
}

func (a *app) search(words []string) error {
	found := manual.Search(words, locale())
	if len(found) == 0 {
		return usage("nothing in the manual has all of these words: "+strings.Join(words, " "), "Try fewer words, or the start of one. `kubejet explain` lists the pages.")
	}
	a.showEntries(found)
	a.say("\nRead one with `kubejet explain NAME`.\n")
	return nil
}

func (a *app) showEntries(entries []manual.Entry) {
	a.report.Explanation = entries
	a.say("%s\n", strings.Join(lists.Map(entries, func(entry manual.Entry) string { return entry.OnScreen(width(a.streams.Out)) }), "\n\n"))
}

// manCommand is a hidden command that writes the man pages when the packages are built. It is not part of the stable command line.
func manCommand() *cobra.Command {
	return &cobra.Command{
		Use: "__man DIR", Args: arguments, Hidden: true,
		RunE: func(command *cobra.Command, args []string) error {
			command.Root().DisableAutoGenTag = true
			return doc.GenManTree(command.Root(), &doc.GenManHeader{Section: "1", Source: "kubejet " + buildVersion().Version, Manual: "kubejet"}, args[0])
		},
	}
}
