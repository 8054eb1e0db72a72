package observe

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// SameHostKey logs in once more, and holds the host's key against the one that known_hosts has for its former address.
// known is false where this workstation has none for that address.
func (f *Fleet) SameHostKey(ctx context.Context, machine *spec.Machine, former netip.Addr) (same, known bool) {
	target, alias := *targetOf(&machine.Login), former.String()
	if target.Local {
		return true, true
	}
	if target.Port != 0 && target.Port != 22 {
		alias = fmt.Sprintf("[%s]:%d", former, target.Port)
	}
	// Another name gets a connection of its own, and of two values for an option the first counts.
	target.Address, target.Name = cmp.Or(target.Address, target.Name), target.Name+", formerly "+former.String()
	target.SSHArgs = "-o StrictHostKeyChecking=yes -o 'HostKeyAlias=" + alias + "' " + target.SSHArgs
	_, err := f.Connect(ctx, target)
	return err == nil, err == nil || fail.Is(err, "ssh-host-key-changed")
}
