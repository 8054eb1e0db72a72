package cli

import (
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// advised finds the commands in advice that need an inventory. It leaves out reset, which should not be one paste away.
var advised = regexp.MustCompile("`kubejet (addon|apply|certs|doctor|etcd|inventory|kubeconfig|mirror|node|plan|preflight|status|upgrade)\\b[^`]*`")

// typeable gives each command in the advice this run's -i, for a person to paste. Off a terminal, where the width is 0, it stays as the manual has it.
func typeable(advice string, sources []string, width int) string {
	if width == 0 {
		return advice
	}
	return advised.ReplaceAllStringFunc(advice, func(command string) string {
		command = strings.TrimSuffix(command, "`")
		for _, source := range sources {
			command += " -i " + shellescape.Quote(source)
		}
		return command + "`"
	})
}

func (a *app) withTypeable(problem *fail.Problem) *fail.Problem {
	shown := *problem
	shown.Next = typeable(problem.Next, a.sources, width(a.streams.Err))
	return &shown
}
