package cli

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/ops"
)

func (a *app) certsCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check", Args: cobra.NoArgs,
		Short:   "List the certificates on the hosts, and those that the servers show",
		Long:    "List the certificates on the hosts, and those that the servers show.\nIt exits 4 if one is near its end or past it, or could not be seen.",
		Example: "  kubejet certs check -i mycluster",
		RunE: a.reading(func(ctx context.Context, session *ops.Session) error {
			rows, well, err := session.CheckCertificates(ctx)
			if err != nil {
				return err
			}
			a.report.Certificates, a.report.pending = rows, !well
			var out strings.Builder
			table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "HOST\tCERTIFICATE\tEXPIRES\tSTATE")
			for _, row := range rows {
				expires := "-"
				if !row.Expires.IsZero() {
					expires = row.Expires.UTC().Format(time.DateOnly)
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", row.Host, row.Name, expires, row.State)
			}
			table.Flush()
			a.say("%s", out.String())
			return nil
		}),
	}
}

func (a *app) certsRenewCommand() *cobra.Command {
	var options changeFlags
	command := &cobra.Command{
		Use: "renew", Args: cobra.NoArgs,
		Short:   "Renew the certificates of the control planes, etcd and the kubelets",
		Example: "  kubejet certs renew -i mycluster",
		RunE: a.connected(func(ctx context.Context, session *ops.Session, _ []string) error {
			return a.change(ctx, session, session.RenewCertificates, options, a.confirmation(ctx))
		}),
	}
	options.register(command)
	return command
}
