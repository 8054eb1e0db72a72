package hostprep

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// PlanPackages installs the base tools that a blank host lacks. With none missing, no package manager is ever called.
func PlanPackages(t converge.Target) step.Plan {
	tools := t.MissingTools()
	if len(tools.Missing) == 0 || !t.CanInstallTools() {
		return nil
	}
	if files := packageFiles(t); len(files) > 0 && len(lacking(tools, files)) == 0 {
		return fromFiles(t, tools, files)
	}
	args := slices.Concat([]string{string(t.Seen.Family)}, tools.Packages())
	return step.Plan{{
		Name: "packages", Host: t.Name, Title: "install the missing base tools", Provides: t.Conditions(step.BaseToolsPresent),
		Changes: []step.Change{{Action: step.Create, What: strings.Join(tools.Packages(), ", ") + ", from the host's package repository"}},
		Try: func(ctx context.Context, job *step.Job) error {
			if t.Cluster.Delivery == spec.Bundled {
				problem := tools.Problem()
				problem.Cause += ", and the bundle has no package of " + strings.Join(lacking(tools, packageFiles(t)), ", ")
				problem.Next += " Or list the package files in kubejet_extra_files, and have the bundle made again."
				return problem
			}
			err := job.DoScript(ctx, "packages", proxyLines(t.HTTPProxy), append([]string{"try"}, args...)...)
			if _, failed := errors.AsType[*remote.ExitError](err); !failed {
				return err
			}
			problem := tools.Problem()
			problem.Cause += ", and no package repository offers them"
			problem.Next = "Give the host a repository, or list the package files in kubejet_extra_files. " + problem.Next
			return problem
		},
		Run: func(ctx context.Context, job *step.Job) error {
			return job.DoScript(ctx, "packages", proxyLines(t.HTTPProxy), append([]string{"install"}, args...)...)
		},
	}}
}

// proxyLines go to the script's standard input, since a proxy's URL may hold a password.
func proxyLines(proxy spec.HTTPProxy) io.Reader {
	return strings.NewReader(proxy.HTTP + "\n" + proxy.HTTPS + "\n" + proxy.NoProxy + "\n")
}
