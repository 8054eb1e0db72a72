package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

type inventorySummary struct {
	ControlPlanes int    `json:"control_planes"`
	Nodes         int    `json:"nodes"`
	Version       string `json:"version"`
	Network       string `json:"network"`
}

func (a *app) checkCommand() *cobra.Command {
	var existing bool
	command := &cobra.Command{
		Use: "check", Args: cobra.NoArgs,
		Short:   "Validate the inventory",
		Example: "  kubejet inventory check -i mycluster\n  kubejet inventory check -i mycluster --existing",
		RunE: a.command(func(ctx context.Context, _ []string) error {
			inventory, err := a.groupedInventory(ctx, resolve.Options{})
			if err != nil {
				return err
			}
			if err := a.addBundledCatalogues(inventory); err != nil {
				return err
			}
			a.report.ContentHash = op.ContentHash(inventory)
			cluster, warnings, takeOverErr := inventory.CheckExisting(adopt.AssumedSite())
			a.report.Verdicts = &verdicts{Existing: takeOverErr == nil}
			if err = takeOverErr; !existing {
				cluster, warnings, err = checkForNewCluster(inventory)
				a.report.Verdicts.New = new(err == nil)
			}
			if a.stop.Err() != nil {
				return context.Cause(a.stop)
			}
			a.warn(warnings)
			if err != nil && takeOverErr == nil {
				a.say("kubejet can take over the cluster that kubespray built from this inventory, as it is. The errors below concern only a new cluster.\n")
			}
			if err != nil {
				return err
			}
			a.warn(preflight.EndOfLife(cluster, time.Now()))
			summary := inventorySummary{len(inventory.ControlPlanes()), len(inventory.Names()), cluster.Version.Tag(), cluster.Network.Plugin}
			a.report.Inventory = &summary
			a.say("The inventory is valid: %s, %s, Kubernetes %s, network %s.\n",
				ui.Count(summary.Nodes, "node"), ui.Count(summary.ControlPlanes, "control plane"), summary.Version, summary.Network)
			if takeOverErr == nil {
				a.say("kubejet can take over a cluster that kubespray built from it.\n")
			} else {
				a.say("That holds for a new cluster. For one that kubespray built from it, `kubejet inventory check --existing` finds errors.\n")
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&existing, "existing", false, "judge it for the cluster that kubespray built from it")
	return command
}

// verdicts say what the inventory is good for. With --existing, a new cluster is not judged.
type verdicts struct {
	New      *bool `json:"new,omitempty"`
	Existing bool  `json:"existing"`
}

func checkForNewCluster(inventory *resolve.Inventory) (*spec.Cluster, []*fail.Problem, error) {
	cluster, warnings, err := inventory.Check()
	refusable, variablesErr := inventory.CheckVariables(inventory.Names(), resolve.Reviewing)
	return cluster, append(warnings, refusable...), errors.Join(err, variablesErr, op.CheckAddons(inventory))
}

func (a *app) showCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "show", Args: cobra.NoArgs,
		Short:   "Print the groups and each host's resolved variables",
		Example: "  kubejet inventory show -i mycluster --limit worker1",
		RunE: a.command(func(ctx context.Context, _ []string) error {
			inventory, err := a.readInventory(ctx, resolve.Options{})
			if err != nil {
				return err
			}
			mask := ui.Mask
			if a.report.revealing {
				mask = ""
			}
			listing, warnings, err := inventory.List(a.limit, mask)
			if a.stop.Err() != nil {
				return context.Cause(a.stop)
			}
			if a.warn(warnings); err != nil {
				return err
			}
			a.report.own = listing
			if a.format != jsonFormat && a.report.revealing {
				_, err = a.streams.Out.Write(render.YAML(listing))
			} else if a.format != jsonFormat {
				a.say("%s", render.YAML(listing))
			}
			return err
		}),
	}
	command.Flags().BoolVar(&a.report.revealing, "show-secrets", false, "print passwords and vaulted values too")
	return command
}
