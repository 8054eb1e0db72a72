package jinja

import (
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

const (
	maxTextLength = 16 << 20
	maxValues     = 1_000_000
	// maxWork is a second or two. Touching a value costs 1.
	maxWork    = 100_000_000
	costOfCall = 20
)

// run is the state of one rendering.
type run struct {
	scope   Scope
	mutates bool
	// copies holds the template's own copies of variables, if it may change them.
	copies      map[string]any
	work, depth int
}

// frame holds the names that a block sets.
type frame struct {
	*run
	parent *frame
	locals []local
}

type local struct {
	name  string
	value any
}

func (f *frame) child() *frame { return &frame{run: f.run, parent: f} }

func (f *frame) set(name string, value any) {
	for i := range f.locals {
		if f.locals[i].name == name {
			f.locals[i].value = value
			return
		}
	}
	f.locals = append(f.locals, local{name, value})
}

func (f *frame) lookUp(name string) any {
	for each := f; each != nil; each = each.parent {
		for _, local := range each.locals {
			if local.name == name {
				return local.value
			}
		}
	}
	if value, found := f.copies[name]; found {
		return value
	}
	value := must(f.scope.Resolve(name))
	if undefined, ok := value.(*Undefined); ok && undefined.Cause == nil {
		if global, found := globals[name]; found {
			return &bound{name: name, function: global}
		}
	}
	if f.mutates {
		if f.copies == nil {
			f.copies = map[string]any{}
		}
		value = f.own(value)
		f.copies[name] = value
	}
	return value
}

// own protects a value that other templates share from one that may change it.
func (r *run) own(value any) any {
	if !r.mutates {
		return value
	}
	return must(py.Map(r.weighed(value), func(leaf any) (any, error) { return leaf, nil }))
}

func (r *run) spend(work int) {
	if r.work += work; r.work > maxWork {
		panic(abort("%w: it takes more than %d steps", ErrLimit, maxWork))
	}
}

func checkLength(length int) {
	if length > maxTextLength {
		panic(abort("%w: it makes a text of more than %d MiB", ErrLimit, maxTextLength>>20))
	}
}

func checkCount(count int) {
	if count > maxValues {
		panic(abort("%w: it makes more than %d values", ErrLimit, maxValues))
	}
}

// checkGrowth refuses beforehand what would be a text of count times size bytes.
func checkGrowth(count, size int) {
	checkLength(min(max(count, 0), maxTextLength+1) * min(max(size, 0), maxTextLength+1))
}

// weighed refuses a value that is too large or too deep when written out, as one that contains itself is.
func (r *run) weighed(value any) any {
	var s size
	s.add(value, 0)
	r.spend(s.values + s.bytes/64)
	return value
}

type size struct{ values, bytes int }

func (s *size) add(value any, depth int) {
	s.values++
	checkCount(s.values)
	if depth > py.MaxDepth {
		panic(abort("%w: a value nests more than %d deep", ErrLimit, py.MaxDepth))
	}
	switch value := value.(type) {
	case string:
		s.bytes += len(value)
	case py.Verbatim:
		s.bytes += len(value)
	case *py.List:
		for _, item := range value.Items {
			s.add(item, depth+1)
		}
	case *py.Dict:
		for _, entry := range value.Entries() {
			s.add(entry.Key, depth+1)
			s.add(entry.Value, depth+1)
		}
	}
	checkLength(s.bytes)
}
