package jinja

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var listFilters = library{
	"length":     takes("", length),
	"count":      takes("", length),
	"first":      takes("", func(c *call) any { return c.end(c.items(c.input), 0) }),
	"last":       takes("", func(c *call) any { return c.end(c.items(c.input), -1) }),
	"list":       takes("", func(c *call) any { return py.NewList(slices.Clone(c.items(c.input))...) }),
	"min":        extreme(false),
	"max":        extreme(true),
	"select":     selection(true, false),
	"reject":     selection(false, false),
	"selectattr": selection(true, true),
	"rejectattr": selection(false, true),
	"map":        takes("* **", mapFilter),
	"groupby":    takes("attribute default case_sensitive", groupBy),
	"sort": takes("reverse case_sensitive attribute", func(c *call) any {
		return py.NewList(sortedBy(c.items(c.input), c.sortKey, c.flag("reverse"))...)
	}),
	"reverse": takes("", func(c *call) any {
		if is[string](c.input) {
			return reverseText(asString(c.input))
		}
		return py.NewList(reversed(c.items(c.input))...)
	}),
	"join": takes("d attribute", func(c *call) any { return c.join(c.attributes(), c.text(c.optional("d", ""))) }),
	"sum": takes("attribute start", func(c *call) any {
		total := c.optional("start", 0)
		for _, item := range c.attributes() {
			total = c.arithmetic("+", total, need(item))
		}
		return total
	}),
	"flatten": takes("levels skip_nulls", func(c *call) any {
		levels := math.MaxInt
		if given := c.optional("levels", nil); given != nil {
			levels = asInt(given)
		}
		return py.NewList(flatten(c.items(c.input), levels, py.Truthy(c.optional("skip_nulls", true)))...)
	}),
	"batch": takes("linecount fill_with", func(c *call) any {
		size, fill := asInt(c.required("linecount")), c.optional("fill_with", nil)
		checkCount(size)
		return mapped(slices.Collect(slices.Chunk(slices.Clone(c.items(c.input)), max(size, 1))), func(row []any) any {
			for fill != nil && len(row) < size {
				row = append(row, fill)
			}
			return py.NewList(row...)
		})
	}),
	"slice": takes("slices", func(c *call) any {
		items, count := slices.Clone(c.items(c.input)), asInt(c.required("slices"))
		checkCount(count)
		var columns []any
		for left := count; left > 0; left-- {
			size := (len(items) + left - 1) / left
			columns, items = append(columns, py.NewList(items[:size:size]...)), items[size:]
		}
		return c.weighed(py.NewList(columns...))
	}),
	"version_sort": takes("reverse", func(c *call) any {
		return py.NewList(sortedBy(c.items(c.input), func(item any) any { return versionKey(asString(item), "loose") }, c.flag("reverse"))...)
	}),
	"zip":         takes("*", func(c *call) any { return zip(c, false) }),
	"zip_longest": takes("* fillvalue", func(c *call) any { return zip(c, true) }),
	"product":     takes("*", product),
}

func length(c *call) any {
	switch value := need(c.input).(type) {
	case string:
		return utf8.RuneCountInString(value)
	case *py.List:
		return len(value.Items)
	}
	return len(c.items(c.input))
}

func (c *call) end(items []any, index int) any {
	if item, found := at(items, index); found {
		return item
	}
	return &Undefined{Name: "0", Owner: "an empty list"}
}

// attributes gives the input's items, or the attribute of each if one was named.
func (c *call) attributes() []any {
	path := c.optional("attribute", nil)
	return mapped(c.items(c.input), func(item any) any { return c.dig(item, path) }).Items
}

// folded makes strings compare without case, which is Jinja's default.
func (c *call) folded(value any) any {
	if text, isText := need(value).(string); isText && !c.flag("case_sensitive") {
		return strings.ToLower(text)
	}
	return need(value)
}

func (c *call) sortKey(item any) any {
	path := c.optional("attribute", nil)
	if paths, isText := path.(string); isText {
		return mapped(strings.Split(paths, ","), func(path string) any { return c.folded(c.dig(item, path)) })
	}
	return c.folded(c.dig(item, path))
}

