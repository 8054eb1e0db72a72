package cli

import (
	"cmp"
	"context"
	_ "embed"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/module"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
)

type versionReport struct {
	Version    string          `json:"version"`
	Commit     string          `json:"commit,omitempty"`
	Kubernetes kubernetesRange `json:"kubernetes"`
}

type kubernetesRange struct {
	Oldest        string `json:"oldest"`
	Newest        string `json:"newest"`
	OldestInstall string `json:"oldest_install"`
	Default       string `json:"default"`
}

// archived is the commit, filled in by `git archive`. A tree from such an archive has no other record of its commit.
//
//go:embed commit.txt
var archived string

func buildVersion() *versionReport {
	minors := catalogue.Minors()
	report := &versionReport{Kubernetes: kubernetesRange{minors[0], minors[len(minors)-1], catalogue.OldestInstall.Line(), catalogue.DefaultVersion()}}
	build, stamped := debug.ReadBuildInfo()
	if !stamped {
		build = &debug.BuildInfo{}
	}
	report.Version, report.Commit = origin(build, archived)
	return report
}

// origin returns the version and the commit from the build info. `go install` of a tag records no commit, so the tag is used in its place.
func origin(build *debug.BuildInfo, archived string) (version, commit string) {
	const untold = "(devel)"
	main := build.Main
	if i := slices.IndexFunc(build.Deps, func(dep *debug.Module) bool { return dep.Path == "github.com/kubejet/kubejet" }); i >= 0 {
		main, build = *build.Deps[i], &debug.BuildInfo{}
	}
	version = cmp.Or(main.Version, untold)
	if i := slices.IndexFunc(build.Settings, func(s debug.BuildSetting) bool { return s.Key == "vcs.revision" }); i >= 0 {
		return version, build.Settings[i].Value
	}
	if revision, err := module.PseudoVersionRev(version); err == nil {
		return version, revision
	}
	if version != untold {
		return version, version
	}
	if commit, described, _ := strings.Cut(strings.TrimSpace(archived), " "); !strings.HasPrefix(commit, "$") {
		return cmp.Or(described, untold), commit
	}
	return version, ""
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Args: cobra.NoArgs,
		Short:   "Print kubejet's version and the Kubernetes versions that it knows",
		Example: "  kubejet version",
		RunE: a.command(func(context.Context, []string) error {
			version := buildVersion()
			a.report.versionReport = version
			a.say("kubejet %s\ncommit %s\n", version.Version, cmp.Or(version.Commit, "unknown"))
			a.say("Kubernetes %s; a new cluster is %s or later, and %s by default\n", catalogue.Range(), version.Kubernetes.OldestInstall, version.Kubernetes.Default)
			return nil
		}),
	}
}
