package inventory

import (
	"slices"
)

// maxChain bounds how many variables may wait on one another.
const maxChain = 200

// result is the outcome of a variable. It never changes, so two hosts with the same pointer have the same value.
type result struct {
	value   any
	failure *failure
	absent  bool
	// written is set when no template was involved.
	written bool
	// vaulted spreads from a value to all that is computed from it.
	vaulted bool
	// bulky is set for a value that grows with a large inventory, and for all that is computed from it.
	bulky bool
	// inputs are the variables that the evaluation read, in order.
	inputs []input
	// peerNames are the variables that it read through hostvars.
	peerNames []string
}

type input struct {
	name   string
	result *result
}

var absent = &result{absent: true}

// link is a variable under evaluation, and through caller all that wait for it. The chain belongs to one call of Get,
// so no lock is held during an evaluation and concurrent calls cannot deadlock.
type link struct {
	host     *Host
	variable *definition
	caller   *link
	length   int
}

func (h *Host) resolve(name string, caller *link) *result {
	variable := h.definition(name)
	if variable != nil && variable.fixed != nil {
		return variable.fixed
	}
	if variable == nil && !slices.Contains(ownMagicNames, name) {
		return absent
	}
	if variable == nil && h.base != nil {
		return h.base.resolve(name, caller)
	}
	h.mutex.Lock()
	r := h.memo[name]
	h.mutex.Unlock()
	if r != nil {
		return r
	}
	if variable == nil {
		r = h.ownMagic(name)
	} else {
		r = h.compute(variable, caller)
	}
	// A list of all other hosts, kept for each host, would cost the square of their number. The latest one is kept anyway.
	if r.bulky {
		return r
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if first := h.memo[name]; first != nil {
		return first
	}
	if h.memo == nil {
		h.memo = map[string]*result{}
	}
	h.memo[name] = r
	return r
}

// compute evaluates a variable only if no earlier result had the same inputs. That keeps a list of all hosts,
// which every host has, from costing the square of their number.
func (h *Host) compute(variable *definition, caller *link) *result {
	here := &link{host: h, variable: variable, caller: caller, length: 1}
	if caller != nil {
		here.length += caller.length
	}
	if err := here.check(); err != nil {
		return &result{failure: &failure{variable: variable, err: err}}
	}
	if h.base != nil && h.cohort == nil {
		if earlier := h.base.resolve(variable.name, caller); h.canReuse(earlier, here) && !h.factsChange(earlier.peerNames, here) {
			return earlier
		}
		return evaluate(here)
	}
	latest := &h.inventory.latest
	if h.cohort != nil {
		latest = &h.cohort.latest
	}
	if earlier, found := latest.Load(variable); found && h.canReuse(earlier.(*result), here) {
		return earlier.(*result)
	}
	r := evaluate(here)
	latest.Store(variable, r)
	return r
}

func (h *Host) canReuse(earlier *result, here *link) bool {
	if earlier.failure != nil && earlier.failure.cutShort() {
		return false
	}
	return !slices.ContainsFunc(earlier.inputs, func(in input) bool { return h.resolve(in.name, here) != in.result })
}

// factsChange reports whether a view's own entry in hostvars differs from the plain host's in any of these names.
func (h *Host) factsChange(names []string, here *link) bool {
	return slices.ContainsFunc(names, func(name string) bool { return h.resolve(name, here) != h.base.resolve(name, here) })
}

func (l *link) check() error {
	if err := l.host.inventory.Interrupted(); err != nil {
		return err
	}
	for earlier := l.caller; earlier != nil; earlier = earlier.caller {
		if earlier.host == l.host && earlier.variable == l.variable {
			loop := loopError{l.variable.name}
			for each := l.caller; each != earlier.caller; each = each.caller {
				loop = append(loop, each.variable.name)
			}
			slices.Reverse(loop)
			return loop
		}
	}
	if l.length > maxChain {
		return errChainTooLong
	}
	return nil
}
