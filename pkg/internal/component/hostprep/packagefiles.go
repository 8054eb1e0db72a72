package hostprep

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

var enterpriseRelease = regexp.MustCompile(`\.el(\d+)[._]`)

// packageFiles are those of kubejet_extra_files that fit the host, going by their names.
func packageFiles(t converge.Target) []spec.Artifact {
	endings := []string{"." + t.Seen.Machine + ".rpm", ".noarch.rpm"}
	if t.Seen.Family == facts.Debian {
		endings = []string{"_" + t.Seen.Arch() + ".deb", "_all.deb"}
	}
	return lists.Reject(t.Cluster.ExtraFiles, func(file spec.Artifact) bool {
		major, _, _ := strings.Cut(t.Seen.OSVersion, ".")
		if release := enterpriseRelease.FindStringSubmatch(file.Name); release != nil && release[1] != major {
			return true
		}
		return !strings.HasSuffix(file.Name, endings[0]) && !strings.HasSuffix(file.Name, endings[1])
	})
}

// lacking returns the packages of the missing tools for which files has no package file.
func lacking(tools converge.Tools, files []spec.Artifact) []string {
	return slices.DeleteFunc(tools.Packages(), func(name string) bool {
		// On RHEL 9 it is iptables-nft that provides iptables.
		named := regexp.MustCompile("^" + regexp.QuoteMeta(name) + `(-nft)?[_-]\d`)
		return slices.ContainsFunc(files, func(file spec.Artifact) bool { return named.MatchString(file.Name) })
	})
}

func fromFiles(t converge.Target, tools converge.Tools, files []spec.Artifact) step.Plan {
	do := func(ctx context.Context, job *step.Job, verb string) error {
		// The folder is under /run, because the "try" verb runs during preflight, which must leave nothing on a disk.
		const folder = "/run/kubejet-packages"
		defer job.Do(context.WithoutCancel(ctx), `rm -rf "$1"`, folder) //nolint:errcheck // A reboot clears it too.
		var paths []string
		for _, file := range files {
			if err := job.Store.Fetch(ctx, file, t.Origin(job.Env)); err != nil {
				return err
			}
			content, err := job.Store.Open(file)
			if err != nil {
				return err
			}
			paths = append(paths, folder+"/"+file.Name)
			if err := errors.Join(job.Host.Upload(ctx, paths[len(paths)-1], 0o644, content), content.Close()); err != nil {
				return err
			}
		}
		err := job.DoScript(ctx, "package-files", nil, slices.Concat([]string{verb, string(t.Seen.Family)}, paths)...)
		if exit, failed := errors.AsType[*remote.ExitError](err); failed {
			problem := tools.Problem()
			problem.Cause, problem.Detail = problem.Cause+", and the package files cannot be installed", strings.TrimSpace(exit.Stderr)
			problem.Next = "List what they depend on in kubejet_extra_files too, in the versions of this host's release."
			return problem
		}
		return err
	}
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	return step.Plan{{
		Name: "packages", Host: t.Name, Title: "install the missing base tools", Provides: t.Conditions(step.BaseToolsPresent),
		Changes: []step.Change{{Action: step.Create, What: strings.Join(tools.Packages(), ", ") + ", from kubejet_extra_files, with whichever of these it lacks: " + strings.Join(names, ", ")}},
		Try:     func(ctx context.Context, job *step.Job) error { return do(ctx, job, "try") },
		Run:     func(ctx context.Context, job *step.Job) error { return do(ctx, job, "install") },
	}}
}
