package resolve

import (
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// reader reads the variables of one host. Its methods, in the other files, each give one subject's part of the wanted state.
type reader struct {
	*vars.Reader
	inv *Inventory
	// applies is set for a command that puts every explicit setting into effect, also in an adopted cluster.
	applies bool
}

func (inv *Inventory) reader(host *inventory.Host) *reader {
	return &reader{vars.NewReader(host, inv.checksums, inv.hide), inv, false}
}

// common reads the settings of the whole cluster, which are the first control plane's.
func (inv *Inventory) common() *reader { return inv.reader(inv.source.Host(inv.names[0])) }

// ifApplied returns the reader for a subject's settings. If this command does not apply them, it is a separate reader whose errors are ignored.
func (r *reader) ifApplied(subject facts.Subject) *reader {
	if r.applies || r.Manages(subject) {
		return r
	}
	return r.inv.reader(r.Host)
}
