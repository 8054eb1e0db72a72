package jinja

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

func methodsOf(value any) library {
	switch value.(type) {
	case string, py.Verbatim:
		return stringMethods
	case *py.List:
		return listMethods
	case *py.Dict, Mapping:
		return dictMethods
	}
	return nil
}

// edit declares a method that changes its list. Weighing the arguments afterwards finds a list put into itself.
func edit(signature string, change func(c *call, items []any) []any) function {
	return takes(signature, func(c *call) any {
		list := c.input.(*py.List)
		list.Items = change(c, list.Items)
		checkCount(len(list.Items))
		c.weighed(py.NewList(c.args...))
		return nil
	})
}

func indexOf(c *call) int {
	index := c.input.(*py.List).IndexOf(c.required("value"))
	if index < 0 {
		panic(abort("the value is not in the list"))
	}
	return index
}

// positional gives an argument that Python's own methods take only by position.
func (c *call) positional(index int) any {
	if index >= len(c.args) {
		panic(abort("an argument is missing"))
	}
	return c.args[index]
}

var listMethods = library{
	"index": takes("value", func(c *call) any { return indexOf(c) }),
	"count": takes("value", func(c *call) any {
		return len(slices.DeleteFunc(slices.Clone(c.items(c.input)), func(item any) bool { return !py.Equal(item, c.required("value")) }))
	}),
	"copy":   takes("", func(c *call) any { return py.NewList(slices.Clone(c.items(c.input))...) }),
	"append": edit("value", func(c *call, items []any) []any { return append(items, c.positional(0)) }),
	"extend": edit("values", func(c *call, items []any) []any { return append(items, c.items(c.positional(0))...) }),
	"clear":  edit("", func(*call, []any) []any { return nil }),
	"insert": edit("index value", func(c *call, items []any) []any {
		before := c.items(c.slice(c.input, nil, c.positional(0), nil))
		return slices.Insert(items, len(before), c.positional(1))
	}),
	"remove": edit("value", func(c *call, items []any) []any {
		index := indexOf(c)
		return slices.Delete(items, index, index+1)
	}),
	"reverse": edit("", func(_ *call, items []any) []any { return reversed(items) }),
	"sort":    edit("reverse", func(c *call, items []any) []any { return sortedBy(items, need, c.flag("reverse")) }),
	"pop": takes("index", func(c *call) any {
		list, index := c.input.(*py.List), asInt(c.optional("index", -1))
		value, found := at(list.Items, index)
		if !found {
			panic(abort("the list has no item %d", index))
		}
		index = (index + len(list.Items)) % len(list.Items)
		list.Items = slices.Delete(list.Items, index, index+1)
		return value
	}),
}

func pairs(dict *py.Dict) *py.List {
	return mapped(dict.Entries(), func(entry py.Entry) any { return py.NewTuple(entry.Key, entry.Value) })
}

func changeable(c *call) *py.Dict {
	dict, ok := c.input.(*py.Dict)
	if !ok {
		panic(abort("the variables of a host cannot be changed"))
	}
	return dict
}

var dictMethods = library{
	"keys":  takes("", func(c *call) any { return py.NewList(c.items(c.input)...) }),
	"items": takes("", func(c *call) any { return pairs(c.dict(c.input)) }),
	"copy":  takes("", func(c *call) any { return c.dict(c.input).Clone() }),
	"values": takes("", func(c *call) any {
		return mapped(c.dict(c.input).Entries(), func(entry py.Entry) any { return entry.Value })
	}),
	"get": takes("key default", func(c *call) any {
		value, found := c.entry(c.input, c.required("key"))
		if !found {
			value, _ = c.raw("default")
		}
		return value
	}),
	"update": takes("* **", func(c *call) any {
		added := dictOfArguments(c)
		changeable(c).Update(added)
		c.weighed(added)
		return nil
	}),
	"__setitem__": takes("key value", func(c *call) any {
		changeable(c).Set(c.key(c.required("key")), c.required("value"))
		c.weighed(c.required("value"))
		return nil
	}),
	"setdefault": takes("key default", func(c *call) any {
		dict, key := changeable(c), c.key(c.required("key"))
		value := dict.Or(key, c.optional("default", nil))
		dict.Set(key, value)
		return c.weighed(value)
	}),
	"pop": takes("key default", func(c *call) any {
		dict, key := changeable(c), c.required("key")
		value, found := dict.Get(key)
		if !found {
			value, found = c.raw("default")
		}
		if !found {
			panic(abort("the map has no key %s", c.text(key)))
		}
		dict.Delete(key)
		return value
	}),
}
