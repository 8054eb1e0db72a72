// Package py models the Python values that Ansible computes with, since an inventory's meaning depends on how
// Python prints, compares and reads them back.
//
// A value is nil, bool, int, float64, string, Verbatim, *List or *Dict. Other types pass through untouched.
package py

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// MaxDepth bounds the nesting of every value and expression.
const MaxDepth = 200

// List is a list or a tuple. It is a pointer type because templates append to lists in place.
type List struct {
	Items []any
	Tuple bool
	// positions speeds up IndexOf in a list that never changes.
	positions map[string]int
}

// Indexed makes a list of texts that is searched in constant time, and must not be changed.
func Indexed(texts []string) *List {
	list := Strings(texts)
	list.positions = make(map[string]int, len(texts))
	for i, text := range slices.Backward(texts) {
		list.positions[text] = i
	}
	return list
}

// IndexOf gives the place of the first equal item, or -1.
func (l *List) IndexOf(wanted any) int {
	if l.positions == nil {
		return slices.IndexFunc(l.Items, func(item any) bool { return Equal(item, wanted) })
	}
	if text, isText := Unmarked(wanted).(string); isText {
		if i, found := l.positions[text]; found {
			return i
		}
	}
	return -1
}

// IsIndexed reports whether Indexed made the list.
func (l *List) IsIndexed() bool { return l.positions != nil }

// Verbatim is a string that stays one even if it looks like a list or a map, such as the result of to_json.
type Verbatim string

// Unmarked turns Verbatim into string and leaves all else.
func Unmarked(v any) any {
	if text, ok := v.(Verbatim); ok {
		return string(text)
	}
	return v
}

// NewList wraps items without copying them.
func NewList(items ...any) *List { return &List{Items: items} }

// NewTuple wraps items without copying them.
func NewTuple(items ...any) *List { return &List{Items: items, Tuple: true} }

// Strings makes a list of texts.
func Strings(texts []string) *List {
	items := make([]any, len(texts))
	for i, text := range texts {
		items[i] = text
	}
	return NewList(items...)
}

// TypeName describes the type of v to a user.
func TypeName(v any) string {
	switch v.(type) {
	case nil:
		return "an empty value"
	case bool:
		return "a boolean"
	case int, float64:
		return "a number"
	case string, Verbatim:
		return "a string"
	case *List:
		return "a list"
	case *Dict:
		return "a map"
	}
	return "an object"
}

// Truthy is Python's bool(v).
func Truthy(v any) bool {
	switch v := Unmarked(v).(type) {
	case nil:
		return false
	case string:
		return v != ""
	case *List:
		return len(v.Items) > 0
	case *Dict:
		return v.Len() > 0
	}
	number, isNumber := Float(v)
	return !isNumber || number != 0
}

// Int gives the value of an int or a bool, which Python counts as one.
func Int(v any) (int, bool) {
	switch v := v.(type) {
	case int:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

// Float gives the value of any number.
func Float(v any) (float64, bool) {
	if number, ok := v.(float64); ok {
		return number, true
	}
	number, ok := Int(v)
	return float64(number), ok
}

// Equal is Python's ==.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case *List:
		b, ok := b.(*List)
		return ok && a.Tuple == b.Tuple && slices.EqualFunc(a.Items, b.Items, Equal)
	case *Dict:
		b, ok := b.(*Dict)
		return ok && a.Len() == b.Len() && !slices.ContainsFunc(a.entries, func(entry Entry) bool {
			other, found := b.Get(entry.Key)
			return !found || !Equal(entry.Value, other)
		})
	}
	return hashKey(a) == hashKey(b)
}

// Compare orders two values as Python's < does.
func Compare(a, b any) (int, error) {
	a, b = Unmarked(a), Unmarked(b)
	switch a := a.(type) {
	case int:
		if b, ok := b.(int); ok {
			return cmp.Compare(a, b), nil
		}
	case string:
		if b, ok := b.(string); ok {
			return cmp.Compare(a, b), nil
		}
	case *List:
		if b, ok := b.(*List); ok {
			for i := range min(len(a.Items), len(b.Items)) {
				if !Equal(a.Items[i], b.Items[i]) {
					return Compare(a.Items[i], b.Items[i])
				}
			}
			return cmp.Compare(len(a.Items), len(b.Items)), nil
		}
	}
	x, xIsNumber := Float(a)
	y, yIsNumber := Float(b)
	if !xIsNumber || !yIsNumber {
		return 0, fmt.Errorf("cannot compare %s with %s", TypeName(a), TypeName(b))
	}
	return cmp.Compare(x, y), nil
}

// Map copies v, passing every value that is not a list or a map through leaf.
func Map(v any, leaf func(any) (any, error)) (any, error) {
	switch v := v.(type) {
	case *List:
		out := &List{Items: make([]any, len(v.Items)), Tuple: v.Tuple}
		for i, item := range v.Items {
			var err error
			if out.Items[i], err = Map(item, leaf); err != nil {
				return nil, err
			}
		}
		return out, nil
	case *Dict:
		out := v.Clone()
		for i, entry := range out.entries {
			var err error
			if out.entries[i].Value, err = Map(entry.Value, leaf); err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	return leaf(v)
}

// Any reports whether test holds for some value inside v that is not a list or a map.
func Any(v any, test func(any) bool) bool {
	switch v := v.(type) {
	case *List:
		return slices.ContainsFunc(v.Items, func(item any) bool { return Any(item, test) })
	case *Dict:
		return slices.ContainsFunc(v.entries, func(entry Entry) bool { return Any(entry.Value, test) })
	}
	return test(v)
}

// Plain copies v into []any and map[string]any. Keys that are not strings are spelt as in JSON.
func Plain(v any) any {
	switch v := v.(type) {
	case *List:
		out := make([]any, len(v.Items))
		for i, item := range v.Items {
			out[i] = Plain(item)
		}
		return out
	case *Dict:
		out := make(map[string]any, v.Len())
		for _, entry := range v.entries {
			out[KeyText(entry.Key)] = Plain(entry.Value)
		}
		return out
	}
	return Unmarked(v)
}

// FromGo converts Go's numbers, slices and maps. Keys come out sorted.
func FromGo(v any) any {
	value := reflect.ValueOf(v)
	switch kind := value.Kind(); {
	case value.CanInt():
		return int(value.Int())
	case value.CanUint():
		return int(value.Uint())
	case value.CanFloat():
		return value.Float()
	case kind == reflect.String:
		return value.String()
	case kind == reflect.Slice:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = FromGo(value.Index(i).Interface())
		}
		return NewList(items...)
	case kind == reflect.Map:
		byKey := map[string]any{}
		for key, item := range value.Seq2() {
			byKey[fmt.Sprint(key)] = item.Interface()
		}
		out := &Dict{}
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			out.Set(key, FromGo(byKey[key]))
		}
		return out
	}
	return v
}
