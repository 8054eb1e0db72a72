package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

func (a *app) statusCommand() *cobra.Command {
	var detailed bool
	var description string
	command := &cobra.Command{
		Use: "status", Args: cobra.NoArgs, Annotations: withMetrics,
		Short:   "Say whether the cluster is well, and what to do next",
		Example: "  kubejet status -i mycluster",
		RunE: a.reading(func(ctx context.Context, c engine.Command) error {
			status, err := op.ReadStatus(ctx, c)
			if err != nil {
				return err
			}
			a.report.statusReport, a.report.pending = &statusReport{status}, detailed && (len(status.Mending) > 0 || !status.Healthy)
			shown, columns := *status, width(a.streams.Out)
			shown.Next = typeable(status.Next, a.sources, columns)
			a.say("%s", ui.Status(&shown, columns, a.verbosity > 0))
			if description == "" {
				return nil
			}
			return a.describe(ctx, c, description)
		}),
	}
	command.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 4 if a node is unwell or anything has drifted")
	command.Flags().StringVar(&description, "describe", "", "also write a `file` with no address or secret, from which a bundle can be made")
	return command
}

func (a *app) describe(ctx context.Context, c engine.Command, path string) error {
	if old, err := os.ReadFile(path); err == nil && len(old) > 0 && !strings.Contains(string(old), "kubejet_site:") {
		return fileExists(path + " exists, and is not a site's description")
	}
	content, err := op.Describe(ctx, c)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, content, 0o644); err != nil {
		return unwritable("description", err)
	}
	a.report.Files = []string{path}
	a.say("\nWrote %s. Outside the site, `kubejet bundle create -i %s FILE` makes a bundle from it.\n", path, filepath.Base(path))
	return nil
}
