package jinja

import (
	"slices"
	"sync/atomic"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// listMakers are the filters whose result follows from their input and arguments alone.
var listMakers = []string{"sort", "unique", "list", "reverse", "union", "intersect", "difference", "symmetric_difference"}

// shared remembers what one place in a template last made of groups. Without it, a template such as
// "inventory_hostname in groups.a | difference(groups.b)" would cost the square of the number of hosts.
type shared struct{ last atomic.Pointer[sharedResult] }

type sharedResult struct {
	operands []any
	result   *py.List
}

// isFixed reports whether a value is a list that never changes, and so is known by its address.
func isFixed(value any) bool {
	list, isList := value.(*py.List)
	return isList && list.IsIndexed()
}

func (s *shared) of(f *frame, operands []any, compute func() any) any {
	if f.mutates || slices.ContainsFunc(operands, func(operand any) bool { return !isFixed(operand) }) {
		return compute()
	}
	if last := s.last.Load(); last != nil && slices.Equal(last.operands, operands) {
		return last.result
	}
	var names []string
	for _, item := range compute().(*py.List).Items {
		names = append(names, asString(item))
	}
	result := py.Indexed(names)
	s.last.Store(&sharedResult{operands, result})
	return result
}
