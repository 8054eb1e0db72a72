package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/catalogue/upstream"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

// addedRelease is one line of what `catalogue update` has learnt. Its JSON is a contract with scripts.
type addedRelease struct {
	Name     string   `json:"name"`
	Versions []string `json:"versions"`
}

func (a *app) catalogueUpdateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "update [FILE]", Args: arguments,
		Short: "Write the projects' published checksums into a file beside the inventory",
		Long: "Read the checksums of new releases from the projects' own servers, and add them to " + catalogue.FileName + "\n" +
			"beside the inventory, or in this folder without -i. It needs the internet, and changes no version in the inventory.\n" +
			"With --bundle it takes the checksums from that bundle, and needs no network.",
		Example: "  kubejet catalogue update -i mycluster\n  kubejet catalogue update -i mycluster --bundle upgrade.tar",
		RunE: a.command(func(ctx context.Context, args []string) error {
			ctx, cancel := a.interruptible(ctx)
			defer cancel()
			path, err := a.cataloguePath(ctx, args)
			if err != nil {
				return err
			}
			return a.updateCatalogue(ctx, path)
		}),
	}
}

func (a *app) cataloguePath(ctx context.Context, args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	inventory, err := a.readInventory(ctx, resolve.Options{SkipVaults: true})
	if fail.Is(err, "no-inventory") {
		return catalogue.FileName, nil
	} else if err != nil {
		return "", err
	}
	if _, err := inventory.CheckGroups(); err != nil {
		return "", err
	}
	return inventory.CataloguePath(), nil
}

// updateCatalogue adds newly published checksums to the catalogue at path. If some projects do not answer, it still saves those of the others.
func (a *app) updateCatalogue(ctx context.Context, path string) error {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return usage("cannot read the catalogue: "+err.Error(), "Name a file that can be read and written.")
	}
	known, err := catalogue.Checksums{}.Read(path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	learn := a.publishedChecksums
	if len(a.bundles) > 0 {
		learn = a.bundledChecksums
	}
	added, unread := learn(ctx, known)
	if ctx.Err() != nil || unread != nil && len(added) == 0 {
		return cmp.Or(context.Cause(ctx), unread)
	}
	if err := renameio.WriteFile(path, slices.Concat(known, added).File(), 0o644); err != nil {
		return &fail.Problem{ID: "catalogue-unwritable", Cause: "cannot write the catalogue: " + err.Error(), Next: "Name a file in a folder that you may write to."}
	}
	a.report.Files, a.report.Catalogue = []string{path}, releasesIn(added)
	if len(added) == 0 {
		a.say("%s is up to date.\n", path)
		return nil
	}
	shown := ui.NewTable("NAME", "NEW RELEASES", "NEWEST")
	for _, each := range a.report.Catalogue {
		shown.Add(each.Name, ui.Count(len(each.Versions), "release"), each.Versions[len(each.Versions)-1])
	}
	a.say("%s\nWrote %s. To use a release, set its version in the inventory.\n", shown, path)
	return unread
}

// releasesIn groups rows by their name, with the versions in order.
func releasesIn(rows catalogue.Checksums) (releases []addedRelease) {
	for _, row := range rows.Sorted() {
		if len(releases) == 0 || releases[len(releases)-1].Name != row.Name {
			releases = append(releases, addedRelease{Name: row.Name})
		}
		last := &releases[len(releases)-1]
		last.Versions = slices.Compact(append(last.Versions, row.Version))
	}
	return releases
}

func (a *app) publishedChecksums(ctx context.Context, known catalogue.Checksums) (catalogue.Checksums, error) {
	transport, err := artifact.Transport(spec.MirrorTLS{}, false)
	if err != nil {
		return nil, err
	}
	// Allow compression here: it shrinks chart indexes to a tenth.
	transport.DisableCompression = false
	defer transport.CloseIdleConnections()
	a.emit(event.Event{Kind: event.Phase, Text: "Asking the projects' servers"})
	added, err := upstream.Missing(ctx, &http.Client{Transport: transport, Timeout: 5 * time.Minute}, known)
	if err == nil {
		return added, nil
	}
	return added, &fail.Problem{
		Kind: fail.Midway, ID: "catalogue-incomplete", Cause: "cannot read what these projects have published:", Detail: strings.TrimSpace(err.Error()),
		Next: "Run the same command again on a machine that reaches them. Behind a web proxy, set HTTPS_PROXY.",
	}
}

func (a *app) bundledChecksums(ctx context.Context, known catalogue.Checksums) (catalogue.Checksums, error) {
	set, err := a.openBundles(ctx)
	if err != nil {
		return nil, err
	}
	defer set.Close()
	all := known
	for path, content := range set.Catalogues() {
		if all, err = all.Read(path, content); err != nil {
			return nil, err
		}
	}
	return lists.Reject(all, func(row catalogue.Row) bool { return slices.Contains(known, row) }), nil
}

// addCatalogues adds each bundle's catalogue to the inventory, so that it knows the releases that the bundles were made with.
func addCatalogues(inventory *resolve.Inventory, set bundle.Set) error {
	for path, content := range set.Catalogues() {
		if err := inventory.AddCatalogue(path, content); err != nil {
			return err
		}
	}
	return nil
}

// addBundledCatalogues is addCatalogues for a command that has no other use for --bundle.
func (a *app) addBundledCatalogues(inventory *resolve.Inventory) error {
	set, err := a.siteBundles(inventory)
	if err != nil {
		return err
	}
	defer set.Close()
	return addCatalogues(inventory, set)
}
