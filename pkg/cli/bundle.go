package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"aead.dev/minisign"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

type bundleReport struct {
	ID            string        `json:"id"`
	Format        int           `json:"format"`
	Kubernetes    string        `json:"kubernetes"`
	From          string        `json:"from,omitempty"`
	Architectures []string      `json:"architectures"`
	Bases         []string      `json:"bases,omitempty"`
	Signer        string        `json:"signer,omitempty"`
	Bytes         int64         `json:"bytes"`
	Items         []bundleEntry `json:"items"`
}

type bundleEntry struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Arch    string `json:"architecture,omitempty"`
	Path    string `json:"path"`
	Digest  string `json:"digest"`
	Bytes   int64  `json:"bytes"`
	// InBase is set if some or all of the item's content is in a base bundle and not in this one.
	InBase bool `json:"in_base"`
	// baseNote follows the size in the table, and says how much of the item that is.
	baseNote string
}

const allInBase = " (base)"

func newBundleReport(b *bundle.Bundle) *bundleReport {
	report := &bundleReport{b.ID, b.Format, b.Kubernetes, b.From, b.Architectures, b.Bases, b.Signer, b.Size, nil}
	for _, file := range b.Files {
		entry := bundleEntry{Kind: "file", Name: file.Name, Version: file.Version, Arch: file.Arch, Path: file.Path, Digest: file.Digest.String(), Bytes: file.Size}
		if !b.Holds(file.Blob) {
			entry.InBase, entry.baseNote = true, allInBase
		}
		report.Items = append(report.Items, entry)
	}
	for _, image := range b.Images {
		entry := bundleEntry{
			Kind: "image", Name: strings.TrimSuffix(image.Name, ":"+image.Tag), Version: image.Tag, Arch: strings.Join(image.Architectures(), ","),
			Path: image.Path, Digest: image.Root.Digest.String(),
		}
		for _, blob := range image.Blobs() {
			entry.Bytes, entry.InBase = entry.Bytes+blob.Size, entry.InBase || !b.Holds(blob)
		}
		if bytes, all := b.LeftToBase(image); all {
			entry.baseNote = allInBase
		} else if entry.InBase {
			entry.baseNote = " (" + humanize.Bytes(uint64(bytes)) + " in base)"
		}
		report.Items = append(report.Items, entry)
	}
	return report
}

func summary(b *bundle.Bundle) string {
	text := fmt.Sprintf("bundle %s, Kubernetes %s", b.ID, b.Kubernetes)
	if b.From != "" {
		text += " from " + b.From
	}
	text += fmt.Sprintf(" for %s, %s, %s, %s.", strings.Join(b.Architectures, " and "), ui.Count(len(b.Files), "file"), ui.Count(len(b.Images), "image"), humanize.Bytes(uint64(b.Size)))
	if len(b.Bases) > 0 {
		text += "\nIt leaves out what is in the bundle " + strings.Join(b.Bases, " and ") + "."
	}
	return text
}

// openBundles opens and verifies the bundles at paths, and then those of --bundle.
func (a *app) openBundles(ctx context.Context, paths ...string) (set bundle.Set, err error) {
	paths = append(paths, a.bundles...)
	key, err := publicKey(a.verifyKey, paths)
	if err != nil {
		return nil, err
	}
	ctx, cancel := a.interruptible(ctx)
	defer cancel()
	for _, path := range paths {
		opened, openErr := bundle.OpenIndex(path, key)
		if err = errors.Join(err, openErr); openErr == nil {
			set = append(set, opened)
		}
	}
	err = errors.Join(err, set.Verify(ctx, func(what string) { a.emit(event.Event{Kind: event.Phase, Text: "Verifying " + what}) }))
	if err != nil {
		set.Close()
		return nil, err
	}
	return set, nil
}

// siteBundles opens those of --bundle and then those of the inventory, and reads only their indexes. The rest is verified before any of it is sent.
func (a *app) siteBundles(inventory *resolve.Inventory) (set bundle.Set, err error) {
	listed, keyFile, err := inventory.Bundles()
	paths := slices.Concat(a.bundles, lists.Except(listed, a.bundles))
	if err != nil || len(paths) == 0 && a.verifyKey == "" {
		return nil, fail.Default(fail.Usage, err)
	}
	key, err := publicKey(cmp.Or(a.verifyKey, keyFile), paths)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		opened, openErr := bundle.OpenIndex(path, key)
		// A disk that is not plugged in must not stand in the way of a backup or of the doctor.
		if errors.Is(openErr, fs.ErrNotExist) && !slices.Contains(a.bundles, path) {
			a.warn(fail.List(openErr))
			opened, openErr = bundle.Absent(path, openErr), nil
		}
		if err = errors.Join(err, openErr); openErr == nil {
			set = append(set, opened)
		}
	}
	if err != nil {
		set.Close()
		return nil, err
	}
	return set, nil
}

// publicKey is nil where no file is named.
func publicKey(file string, bundles []string) (*minisign.PublicKey, error) {
	switch {
	case file == "":
		return nil, nil
	case len(bundles) == 0:
		return nil, usage("--verify-key is for a bundle, and none is given", "Add --bundle FILE.")
	}
	return bundle.ReadPublicKey(file)
}

// onBundle wraps an action on the bundle that is its argument, which comes first in the set.
func (a *app) onBundle(do func(context.Context, bundle.Set) error) func(*cobra.Command, []string) error {
	return a.command(func(ctx context.Context, args []string) error {
		set, err := a.openBundles(ctx, args[0])
		if err != nil {
			return err
		}
		defer set.Close()
		a.report.Bundle = newBundleReport(set[0])
		ctx, cancel := a.interruptible(ctx)
		defer cancel()
		return do(ctx, set)
	})
}

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "verify FILE", Args: arguments,
		Short:   "Check every byte of a bundle and, with --verify-key, its signature",
		Example: "  kubejet bundle verify site.tar --verify-key minisign.pub",
		RunE: a.onBundle(func(_ context.Context, set bundle.Set) error {
			a.say("%s is whole: %s\n", set[0].Path, summary(set[0]))
			switch {
			case a.verifyKey != "":
				a.say("It is signed by the key %s.\n", set[0].Signer)
			case set[0].Signer != "":
				a.say("Its signature was not checked. Give --verify-key for that.\n")
			default:
				a.say("It is not signed, so nothing shows who made it.\n")
			}
			return nil
		}),
	}
}

func (a *app) listCommand() *cobra.Command {
	var sbom bool
	command := &cobra.Command{
		Use: "list FILE", Args: arguments,
		Short:   "List a bundle's files and images, with versions and digests",
		Example: "  kubejet bundle list site.tar\n  kubejet bundle list site.tar --sbom > site.cdx.json",
		RunE: a.onBundle(func(_ context.Context, set bundle.Set) error {
			if sbom {
				a.report.own = set[0].SBOM()
				a.say("%s", render.JSON(a.report.own))
				return nil
			}
			shown := ui.NewTable("KIND", "NAME", "VERSION", "ARCH", "SIZE", "DIGEST")
			for _, item := range a.report.Bundle.Items {
				size := humanize.Bytes(uint64(item.Bytes)) + item.baseNote
				shown.Add(item.Kind, item.Name, cmp.Or(item.Version, "-"), cmp.Or(item.Arch, "-"), size, item.Digest)
			}
			a.say("%s is %s\n\n%s", set[0].Path, summary(set[0]), shown)
			return nil
		}),
	}
	command.Flags().BoolVar(&sbom, "sbom", false, "print a CycloneDX document")
	return command
}
