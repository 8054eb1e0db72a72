package run

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const evidenceLines = 12

// explain makes sure that whatever a step returns names the host, the cause and a next step.
func explain(failed *step.Step, err error) []*fail.Problem {
	var problems []*fail.Problem
	for _, found := range fail.List(err) {
		problem := *found
		problem.Kind = fail.Midway
		problem.Host = cmp.Or(problem.Host, failed.Host)
		if problem.ID == "" {
			problem.ID = "step-failed"
			problem.Cause, problem.Detail = "could not "+failed.Title, evidence(found.Err)
			problem.Next = "Correct what the lines above name, then run the same command again."
		}
		problems = append(problems, &problem)
	}
	return problems
}

func evidence(err error) string {
	exit, isExit := errors.AsType[*remote.ExitError](err)
	if !isExit {
		return fmt.Sprint(err)
	}
	lines := strings.Split(strings.TrimSpace(exit.Stderr), "\n")
	return cmp.Or(strings.Join(lines[max(0, len(lines)-evidenceLines):], "\n"), fmt.Sprintf("%s ended with exit code %d", exit.Name, exit.Code))
}
