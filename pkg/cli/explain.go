package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/manual"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use: "explain [ID]", Args: cobra.MaximumNArgs(1),
		Short:   "Print the page of a check, a finding or a runbook",
		Long:    "Print the page of a check, a finding or a runbook. It needs no internet.\nAn id is the word in square brackets in an error. With none, it lists them all.",
		Example: "  kubejet explain proxy-missing\n  kubejet explain add-a-node",
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return slices.Concat(manual.IDs(), manual.Runbooks()), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: a.command(func(_ context.Context, args []string) error {
			if len(args) == 0 {
				a.showEntries([]manual.Entry{{Page: "kubejet explain knows these", Parts: []manual.Part{
					{Heading: "Runbooks", Text: strings.Join(manual.Runbooks(), ", ")}, {Heading: "Ids", Text: strings.Join(manual.IDs(), ", ")},
				}}})
				return nil
			}
			return a.explain(strings.ToLower(strings.Trim(args[0], "[]:` ")))
		}),
	}
}

func (a *app) explain(id string) error {
	if text := manual.Runbook(id); text != "" {
		a.report.Explanation = []manual.Entry{{Page: id, Parts: []manual.Part{{Heading: "Runbook", Text: text}}}}
		a.say("%s", text)
		return nil
	}
	if entries := manual.Explain(id); len(entries) > 0 {
		a.showEntries(entries)
		return nil
	}
	next := "An error with no page says all that is known of it. `kubejet explain` lists the pages."
	if near := fail.Nearest(id, slices.Concat(manual.IDs(), manual.Runbooks())); near != "" {
		next += " Or did you mean " + near + "?"
	}
	return usage("there is no page on "+id, next)
}

func (a *app) showEntries(entries []manual.Entry) {
	a.report.Explanation = entries
	for i, entry := range entries {
		if i > 0 {
			a.say("\n")
		}
		a.say("%s\n", entry.Page)
		for _, part := range entry.Parts {
			a.say("  %s\n", ui.Hanging(part.Heading+": "+part.Text, 4, width(a.streams.Out)))
		}
	}
}

// manCommand is a hidden command that writes the man pages when the packages are built. It is not part of the stable command line.
func manCommand() *cobra.Command {
	return &cobra.Command{
		Use: "__man DIR", Args: cobra.ExactArgs(1), Hidden: true,
		RunE: func(command *cobra.Command, args []string) error {
			command.Root().DisableAutoGenTag = true
			return doc.GenManTree(command.Root(), &doc.GenManHeader{Section: "1", Source: "kubejet " + buildVersion().Version, Manual: "kubejet"}, args[0])
		},
	}
}
