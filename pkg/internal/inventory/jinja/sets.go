package jinja

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// Ansible gives these results in an order that changes from run to run. Ours is that of the inputs.
var setFilters = library{
	"unique": takes("case_sensitive attribute", func(c *call) any { return py.NewList(unique(c.items(c.input), c.sortKey)...) }),
	"union":  setOperation(func(a, b []any) []any { return slices.Concat(a, b) }),

	"intersect":            setOperation(func(a, b []any) []any { return those(a, b, true) }),
	"difference":           setOperation(func(a, b []any) []any { return those(a, b, false) }),
	"symmetric_difference": setOperation(func(a, b []any) []any { return slices.Concat(those(a, b, false), those(b, a, false)) }),
}

func setOperation(combine func(a, b []any) []any) function {
	return takes("b", func(c *call) any {
		return py.NewList(unique(combine(c.items(c.input), c.items(c.required("b"))), need)...)
	})
}

// valueSet compares maps one by one, since their order must not count.
type valueSet struct {
	hashed py.Dict
	others []any
}

func hashable(value any) bool {
	list, isList := value.(*py.List)
	return !is[*py.Dict](value) && (!isList || !slices.ContainsFunc(list.Items, func(item any) bool { return !hashable(item) }))
}

func (s *valueSet) has(value any) bool {
	if !hashable(value) {
		return slices.ContainsFunc(s.others, func(other any) bool { return py.Equal(value, other) })
	}
	_, found := s.hashed.Get(value)
	return found
}

func (s *valueSet) add(value any) {
	if hashable(value) {
		s.hashed.Set(value, nil)
	} else {
		s.others = append(s.others, value)
	}
}

func unique(items []any, key func(any) any) (kept []any) {
	var seen valueSet
	for _, item := range items {
		if id := key(item); !seen.has(id) {
			seen.add(id)
			kept = append(kept, item)
		}
	}
	return kept
}

// those gives the items of a that are in b, or that are not.
func those(a, b []any, inB bool) []any {
	var set valueSet
	for _, item := range b {
		set.add(need(item))
	}
	return slices.DeleteFunc(slices.Clone(a), func(item any) bool { return set.has(need(item)) != inB })
}
