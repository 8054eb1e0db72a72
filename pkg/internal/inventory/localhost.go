package inventory

func isLocal(name string) bool { return name == "localhost" || name == "127.0.0.1" || name == "::1" }

// findLocalhost gives the host that hostvars has for this machine. If the inventory lists none, Ansible makes one up:
// it is in no group, but has the variables of "all" and its host_vars.
func (inv *Inventory) findLocalhost(varsRoots []string) (*Host, error) {
	for _, host := range inv.tree.hostOrder {
		if isLocal(host.name) {
			return host, nil
		}
	}
	host := &Host{record: &record{name: "localhost", vars: variables{"ansible_connection": constant("ansible_connection", "local")}}}
	// This runs after Load, so it must not add to the inventory's warnings.
	l := loader{Inventory: &Inventory{tree: inv.tree, keyring: inv.keyring}, varsRoots: varsRoots}
	l.layerVariables([]*Host{host})
	if len(l.problems) > 0 {
		return nil, l.problems[0]
	}
	host.inventory = inv
	return host, nil
}
