package jinja

import (
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// need is called wherever a value is really used, so it is where an undefined one becomes an error.
func need(value any) any {
	undefined, isUndefined := value.(*Undefined)
	switch {
	case !isUndefined:
		return py.Unmarked(value)
	case undefined.lenient:
		return ""
	}
	panic(aborted{undefined})
}

func isUndefined(value any) bool {
	_, undefined := value.(*Undefined)
	return undefined
}

func truthy(value any) bool { return py.Truthy(need(value)) }

// solid gives a value with nothing undefined or lazy anywhere inside.
func (r *run) solid(value any) any {
	switch value := need(value).(type) {
	case nil, bool, int, float64, string:
		return value
	case *py.List, *py.Dict:
		return must(py.Map(r.weighed(value), func(leaf any) (any, error) { return r.solid(leaf), nil }))
	case Mapping:
		return r.solid(r.dict(value))
	case *bound:
		panic(abort("%s is a function, not a value: call it, or write ['%[1]s'] for a key of that name", value.name))
	}
	panic(abort("a loop or a namespace is used as a value"))
}

// text is Python's str.
func (r *run) text(value any) string { return py.Str(r.solid(value)) }

func (r *run) key(value any) any {
	value = r.solid(value)
	_, isDict := value.(*py.Dict)
	if list, isList := value.(*py.List); isDict || isList && !list.Tuple {
		panic(abort("%s cannot be a key; inside {{ }}, write a variable without further braces", py.TypeName(value)))
	}
	return value
}

// items iterates as Python does: over the characters of a string, and the keys of a map. The caller must not change them.
func (r *run) items(value any) (items []any) {
	switch value := need(value).(type) {
	case *py.List:
		items = value.Items
	case *py.Dict:
		items = value.Keys()
	case Mapping:
		items = py.Strings(value.Keys()).Items
	case string:
		checkCount(len(value))
		for _, character := range value {
			items = append(items, string(character))
		}
	default:
		panic(wrongType("a list", value))
	}
	r.spend(len(items))
	return items
}

func (r *run) dict(value any) *py.Dict {
	switch value := need(value).(type) {
	case *py.Dict:
		return value
	case Mapping:
		dict := &py.Dict{}
		for _, key := range value.Keys() {
			if item, found := r.entry(value, key); found {
				dict.Set(key, item)
			}
		}
		return dict
	default:
		panic(wrongType("a map", value))
	}
}

func wrongType(wanted string, value any) aborted {
	return abort("expected %s but got %s", wanted, py.TypeName(value))
}

func asString(value any) string {
	text, ok := need(value).(string)
	if !ok {
		panic(wrongType("a string", value))
	}
	return text
}

func asInt(value any) int {
	number, ok := py.Int(need(value))
	if !ok {
		panic(wrongType("a whole number", value))
	}
	return number
}

func asFloat(value any) float64 {
	number, ok := py.Float(need(value))
	if !ok {
		panic(wrongType("a number", value))
	}
	return number
}

func is[T any](value any) bool {
	_, ok := py.Unmarked(value).(T)
	return ok
}

func isMapping(value any) bool { return is[*py.Dict](value) || is[Mapping](value) }

func mapped[T any](items []T, convert func(T) any) *py.List {
	out := make([]any, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return py.NewList(out...)
}
