package jinja

import (
	"errors"
	"math"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var globals = library{
	"range":     takes("first second step", numberRange),
	"dict":      takes("* **", func(c *call) any { return c.weighed(dictOfArguments(c)) }),
	"namespace": takes("* **", func(c *call) any { return &namespace{dictOfArguments(c)} }),
	"lookup":    takes("* **", func(c *call) any { return lookup(c, c.flag("wantlist")) }),
	"query":     takes("* **", func(c *call) any { return lookup(c, true) }),
	"q":         takes("* **", func(c *call) any { return lookup(c, true) }),
	"now":       takes("utc fmt", now),
	"joiner":    takes("sep", joiner),
	"undef":     takes("hint", func(*call) any { return &Undefined{Name: "undef()"} }),
}

// joiner makes a function that gives nothing the first time, and the separator from then on.
func joiner(c *call) any {
	var next any = ""
	separator := c.optional("sep", ", ")
	return &bound{name: "joiner", function: takes("", func(*call) (out any) {
		out, next = next, separator
		return out
	})}
}

func numberRange(c *call) any {
	start, stop, step := 0, asInt(c.required("first")), asInt(c.optional("step", 1))
	if len(c.args) > 1 {
		start, stop = stop, asInt(c.required("second"))
	}
	if step == 0 {
		panic(abort("the step of a range is 0"))
	}
	count := int(max(0, min(math.Ceil(float64(intArithmetic("-", stop, start))/float64(step)), maxValues+1)))
	checkCount(count)
	c.spend(count)
	items := make([]any, count)
	for i := range items {
		items[i] = start + i*step
	}
	return py.NewList(items...)
}

// dictOfArguments is Python's dict: from a map or from pairs, and then from named arguments.
func dictOfArguments(c *call) *py.Dict {
	dict := &py.Dict{}
	for _, source := range c.args {
		if isMapping(source) {
			dict.Update(c.dict(source))
			continue
		}
		for _, item := range c.items(source) {
			pair := c.items(item)
			if len(pair) != 2 {
				panic(abort("a map is made of pairs, not of %d values", len(pair)))
			}
			dict.Set(c.key(pair[0]), pair[1])
		}
	}
	dict.Update(c.named)
	return dict
}

func lookup(c *call, wantList bool) any {
	name, terms := c.first()
	options := c.named.Clone()
	for _, common := range []string{"wantlist", "errors", "allow_unsafe"} {
		options.Delete(common)
	}
	found, err := c.scope.Lookup(asString(name), c.items(c.solid(py.NewList(terms...))), c.dict(c.solid(options)))
	if policy := c.optional("errors", "strict"); (policy == "ignore" || policy == "warn") && errors.Is(err, ErrLookupFailed) {
		if !wantList {
			return nil
		}
		err = nil
	}
	check(err)
	found = c.items(c.own(py.NewList(found...)))
	switch {
	case wantList || len(found) == 0:
		return py.NewList(found...)
	case len(found) == 1:
		return found[0]
	case !slices.ContainsFunc(found, func(item any) bool { return !is[string](item) }):
		return c.join(found, ",")
	}
	return py.NewList(found...)
}
