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
}

func (inv *Inventory) reader(host *inventory.Host) *reader {
	return &reader{vars.NewReader(host, inv.checksums, inv.hide), inv}
}

// common reads the settings of the whole cluster, which are the first control plane's.
func (inv *Inventory) common() *reader { return inv.reader(inv.source.Host(inv.names[0])) }

// ifManaged is IfManaged, with this package's methods.
func (r *reader) ifManaged(subject facts.Subject) *reader {
	return &reader{r.IfManaged(subject), r.inv}
}
