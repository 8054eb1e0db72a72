package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
)

func (a *app) statusCommand() *cobra.Command {
	var detailed bool
	var description string
	command := &cobra.Command{
		Use: "status", Args: cobra.NoArgs, Annotations: withMetrics,
		Short:   "Show the nodes, their versions, etcd, certificates and drift",
		Example: "  kubejet status -i mycluster",
		RunE: a.reading(func(ctx context.Context, c engine.Command) error {
			status, err := op.ReadStatus(ctx, c)
			if err != nil {
				return err
			}
			drifted := len(status.Drift) > 0 || slices.ContainsFunc(status.Nodes, func(n op.NodeStatus) bool { return len(n.Drift) > 0 })
			a.report.statusReport, a.report.pending = &statusReport{status}, detailed && (drifted || !status.Healthy)
			a.say("%s", statusTable(status))
			if drifted && status.ApplyRefused {
				a.say("\n`kubejet apply` would refuse to mend the drift. The warnings above say what to do.\n")
			} else if drifted {
				a.say("\n`kubejet plan` shows the drift, and `kubejet apply` mends it.\n")
			}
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

func statusTable(status *op.Status) string {
	var out, notes strings.Builder
	if status.Installed {
		fmt.Fprintf(&out, "Identity %s, Kubernetes %s, network %s", status.Identity, status.Version, cmp.Or(status.Network, "unknown"))
		if status.BuiltBy != "" {
			out.WriteString(", built by " + status.BuiltBy)
		}
		out.WriteString("\n\n")
	} else {
		out.WriteString("No cluster is installed yet.\n\n")
	}
	shown := newTable("NODE", "ROLE", "ADDRESS", "STATE", "VERSION", "ETCD", "CERTS", "DRIFT")
	for _, node := range status.Nodes {
		state, certificates, drift := node.State, "-", "-"
		if node.Cordoned {
			state += ",cordoned"
		}
		if node.InInventory && !node.Reachable {
			state += ",no SSH"
		}
		if away := node.Maintenance; away != nil {
			state = "in maintenance"
			fmt.Fprintf(&notes, "\n%s is in maintenance since %s, by %s: %s\n", node.Name, away.Since.Format("2006-01-02 15:04 UTC"), away.By, away.Reason)
		}
		if !node.CertificatesExpire.IsZero() {
			certificates = fmt.Sprintf("%.0fd", time.Until(node.CertificatesExpire).Hours()/24)
		}
		if node.Drift != nil {
			drift = cmp.Or(strings.Join(node.Drift, ","), "none")
		}
		shown.add(node.Name, node.Role, cmp.Or(node.Address, "-"), state, cmp.Or(node.Version, "-"), cmp.Or(node.Etcd, "-"), certificates, drift)
	}
	out.WriteString(shown.String() + notes.String())
	if len(status.Drift) > 0 {
		fmt.Fprintf(&out, "\nDrift in the cluster's own objects: %s\n", strings.Join(status.Drift, ", "))
	}
	return out.String()
}
