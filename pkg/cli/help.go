package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/ui"
)

// helpWidth is the width to which help is wrapped: that of a server's console.
const helpWidth = 80

// tidyHelp gives cobra's own commands examples, and makes all help fit a console.
func tidyHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	help, _, _ := root.Find([]string{"help"}) // both have just been added
	completion, _, _ := root.Find([]string{"completion"})
	help.Example = "  kubejet help node add"
	completion.Long, completion.Example = "", "  source <(kubejet completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = "  kubejet completion " + shell.Name() + " > FILE"
	}
	root.SetHelpFunc(func(command *cobra.Command, _ []string) { writeHelp(command.OutOrStdout(), command) })
}

func writeHelp(out io.Writer, command *cobra.Command) {
	about, usage := command.Long, command.UseLine()
	if about == "" {
		about = command.Short + "."
	}
	if command.HasAvailableSubCommands() {
		usage = command.CommandPath() + " COMMAND [flags]"
	}
	fmt.Fprintf(out, "%s\n\nUsage:\n  %s\n\nExamples:\n%s\n", ui.Hanging(strings.TrimSpace(about), 0, helpWidth), usage, command.Example)
	if command.HasAvailableSubCommands() {
		fmt.Fprint(out, "\nCommands:\n")
	}
	for _, each := range command.Commands() {
		if each.IsAvailableCommand() {
			fmt.Fprintf(out, "  %-11s %s\n", each.Name(), ui.Hanging(each.Short, 14, helpWidth))
		}
	}
	fmt.Fprintf(out, "\nFlags:\n%s", command.LocalFlags().FlagUsagesWrapped(helpWidth))
	if command.HasAvailableInheritedFlags() {
		fmt.Fprintf(out, "\nFlags of every command:\n%s", command.InheritedFlags().FlagUsagesWrapped(helpWidth))
	}
}
