package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/ops"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

// reading wraps an action that changes nothing, and so may be interrupted anywhere.
func (a *app) reading(do func(context.Context, *ops.Session) error) func(*cobra.Command, []string) error {
	return a.connected(func(ctx context.Context, session *ops.Session, _ []string) error {
		ctx, cancel := a.interruptible(ctx)
		defer cancel()
		return do(ctx, session)
	})
}

func (a *app) planCommand() *cobra.Command {
	var detailed bool
	command := &cobra.Command{
		Use: "plan", Args: cobra.NoArgs,
		Short:   "Show what apply would do, with diffs",
		Example: "  kubejet plan -i mycluster --detailed-exitcode",
		RunE: a.reading(func(ctx context.Context, session *ops.Session) error {
			proposal, err := session.Look(ctx, session.Apply)
			if err != nil {
				return err
			}
			a.showPlan(proposal)
			a.report.planReport, a.report.pending = newPlanReport(ops.Result{Proposal: proposal}), detailed && len(proposal.Plan) > 0
			return nil
		}),
	}
	command.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 4 if there is anything to do")
	return command
}

func (a *app) preflightCommand() *cobra.Command {
	return &cobra.Command{
		Use: "preflight", Args: cobra.NoArgs,
		Short:   "Check the hosts and the mirror, and change nothing",
		Example: "  kubejet preflight -i mycluster",
		RunE: a.reading(func(ctx context.Context, session *ops.Session) error {
			proposal, err := session.Preflight(ctx, session.Apply)
			if err == nil {
				a.say("All checks passed on %s.\n", ui.Count(len(proposal.Scope.Targets), "host"))
			}
			return err
		}),
	}
}

func (a *app) kubeconfigCommand() *cobra.Command {
	return &cobra.Command{
		Use: "kubeconfig", Args: cobra.NoArgs,
		Short:   "Print an admin kubeconfig that works from this machine",
		Example: "  (umask 077; kubejet kubeconfig -i mycluster > admin.conf)\n  kubectl --kubeconfig admin.conf get nodes",
		RunE: a.reading(func(ctx context.Context, session *ops.Session) error {
			kubeconfig, err := session.Kubeconfig(ctx)
			if err != nil {
				return err
			}
			// It bypasses say, which would put the key into the log.
			a.report.Kubeconfig, a.report.revealing = string(kubeconfig), true
			if a.format != jsonFormat {
				_, err = a.streams.Out.Write(kubeconfig)
			}
			return err
		}),
	}
}

func (a *app) statusCommand() *cobra.Command {
	var detailed bool
	var description string
	command := &cobra.Command{
		Use: "status", Args: cobra.NoArgs,
		Short:   "Show the nodes, their versions, etcd, certificates and drift",
		Example: "  kubejet status -i mycluster",
		RunE: a.reading(func(ctx context.Context, session *ops.Session) error {
			status, err := session.Status(ctx)
			if err != nil {
				return err
			}
			drifted := len(status.Drift) > 0 || slices.ContainsFunc(status.Nodes, func(n ops.NodeStatus) bool { return len(n.Drift) > 0 })
			a.report.statusReport, a.report.pending = &statusReport{status}, detailed && (drifted || !status.Healthy)
			a.say("%s", statusTable(status))
			if drifted {
				a.say("\n`kubejet plan` shows the drift, and `kubejet apply` mends it.\n")
			}
			if description == "" {
				return nil
			}
			return a.describe(ctx, session, description)
		}),
	}
	command.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 4 if a node is unwell or anything has drifted")
	command.Flags().StringVar(&description, "describe", "", "also write a `file` with no address or secret, from which a bundle can be made")
	return command
}

func (a *app) describe(ctx context.Context, session *ops.Session, path string) error {
	if old, err := os.ReadFile(path); err == nil && len(old) > 0 && !strings.Contains(string(old), "kubejet_site:") {
		return &fail.Problem{Kind: fail.Refused, ID: "file-exists", Cause: path + " exists, and is not a site's description", Next: "Name another file."}
	}
	content, err := session.Describe(ctx)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, content, 0o644); err != nil {
		return usage("cannot write the description: "+err.Error(), "Name a file in a folder that you can write.")
	}
	a.report.Files = []string{path}
	a.say("\nWrote %s. Outside the site, `kubejet bundle create -i %s FILE` makes a bundle from it.\n", path, filepath.Base(path))
	return nil
}

func statusTable(status *ops.Status) string {
	var out strings.Builder
	if status.Installed {
		fmt.Fprintf(&out, "Identity %s, Kubernetes %s, network %s", status.Identity, status.Version, cmp.Or(status.Network, "unknown"))
		if status.BuiltBy != "" {
			out.WriteString(", built by " + status.BuiltBy)
		}
		out.WriteString("\n\n")
	} else {
		out.WriteString("No cluster is installed yet.\n\n")
	}
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tROLE\tADDRESS\tSTATE\tVERSION\tETCD\tCERTS\tDRIFT")
	for _, node := range status.Nodes {
		state, certificates, drift := node.State, "-", "-"
		if node.Cordoned {
			state += ",cordoned"
		}
		if node.InInventory && !node.Reachable {
			state += ",no SSH"
		}
		if !node.CertificatesExpire.IsZero() {
			certificates = fmt.Sprintf("%.0fd", time.Until(node.CertificatesExpire).Hours()/24)
		}
		if node.Drift != nil {
			drift = cmp.Or(strings.Join(node.Drift, ","), "none")
		}
		fmt.Fprintln(table, strings.Join([]string{
			node.Name, node.Role, cmp.Or(node.Address, "-"), state, cmp.Or(node.Version, "-"), cmp.Or(node.Etcd, "-"), certificates, drift,
		}, "\t"))
	}
	table.Flush()
	if len(status.Drift) > 0 {
		fmt.Fprintf(&out, "\nDrift in the cluster's own objects: %s\n", strings.Join(status.Drift, ", "))
	}
	return out.String()
}