func sortedBy(items []any, key func(any) any, reverse bool) []any {
	keyed := make([]py.Entry, len(items))
	for i, item := range items {
		keyed[i] = py.Entry{Key: key(item), Value: item}
	}
	slices.SortStableFunc(keyed, func(a, b py.Entry) int {
		if reverse {
			a, b = b, a
		}
		return must(py.Compare(a.Key, b.Key))
	})
	return mapped(keyed, func(entry py.Entry) any { return entry.Value }).Items
}

func extreme(largest bool) function {
	return takes("case_sensitive attribute", func(c *call) any { return c.end(sortedBy(c.items(c.input), c.sortKey, largest), 0) })
}

// itemsIfAny follows Jinja, whose map and select take anything false for an empty list.
func (c *call) itemsIfAny() []any {
	if !truthy(c.input) {
		return nil
	}
	return c.items(c.input)
}

func selection(keep, byAttribute bool) function {
	return takes("* **", func(c *call) any {
		var path any
		args := c.args
		if byAttribute {
			path, args = c.first()
		}
		passes := truthy
		if len(args) > 0 {
			name := asString(args[0])
			passes = func(value any) bool {
				return applyTest(name, &call{frame: c.frame, input: value, args: args[1:], named: c.named})
			}
		}
		return py.NewList(slices.DeleteFunc(slices.Clone(c.itemsIfAny()), func(item any) bool { return passes(c.dig(item, path)) != keep })...)
	})
}

// digOr is dig with the default of map and groupby.
func (c *call) digOr(item any) any {
	value := c.dig(item, c.required("attribute"))
	if fallback := c.optional("default", nil); fallback != nil && isUndefined(value) {
		return fallback
	}
	return value
}

func mapFilter(c *call) any {
	if len(c.args) == 0 {
		return mapped(c.itemsIfAny(), c.digOr)
	}
	name, args := c.first()
	return c.weighed(mapped(c.itemsIfAny(), func(item any) any {
		return applyFilter(asString(name), &call{frame: c.frame, input: item, args: args, named: c.named})
	}))
}

func groupBy(c *call) any {
	key := func(item any) any { return c.folded(c.digOr(item)) }
	groups, members := py.NewList(), py.NewList()
	for _, item := range sortedBy(c.items(c.input), key, false) {
		if len(members.Items) == 0 || !py.Equal(key(members.Items[0]), key(item)) {
			members = py.NewList()
			groups.Items = append(groups.Items, py.NewTuple(c.digOr(item), members))
		}
		members.Items = append(members.Items, item)
	}
	return groups
}

func flatten(items []any, levels int, skipNulls bool) (flat []any) {
	for _, item := range items {
		item = need(item)
		if list, isList := item.(*py.List); isList && levels > 0 {
			flat = append(flat, flatten(list.Items, levels-1, skipNulls)...)
		} else if !skipNulls || item != nil && item != "None" && item != "null" {
			flat = append(flat, item)
		}
	}
	return flat
}

func zip(c *call, longest bool) any {
	columns := [][]any{c.items(c.input)}
	count := len(columns[0])
	for _, arg := range c.args {
		column := c.items(arg)
		if columns = append(columns, column); len(column) > count == longest {
			count = len(column)
		}
	}
	rows := make([]any, count)
	for i := range rows {
		rows[i] = py.NewTuple(mapped(columns, func(column []any) any {
			if i < len(column) {
				return column[i]
			}
			return c.optional("fillvalue", nil)
		}).Items...)
	}
	return c.weighed(py.NewList(rows...))
}

func product(c *call) any {
	rows := [][]any{nil}
	for _, factor := range append([]any{c.input}, c.args...) {
		items := c.items(factor)
		checkCount(len(rows) * len(items))
		var longer [][]any
		for _, row := range rows {
			for _, item := range items {
				longer = append(longer, append(slices.Clip(row), item))
			}
		}
		rows = longer
	}
	return c.weighed(mapped(rows, func(row []any) any { return py.NewTuple(row...) }))
}
