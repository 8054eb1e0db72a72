package resolve

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// This file gathers the checksums that a site has beyond the built-in ones: beside its inventory, in its bundles and in its cluster's record.

// CataloguePath is where the site's catalogue lies, if it has one.
func (inv *Inventory) CataloguePath() string { return inv.common().LocalPath(catalogue.FileName) }

// LoadCatalogue reads the file beside the inventory. Most sites have none.
func (inv *Inventory) LoadCatalogue() error {
	file, err := os.Open(inv.CataloguePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return &fail.Problem{Kind: fail.Usage, ID: "catalogue-invalid", Cause: "cannot read the catalogue: " + err.Error(), Next: "Make it a readable file."}
	}
	defer file.Close()
	return inv.AddCatalogue(file.Name(), file)
}

// AddCatalogue takes over the rows of one more catalogue, such as a bundle's. It has to come before any resolving.
func (inv *Inventory) AddCatalogue(source string, content io.Reader) (err error) {
	inv.checksums, err = inv.checksums.Read(source, content)
	return err
}

// Catalogue is all rows that were added.
func (inv *Inventory) Catalogue() catalogue.Checksums { return inv.checksums }

// checksumsInUse returns the catalogue rows for the versions in use, to be stored in the cluster's record.
func (r *reader) checksumsInUse() []string {
	// Ignore errors here. The code that uses a variable reports if it cannot be evaluated.
	quiet := r.inv.reader(r.Host)
	inUse := r.Checksums().InUse(func(variable string) string { return strings.TrimPrefix(quiet.Text(variable), "v") })
	return slices.Compact(inUse.Lines())
}
