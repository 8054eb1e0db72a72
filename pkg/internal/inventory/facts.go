package inventory

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// cohort is a set of views that see one another in hostvars.
type cohort struct {
	views map[string]*Host
	// latest is to these views what Inventory.latest is to plain hosts.
	latest sync.Map
}

// WithFacts gives a view of the host that also knows these facts, under their names and in ansible_facts.
// As in Ansible, facts are never templated, and only -e overrides them.
func (h *Host) WithFacts(facts map[string]any) *Host {
	view := &Host{record: h.record, base: h.inventory.Host(h.name), facts: variables{}, forced: h.forced}
	maps.Copy(view.facts, h.facts)
	at := Position{File: "the facts of " + h.name}
	maps.Copy(view.facts, fromGo(facts, at, true))
	if _, given := facts["ansible_facts"]; !given {
		delete(view.facts, "ansible_facts")
		short := &py.Dict{}
		for _, name := range slices.Sorted(maps.Keys(view.facts)) {
			short.Set(strings.TrimPrefix(name, "ansible_"), view.facts[name].raw)
		}
		view.facts["ansible_facts"] = constant("ansible_facts", short)
	}
	return view
}

// WithFacts takes facts by the name of their host, and gives a view of every host by name. Unlike those of
// Host.WithFacts, these views see one another's facts in hostvars. The forced ones override even -e.
func (inv *Inventory) WithFacts(facts map[string]map[string]any, forced ...string) map[string]*Host {
	all := &cohort{views: map[string]*Host{}}
	for name, host := range inv.tree.hosts {
		view := &Host{record: host.record, base: host}
		if known := facts[name]; known != nil {
			view = host.WithFacts(known)
		}
		view.cohort, view.forced, all.views[name] = all, forced, view
	}
	return maps.Clone(all.views)
}

// peer gives the host that hostvars shows under this name, or nil.
func (h *Host) peer(name string) *Host {
	switch {
	case name == h.name:
		return h
	case h.cohort != nil:
		return h.cohort.views[name]
	}
	return h.inventory.Host(name)
}
