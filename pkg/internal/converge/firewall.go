package converge

import (
	"net/netip"

	"go4.org/netipx"
)

// ManagesFirewalld reports whether firewalld runs on the host, and kubejet may open it.
func (t Target) ManagesFirewalld() bool {
	return t.ManageFirewalld && t.Seen.RunsFirewalld()
}

// ManagesUFW reports whether ufw is on, and kubejet may open it.
func (t Target) ManagesUFW() bool { return t.ManageUFW && t.Seen.Firewall.UFW }

// ExposedRanges are the addresses of Services to which the host's firewall has to accept input on any port.
// The host's own addresses are left out, since a range that holds one would open all of the host.
func (t Target) ExposedRanges() []netip.Prefix {
	if !t.Cluster.ServicesAreLocal() || t.Dedicated() {
		return nil
	}
	var addresses netipx.IPSetBuilder
	for _, prefix := range t.Cluster.Exposed.Ranges {
		addresses.AddPrefix(prefix)
	}
	addresses.Remove(t.Address)
	addresses.Remove(t.Address6)
	for _, address := range t.Seen.Addresses {
		// kube-proxy and kube-vip put the addresses of Services on links too, each with no network around it.
		if !address.Prefix.IsSingleIP() {
			addresses.Remove(address.Prefix.Addr())
		}
	}
	set, _ := addresses.IPSet() // the only possible error is for an invalid address, which means that the host has none
	return set.Prefixes()
}
