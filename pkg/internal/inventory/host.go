package inventory

import (
	"maps"
	"slices"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// record is what the files say about a host. All views of the host share it.
type record struct {
	inventory *Inventory
	name      string
	position  Position
	// file is the absolute path of the source that first named the host.
	file   string
	direct []*group
	groups []string
	vars   variables
	// layers holds the sets of variables that apply, strongest first.
	layers []variables
}

// Host is a host and its variables. It is safe for concurrent use.
type Host struct {
	*record
	// base, facts and forced are set in a view that WithFacts made.
	base   *Host
	facts  variables
	forced []string
	// cohort is set in a view that also knows the facts of other hosts.
	cohort *cohort

	mutex sync.Mutex
	memo  map[string]*result
}

// Name is the host's name in the inventory.
func (h *Host) Name() string { return h.name }

// Position is the place that first names the host.
func (h *Host) Position() Position { return h.position }

// Groups gives the sorted names of the host's groups and their parents, without "all": Ansible's group_names.
func (h *Host) Groups() []string { return slices.Clone(h.groups) }

// Names gives the variables that the user defined for the host, sorted.
func (h *Host) Names() []string {
	names := slices.Collect(maps.Keys(h.inventory.extra))
	for _, layer := range h.layers {
		names = slices.AppendSeq(names, maps.Keys(layer))
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), isReserved)
}

// Origin gives the place of the definition that counts, and false when the user did not define the variable.
func (h *Host) Origin(name string) (Position, bool) {
	if variable := h.userDefinition(name); variable != nil {
		return variable.position, true
	}
	return Position{}, false
}

// Get gives the value of a variable as nil, bool, int, float64, string, []any or map[string]any, which the caller
// may change. A variable that fails is still found. One that comes to Ansible's omit is not.
func (h *Host) Get(name string) (value any, found bool, err error) {
	r := h.resolve(name, nil)
	switch {
	case r.failure != nil:
		return nil, true, r.failure.problem(h, name)
	case r.absent || r.value == omitted:
		return nil, false, nil
	}
	return withoutOmitted(py.Plain(r.value)), true, nil
}

// Vaulted reports whether the value came from vaulted content, or was computed from some.
func (h *Host) Vaulted(name string) bool { return h.resolve(name, nil).vaulted }

func withoutOmitted(value any) any {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, item any) bool { return item == omitted })
		for _, item := range value {
			withoutOmitted(item)
		}
	case []any:
		for _, item := range value {
			withoutOmitted(item)
		}
	}
	return value
}

func (h *Host) userDefinition(name string) *definition {
	if isReserved(name) {
		return nil
	}
	if variable := h.inventory.extra[name]; variable != nil {
		return variable
	}
	for _, layer := range h.layers {
		if variable := layer[name]; variable != nil {
			return variable
		}
	}
	return nil
}

// definition finds the definition that counts, of any kind.
func (h *Host) definition(name string) *definition {
	if fact := h.facts[name]; fact != nil && (h.inventory.extra[name] == nil || slices.Contains(h.forced, name)) {
		return fact
	}
	if variable := h.userDefinition(name); variable != nil {
		return variable
	}
	if variable := h.inventory.defaults[name]; variable != nil && !isReserved(name) {
		return variable
	}
	return h.inventory.magic[name]
}
