package preflight

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

const cloneID = "cloned-host"

// twins maps the identifiers that a cloned virtual machine shares to the hosts that have them.
type twins map[string][]string

func newTwins(s converge.Scope) twins {
	owners := twins{}
	for _, t := range s.Hosts() {
		for _, id := range identifiers(t) {
			owners[id] = append(owners[id], t.Name)
		}
	}
	if s.Site.API != nil {
		for name, node := range s.Site.API.Nodes {
			for _, id := range []string{"machine-id " + node.MachineID, "address " + node.Address.String()} {
				owners[id] = append(owners[id], name)
			}
		}
	}
	return owners
}

func identifiers(t converge.Target) (ids []string) {
	if t.Seen.MachineID != "" {
		ids = append(ids, "machine-id "+t.Seen.MachineID)
	}
	if t.Seen.ProductUUID != "" {
		ids = append(ids, "product UUID "+t.Seen.ProductUUID)
	}
	if link, has := t.Seen.LinkOf(t.Address); has && link.MAC != "" {
		ids = append(ids, "MAC address "+link.MAC)
	}
	if t.Address.IsValid() {
		ids = append(ids, "address "+t.Address.String())
	}
	return ids
}

func (w twins) of(t converge.Target) *finding {
	if !t.Fresh() || t.Dedicated() && !t.EtcdFresh() {
		return nil
	}
	for _, id := range identifiers(t) {
		others := lists.Reject(w[id], func(name string) bool { return name == t.Name })
		if len(others) > 0 {
			return &finding{
				"it has the same " + id + " as " + slices.Min(others) + ", so one is a clone of the other, or they are one host",
				"Check ansible_host. On a clone, run `rm /etc/machine-id && systemd-machine-id-setup && reboot`, and give the VM a UUID and addresses of its own.",
			}
		}
	}
	return nil
}
