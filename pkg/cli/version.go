package cli

import (
	"context"
	"runtime/debug"

	"github.com/spf13/cobra"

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

// buildVersion comes from what the Go toolchain stamps into every binary.
func buildVersion() *versionReport {
	minors := catalogue.Minors()
	report := &versionReport{
		Version: "(devel)", Kubernetes: kubernetesRange{minors[0], minors[len(minors)-1], catalogue.OldestInstall.Line(), catalogue.DefaultVersion()},
	}
	if build, stamped := debug.ReadBuildInfo(); stamped && build.Main.Version != "" {
		report.Version = build.Main.Version
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				report.Commit = setting.Value
			}
		}
	}
	return report
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Args: cobra.NoArgs,
		Short:   "Print kubejet's version and the Kubernetes versions that it knows",
		Example: "  kubejet version",
		RunE: a.command(func(context.Context, []string) error {
			version := buildVersion()
			a.report.versionReport = version
			a.say("kubejet %s\n", version.Version)
			if version.Commit != "" {
				a.say("commit %s\n", version.Commit)
			}
			a.say("Kubernetes %s; a new cluster is %s or later, and %s by default\n", catalogue.Range(), version.Kubernetes.OldestInstall, version.Kubernetes.Default)
			return nil
		}),
	}
}
