package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/component/addons"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

func (a *app) addonListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Args: cobra.NoArgs,
		Short:   "Show the add-ons of the inventory and of the cluster",
		Example: "  kubejet addon list -i mycluster",
		RunE: a.reading(func(ctx context.Context, c engine.Command) (err error) {
			if a.report.Addons, err = op.ListAddons(ctx, c); err == nil {
				a.say("%s", addonTable(a.report.Addons))
			}
			return err
		}),
	}
}

func addonTable(rows []addons.Row) string {
	if len(rows) == 0 {
		return "There are no add-ons. Put HelmRelease files or plain manifests into the folder addons, beside the inventory.\n"
	}
	shown := ui.NewTable("ADD-ON", "STATE", "CHART", "REVISION", "FROM")
	for _, row := range rows {
		chart, revision := "-", "-"
		if row.Revision > 0 {
			chart, revision = row.Chart+" "+row.ChartVersion, strconv.Itoa(row.Revision)
		} else if row.Plain {
			chart = "(plain manifests)"
		}
		shown.Add(row.Name, string(row.State), chart, revision, cmp.Or(row.Source, "-"))
	}
	if slices.ContainsFunc(rows, func(row addons.Row) bool { return row.State == addons.Unowned }) {
		return shown.String() + "\nWhat is foreign was installed by kubespray or by hand, and kubejet leaves it alone.\n`kubejet addon adopt NAME` takes over one that it has a release for.\n"
	}
	return shown.String()
}

func (a *app) addonApplyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "apply", Args: cobra.NoArgs,
		Short:   "Install, upgrade and mend the add-ons, and nothing else",
		Example: "  kubejet addon apply -i mycluster --dry-run\n  kubejet addon apply -i mycluster",
	}
	return a.changing(command, func(_ context.Context, _ []string) engine.Operation {
		return op.Apply{AddonsOnly: true}
	})
}

func (a *app) addonAdoptCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "adopt NAME...", Args: arguments,
		Short:   "Take over add-ons that kubespray installed, with their data and addresses",
		Example: "  kubejet addon adopt -i mycluster metallb --dry-run\n  kubejet addon adopt -i mycluster metallb cert-manager",
	}
	return a.changing(command, func(_ context.Context, args []string) engine.Operation {
		return op.Apply{AddonsOnly: true, HandOver: args}
	})
}

func (a *app) addonRemoveCommand() *cobra.Command {
	var acceptDataLoss bool
	command := &cobra.Command{
		Use: "remove NAME...", Args: arguments,
		Short:   "Uninstall add-ons",
		Example: "  kubejet addon remove -i mycluster argocd\n  kubejet addon remove -i mycluster istio-system/istiod",
	}
	command.Flags().BoolVar(&acceptDataLoss, "accept-data-loss", false, "go on although volumes, namespaces or custom objects are lost")
	return a.changing(command, func(_ context.Context, args []string) engine.Operation {
		return op.RemoveAddons{Names: nodeNames(args), AcceptDataLoss: acceptDataLoss}
	})
}
