package jinja

import (
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// loop is the variable of that name in a for block.
type loop struct {
	items []any
	index int
}

func (l *loop) field(name string) (any, bool) {
	switch name {
	case "index":
		return l.index + 1, true
	case "index0":
		return l.index, true
	case "revindex":
		return len(l.items) - l.index, true
	case "revindex0":
		return len(l.items) - l.index - 1, true
	case "first":
		return l.index == 0, true
	case "last":
		return l.index == len(l.items)-1, true
	case "length":
		return len(l.items), true
	case "previtem":
		return l.items[max(l.index-1, 0)], l.index > 0
	case "nextitem":
		return l.items[min(l.index+1, len(l.items)-1)], l.index < len(l.items)-1
	case "cycle":
		return &bound{name: name, function: takes("*", func(c *call) any {
			if len(c.args) == 0 {
				panic(abort("there is nothing to cycle through"))
			}
			return c.args[l.index%len(c.args)]
		})}, true
	}
	return nil, false
}

type namespace struct{ fields *py.Dict }

// entry looks a key or an index up.
func (r *run) entry(owner, key any) (any, bool) {
	name, isName := key.(string)
	switch owner := py.Unmarked(owner).(type) {
	case *py.Dict:
		return owner.Get(key)
	case Mapping:
		if isName {
			r.spend(1)
			value, found, err := owner.Get(name)
			check(err)
			return r.own(value), found
		}
	case *py.List:
		// The pairs that groupby makes have names for their parts.
		if owner.Tuple && len(owner.Items) == 2 && (name == "grouper" || name == "list") {
			key = map[string]int{"grouper": 0, "list": 1}[name]
		}
		return at(owner.Items, key)
	case string:
		if !isName {
			return at(r.items(owner), key)
		}
	case *namespace:
		return owner.fields.Get(key)
	case *loop:
		return owner.field(name)
	}
	return nil, false
}

func at(items []any, key any) (any, bool) {
	index, isIndex := py.Int(key)
	if index < 0 {
		index += len(items)
	}
	if !isIndex || index < 0 || index >= len(items) {
		return nil, false
	}
	return items[index], true
}

// item is owner[key]. A part of something undefined is that same undefined thing.
func (r *run) item(owner, key any, spelling []token) any {
	if isUndefined(owner) {
		return owner
	}
	key = need(key)
	if value, found := r.entry(owner, key); found {
		return value
	}
	return &Undefined{Name: r.text(key), Owner: spell(spelling), container: owner}
}

// attribute is owner.name, where a method comes before a key of the same name.
func (r *run) attribute(owner any, name string, called bool, spelling []token) any {
	if method, found := methodsOf(owner)[name]; found {
		return &bound{name: name, receiver: owner, function: method}
	}
	value := r.item(owner, name, spelling)
	// A method that Python has and we lack must not be hidden by a default further out.
	if called && isUndefined(value) && len(methodsOf(owner)) > 0 {
		panic(abort("the method %s is not supported on %s", name, py.TypeName(owner)))
	}
	return value
}

// dig follows the dotted path that filters take as their attribute.
func (r *run) dig(value, path any) any {
	dotted, isText := path.(string)
	if !isText {
		if path == nil {
			return value
		}
		return r.item(value, path, nil)
	}
	for part := range strings.SplitSeq(dotted, ".") {
		var key any = part
		if index, err := strconv.ParseUint(part, 10, 31); err == nil {
			key = int(index)
		}
		value = r.item(value, key, nil)
	}
	return value
}

func (r *run) slice(owner, from, to, stride any) any {
	if isUndefined(owner) {
		return owner
	}
	list, isList := owner.(*py.List)
	if !isList && !is[string](owner) {
		panic(wrongType("a list or a string to slice", owner))
	}
	items, step := r.items(owner), 1
	if stride != nil {
		step = max(-maxValues, min(asInt(stride), maxValues))
	}
	if step == 0 {
		panic(abort("the step of a slice is 0"))
	}
	low, high := 0, len(items)
	start, stop := low, high
	if step < 0 {
		low, high = -1, len(items)-1
		start, stop = high, low
	}
	clamp := func(bound any, fallback int) int {
		if bound == nil {
			return fallback
		}
		index := asInt(bound)
		if index < 0 {
			index += len(items)
		}
		return max(low, min(index, high))
	}
	var picked []any
	for i, end := clamp(from, start), clamp(to, stop); step > 0 && i < end || step < 0 && i > end; i += step {
		picked = append(picked, items[i])
	}
	if isList {
		return &py.List{Items: picked, Tuple: list.Tuple}
	}
	return r.join(picked, "")
}

func (r *run) join(items []any, separator string) string {
	var out strings.Builder
	for i, item := range items {
		if i > 0 {
			out.WriteString(separator)
		}
		out.WriteString(r.text(item))
		checkLength(out.Len())
	}
	return out.String()
}
