package facts

import "net/netip"

// Firewall is what was seen of a host's own firewall. Whether firewalld runs is among its units.
type Firewall struct {
	// TrustedSources are the ranges from which firewalld accepts everything.
	TrustedSources []string
	// UFW is set where ufw is on, and UFWRules are then those that were added to it.
	UFW      bool
	UFWRules []UFWRule

	// The fields below are read from the kernel's rules, and only before a host joins.

	// DeniesInput is set where input that no rule accepts is dropped or rejected.
	DeniesInput bool
	// AcceptedSources are the ranges from which some rule accepts packets to any port.
	AcceptedSources []netip.Prefix
	// AcceptsByName is set if a rule accepts traffic by interface or set name, which may cover the pods.
	AcceptsByName bool
}

// RunsFirewalld reports whether firewalld is on.
func (h *Host) RunsFirewalld() bool { return h.Units["firewalld.service"].Active }

// UFWRule is one of ufw's rules.
type UFWRule struct {
	UFWMatch
	// Ours is set for one that kubejet added.
	Ours bool
}

// UFWMatch is the traffic that a rule concerns. Protocol and Port are "any" where it names none.
type UFWMatch struct {
	// Routed is set for forwarded traffic. Otherwise it is input.
	Routed         bool
	Protocol, Port string
	From, To       netip.Prefix
}
