package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

func (a *app) certsCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check", Args: cobra.NoArgs,
		Short:   "List the certificates on the hosts, and those that the servers show",
		Long:    "List the certificates on the hosts, and those that the servers show.\nIt exits 4 if one is near its end or past it, or could not be seen. For a CA, near is half a year.",
		Example: "  kubejet certs check -i mycluster",
		RunE: a.reading(func(ctx context.Context, c engine.Command) error {
			rows, well, err := op.CheckCertificates(ctx, c)
			if err != nil {
				return err
			}
			a.report.Certificates, a.report.pending = rows, !well
			shown := ui.NewTable("HOST", "CERTIFICATE", "EXPIRES", "STATE")
			for _, row := range rows {
				expires := "-"
				if !row.Expires.IsZero() {
					expires = row.Expires.UTC().Format(time.DateOnly)
				}
				shown.Add(row.Host, row.Name, expires, row.State)
			}
			a.say("%s", shown)
			return nil
		}),
	}
}

func (a *app) certsRenewCommand() *cobra.Command {
	var renewal op.Renew
	command := &cobra.Command{
		Use: "renew", Args: cobra.NoArgs,
		Short:   "Renew the certificates of the control planes, etcd and the kubelets",
		Example: "  kubejet certs renew -i mycluster\n  kubejet certs renew -i mycluster --ca",
	}
	command.Flags().BoolVar(&renewal.CA, "ca", false, "also extend the CAs, with the keys that they have; this restarts the pods that use the API")
	return a.changing(command, func(_ context.Context, _ []string) engine.Operation {
		return renewal
	})
}

func (a *app) rotateCACommand() *cobra.Command {
	command := &cobra.Command{
		Use: "rotate-ca", Args: cobra.NoArgs,
		Short: "Replace the CAs and the service accounts' key, as after a leak",
		Long: "Replace the CAs and the service accounts' key, as after a leak. Afterwards no credential that the cluster issued before works.\n" +
			"The plan lists the pods that it restarts. The same command goes on where a run has stopped.",
		Example: "  kubejet certs rotate-ca -i mycluster --dry-run\n  kubejet certs rotate-ca -i mycluster",
	}
	return a.changing(command, func(_ context.Context, _ []string) engine.Operation {
		return op.RotateCA{}
	})
}

func (a *app) rotateKeyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "rotate", Args: cobra.NoArgs,
		Short:   "Encrypt all Secrets with a new key, and forget the old one",
		Example: "  kubejet encryption rotate -i mycluster",
	}
	return a.changing(command, func(_ context.Context, _ []string) engine.Operation {
		return op.RotateKey{}
	})
}
