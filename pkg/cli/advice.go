package cli

import (
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// advised matches the kubejet commands in advice that need an inventory. It leaves out reset, which is too destructive to offer ready to paste.
var advised = regexp.MustCompile("`kubejet (access|addon|apply|certs|doctor|encryption|etcd|history|inventory|kubeconfig|mirror|node|plan|preflight|status|upgrade)\\b[^`]*`")

// typeable adds this run's -i flags to each command in the advice, so that a person can paste it.
// Off a terminal, where width is 0, the advice stays as the manual has it.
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
