package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"aead.dev/minisign"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/supply"
)

type creation struct {
	supply.Order
	base, split, keyFile, passwordFile string
}

func orderFlags(command *cobra.Command, order *supply.Order) {
	command.Flags().StringVar(&order.From, "from", "", "include the upgrade from this running `version`")
	command.Flags().StringVar(&order.To, "to", "", "the `version` or minor to get to, in place of kube_version")
	command.Flags().StringSliceVar(&order.Architectures, "arch", nil, "amd64, arm64 or both; amd64 by default")
}

func (a *app) createCommand() *cobra.Command {
	var c creation
	command := &cobra.Command{
		Use: "create FILE", Args: arguments,
		Short: "Download all that an inventory needs into one file",
		Long: "Download all that an inventory needs into one file. It contacts no host, and needs no vault password.\n" +
			"-i also takes the description that `kubejet status --describe` writes.",
		Example: "  kubejet bundle create -i mycluster site.tar\n  kubejet bundle create -i mycluster --from 1.32.4 --base site.tar upgrade.tar",
		RunE: a.command(func(ctx context.Context, args []string) error {
			ctx, cancel := a.interruptible(ctx)
			defer cancel()
			return a.create(ctx, args[0], c)
		}),
	}
	orderFlags(command, &c.Order)
	command.Flags().BoolVar(&c.Public, "public", false, "download from the projects' own servers, whatever mirror the inventory names")
	command.Flags().StringVar(&c.base, "base", "", "leave out what this earlier `bundle` has")
	command.Flags().StringVar(&c.split, "split", "", "write parts of at most this `size`, such as 4GB or 700MiB")
	command.Flags().StringVar(&c.keyFile, "sign-key", "", "sign with this minisign secret key `file`")
	command.Flags().StringVar(&c.passwordFile, "sign-key-password-file", "", "`file` with that key's password")
	return command
}

func (c creation) partSize() (int64, error) {
	if c.split == "" {
		return 0, nil
	}
	size, err := humanize.ParseBytes(c.split)
	// A comma would be taken for a separator of thousands.
	if err != nil || size < 1024 || size > 1<<60 || strings.Contains(c.split, ",") {
		return 0, usage("--split is "+c.split, "Write a size with its unit, like 4GB, 4.7GB or 700MiB.")
	}
	return int64(size), nil
}

func (a *app) create(ctx context.Context, path string, c creation) error {
	partSize, err := c.partSize()
	if err != nil {
		return err
	}
	inventory, err := a.offlineInventory(ctx)
	if err == nil {
		c.Site, err = inventory.Site()
	}
	if err != nil {
		return err
	}
	artifacts, err := supply.List(inventory, c.Order)
	if err != nil {
		return err
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return usage("there is no folder "+filepath.Dir(path), "Create it, or name another file.")
	}
	if err := bundle.CheckReplaceable(path); err != nil {
		return err
	}
	var base *bundle.Bundle
	if c.base != "" {
		set, err := a.openBundles(ctx, c.base)
		if err != nil {
			return err
		}
		defer set.Close()
		if base = set[0]; base.IsAt(path) {
			return usage("the new bundle would replace its base", "Give it another name.")
		}
	}
	key, err := a.signingKey(ctx, c)
	if err != nil {
		return err
	}
	a.openLog()
	store := a.store()
	if err := artifacts.AddAddons(ctx, inventory, c.Order, store, a.emit); err != nil {
		return err
	}
	draft, err := supply.Collect(ctx, artifacts, store, base, buildVersion().Version, a.emit)
	if err != nil {
		return err
	}
	a.emit(event.Event{Kind: event.Phase, Text: "Writing " + path})
	draft.Key = key
	if a.report.Files, err = draft.Write(ctx, path, partSize); err != nil && fail.List(err)[0].ID == "" {
		return &fail.Problem{ID: "bundle-unwritable", Cause: "cannot write the bundle: " + err.Error(), Next: "Make room or name another folder, then run the same command again."}
	} else if err != nil {
		return err
	}
	written, err := bundle.Open(ctx, path, nil)
	if err != nil {
		return err
	}
	defer written.Close()
	a.report.Bundle = newBundleReport(written)
	a.say("Wrote and verified %s: %s\n", strings.Join(a.report.Files, ", "), summary(written))
	return nil
}

func (a *app) signingKey(ctx context.Context, c creation) (*minisign.PrivateKey, error) {
	if c.keyFile == "" {
		return nil, nil
	}
	return bundle.ReadSecretKey(c.keyFile, func() (string, error) {
		if c.passwordFile == "" && !a.interactive() {
			return "", usage(c.keyFile+" has a password, and there is no terminal to ask for it", "Give --sign-key-password-file.")
		}
		return a.password(ctx, c.passwordFile, true, "Password of "+c.keyFile)
	})
}
