package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/supply"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

func (a *app) mirrorCheckCommand() *cobra.Command {
	order := supply.Order{UsualBuild: true}
	command := &cobra.Command{
		Use: "check", Args: cobra.NoArgs,
		Short: "List what the mirror lacks for this inventory",
		Long: "List what the mirror lacks for this inventory, as seen from this machine. It exits 4 if that is anything.\n" +
			"With --to and no --from, it asks the hosts which versions run. It also asks them if the mirror lacks a file that only old hosts need.",
		Example: "  kubejet mirror check -i mycluster\n  kubejet mirror check -i mycluster --to 1.34",
		RunE: func(command *cobra.Command, args []string) error {
			if order.To != "" && order.From == "" {
				return a.reading(func(ctx context.Context, c engine.Command) (err error) {
					if order.Site, err = op.Running(ctx, c); err != nil {
						return err
					}
					return a.checkMirror(ctx, c.Inventory, order)
				})(command, args)
			}
			return a.command(func(ctx context.Context, _ []string) error {
				ctx, cancel := a.interruptible(ctx)
				defer cancel()
				inventory, err := a.offlineInventory(ctx)
				if err != nil {
					return err
				}
				return a.checkMirror(ctx, inventory, order)
			})(command, args)
		},
	}
	orderFlags(command, &order)
	return command
}

func (a *app) checkMirror(ctx context.Context, inventory *resolve.Inventory, order supply.Order) error {
	artifacts, err := supply.List(inventory, order)
	if err != nil {
		return err
	}
	// Use an empty store, since a cached chart would hide that the mirror lacks it.
	scratch, err := os.MkdirTemp("", "kubejet-charts-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := artifacts.AddAddons(ctx, inventory, order, artifact.NewStore(scratch), a.emit); err != nil {
		return err
	}
	rows, err := supply.CheckMirror(ctx, artifacts, a.emit)
	if err != nil {
		return err
	}
	if len(order.Site.Sorts) == 0 || len(order.Architectures) > 0 {
		static, err := a.checkStaticBuild(ctx, inventory, order, artifacts)
		if err != nil {
			return err
		}
		rows = append(rows, static...)
	}
	missing := lists.Reject(rows, func(row supply.MirrorItem) bool { return row.State == supply.Present })
	if a.report.Mirror, a.report.pending = rows, len(missing) > 0; len(missing) == 0 {
		a.say("The mirror has all %d files and images for Kubernetes %s.\n", len(rows), artifacts.To)
		return nil
	}
	var advice strings.Builder
	shown := ui.NewTable("PROBLEM", "ITEM", "SOURCE")
	for i, row := range missing {
		shown.Add(row.State, row.Name, row.Source)
		if !slices.ContainsFunc(missing[:i], func(other supply.MirrorItem) bool { return other.State == row.State && other.Kind == row.Kind }) {
			fmt.Fprintf(&advice, "\n%s, as with %s:\n%s\n", row.State, row.Name, ui.Indent(strings.TrimSpace(row.Detail+"\n"+row.Next), "  "))
		}
	}
	a.say("%s%s\n%d of %d files and images for Kubernetes %s cannot be had from this machine. `kubejet preflight` asks from the hosts.\n",
		shown, advice.String(), len(missing), len(rows), artifacts.To)
	return nil
}

// checkStaticBuild returns the rows for containerd's static build, if the mirror lacks it and a host needs it.
// Few hosts need it, and a mirror filled for kubespray never has it, so the hosts are contacted only if the mirror lacks it.
func (a *app) checkStaticBuild(ctx context.Context, inventory *resolve.Inventory, order supply.Order, usual supply.Artifacts) ([]supply.MirrorItem, error) {
	lacking := func(order supply.Order) ([]supply.MirrorItem, error) {
		artifacts, err := supply.List(inventory, order)
		if err != nil {
			return nil, err
		}
		rows, err := supply.CheckMirror(ctx, artifacts.StaticBuildsBeyond(usual), a.emit)
		return slices.DeleteFunc(rows, func(row supply.MirrorItem) bool { return row.State == supply.Present }), err
	}
	order.UsualBuild = false
	rows, err := lacking(order)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	unasked := a.withCommand(ctx, func(c engine.Command) (err error) {
		order.Site.Sorts, err = op.Sorts(ctx, c)
		return err
	})
	if len(order.Site.Sorts) > 0 {
		order.Architectures = nil
		if needed, err := lacking(order); err != nil || len(needed) > 0 {
			return needed, err
		}
	}
	if unasked != nil && ctx.Err() == nil {
		a.warn([]*fail.Problem{{
			ID: "static-build-unknown", Cause: "the mirror lacks " + rows[0].Source + ", which hosts with a glibc older than 2.34 need, and not all hosts could be asked:",
			Detail: fail.List(unasked)[0].Cause, Next: "If a host is as old as RHEL 8, Ubuntu 20.04 or Debian 11, put that file on the mirror.",
		}})
	}
	return nil, context.Cause(ctx)
}
