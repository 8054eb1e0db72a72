package observe

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

type dialled struct {
	remote.Runner
	address *string
}

func (d dialled) Dial(_ context.Context, _, address string) (net.Conn, error) {
	*d.address = address
	return nil, errors.New("refused")
}

// The client dials from its own goroutines, while the survey may still write to the maps.
func TestTheAPIDiallerReadsNoMapOfTheSnapshot(t *testing.T) {
	var address string
	seen := &Snapshot{
		Site:     &facts.Site{Hosts: map[string]*facts.Host{"cp1": {}}},
		Machines: map[string]*spec.Machine{"cp1": {APIPort: 8443}}, Runners: map[string]remote.Runner{"cp1": dialled{address: &address}},
	}
	access := seen.AccessAt("cp1")
	clear(seen.Hosts)
	clear(seen.Machines)
	clear(seen.Runners)
	if _, err := access.Dial(t.Context()); err == nil || address != "127.0.0.1:8443" {
		t.Errorf("it dialled %q, and got %v", address, err)
	}
}
