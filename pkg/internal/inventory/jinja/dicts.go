package jinja

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var dictFilters = library{
	"combine":       takes("* recursive list_merge", combine),
	"lists_mergeby": takes("* recursive list_merge", mergeBy),
	"dict_kv":       takes("key", func(c *call) any { return py.NewDict(c.key(c.required("key")), c.solid(c.input)) }),
	"items": takes("", func(c *call) any {
		if isUndefined(c.input) {
			return py.NewList()
		}
		return pairs(c.dict(c.input))
	}),
	"dictsort": takes("case_sensitive by reverse", func(c *call) any {
		column := slices.Index([]any{"key", "value"}, c.optional("by", "key"))
		if column < 0 {
			panic(abort("dictsort sorts by key or by value"))
		}
		return py.NewList(sortedBy(pairs(c.dict(c.input)).Items, func(pair any) any { return c.folded(c.dig(pair, column)) }, c.flag("reverse"))...)
	}),
	"dict2items": takes("key_name value_name", func(c *call) any {
		return mapped(c.dict(c.input).Entries(), func(entry py.Entry) any {
			return py.NewDict(c.optional("key_name", "key"), entry.Key, c.optional("value_name", "value"), entry.Value)
		})
	}),
	"items2dict": takes("key_name value_name", func(c *call) any {
		dict := &py.Dict{}
		for _, item := range c.items(c.input) {
			dict.Set(c.key(c.item(item, c.optional("key_name", "key"), nil)), need(c.item(item, c.optional("value_name", "value"), nil)))
		}
		return dict
	}),
	"extract": takes("container morekeys", func(c *call) any {
		container, _ := c.raw("container")
		value := c.item(container, c.input, nil)
		for _, key := range flatten([]any{c.optional("morekeys", nil)}, 1, true) {
			value = c.item(value, key, nil)
		}
		return value
	}),
	"subelements": takes("subelements skip_missing", func(c *call) any {
		var found []any
		for _, element := range c.elements() {
			if inner := c.dig(element, c.required("subelements")); !isUndefined(inner) || !c.flag("skip_missing") {
				found = append(found, mapped(c.items(inner), func(item any) any { return py.NewTuple(element, item) }).Items...)
			}
		}
		return c.weighed(py.NewList(found...))
	}),
	"rekey_on_member": takes("key duplicates", func(c *call) any {
		dict := &py.Dict{}
		for _, element := range c.elements() {
			key := c.key(c.item(element, c.required("key"), nil))
			if _, taken := dict.Get(key); taken && c.optional("duplicates", "error") != "overwrite" {
				panic(abort("two items have the same key"))
			}
			dict.Set(key, element)
		}
		return dict
	}),
}

// elements gives the items of a list or the values of a map.
func (c *call) elements() []any {
	if isMapping(c.input) {
		return mapped(c.dict(c.input).Entries(), func(entry py.Entry) any { return entry.Value }).Items
	}
	return c.items(c.input)
}

func combine(c *call) any {
	merged := &py.Dict{}
	// Ansible merges from the right, which shows when lists are joined without repeats.
	for _, dict := range slices.Backward(flatten(append([]any{c.input}, c.args...), 1, true)) {
		merged = mergeDicts(c.dict(c.solid(dict)), merged, c.flag("recursive"), asString(c.optional("list_merge", "replace")))
	}
	return merged
}

// mergeBy joins the maps that agree in the key named last, and sorts them by it.
func mergeBy(c *call) any {
	last := max(len(c.args)-1, 0)
	name := c.positional(last)
	byKey := &py.Dict{}
	for _, item := range flatten(append([]any{c.input}, c.args[:last]...), 2, false) {
		dict := c.dict(c.solid(item))
		if key, found := dict.Get(need(name)); found {
			weak := c.dict(byKey.Or(c.key(key), &py.Dict{}))
			byKey.Set(key, mergeDicts(weak, dict, c.flag("recursive"), asString(c.optional("list_merge", "replace"))))
		}
	}
	return mapped(keysOf(byKey, true), func(key any) any { return byKey.Or(key, nil) })
}

func mergeDicts(weak, strong *py.Dict, recursive bool, listMerge string) *py.Dict {
	if py.Equal(weak, strong) {
		return strong.Clone()
	}
	merged := weak.Clone()
	for _, entry := range strong.Entries() {
		switch old := merged.Or(entry.Key, nil).(type) {
		case *py.Dict:
			if dict, ok := entry.Value.(*py.Dict); ok && recursive {
				entry.Value = mergeDicts(old, dict, recursive, listMerge)
			}
		case *py.List:
			if list, ok := entry.Value.(*py.List); ok {
				entry.Value = py.NewList(mergeLists(old.Items, list.Items, listMerge)...)
			}
		}
		merged.Put(entry)
	}
	return merged
}

func mergeLists(weak, strong []any, how string) []any {
	switch how {
	case "replace":
		return strong
	case "keep":
		return weak
	case "append":
		return slices.Concat(weak, strong)
	case "prepend":
		return slices.Concat(strong, weak)
	case "append_rp":
		return slices.Concat(those(weak, strong, false), strong)
	case "prepend_rp":
		return slices.Concat(strong, those(weak, strong, false))
	}
	panic(abort("list_merge is replace, keep, append, prepend, append_rp or prepend_rp"))
}
