package hostprep

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// PlanPackages installs the base tools that a blank host lacks. With none missing, no package manager is ever called.
func PlanPackages(t converge.Target) step.Plan {
	tools := t.MissingTools()
	if len(tools.Missing) == 0 || !t.CanInstallTools() {
		return nil
	}
	args := slices.Concat([]string{string(t.Seen.Family)}, tools.Packages())
	return step.Plan{{
		Name: "packages", Host: t.Name, Title: "install the missing base tools", Gives: t.Marks(step.BaseToolsPresent),
		Changes: []step.Change{{Action: step.Create, What: strings.Join(tools.Packages(), ", ") + ", from the host's package repository"}},
		Try: func(ctx context.Context, job *step.Job) error {
			_, err := job.Script(ctx, "packages", nil, append([]string{"try"}, args...)...)
			var exit *remote.ExitError
			if !errors.As(err, &exit) {
				return err
			}
			problem := tools.Problem()
			problem.Cause += ", and no package repository offers them"
			problem.Next = "Give the host a repository, or bring the packages. " + problem.Next
			return problem
		},
		Run: func(ctx context.Context, job *step.Job) error {
			_, err := job.Script(ctx, "packages", nil, append([]string{"install"}, args...)...)
			return err
		},
	}}
}
