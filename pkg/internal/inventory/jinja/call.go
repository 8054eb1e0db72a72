package jinja

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// function is a filter, a test, a method or a global. Its parameters are declared, so that an option which
// is not implemented is refused and not ignored.
type function struct {
	params []string
	// anyArgs and anyNamed admit further arguments, by position and by name.
	anyArgs, anyNamed bool
	run               func(*call) any
}

type library map[string]function

// takes declares a function by the names of its parameters, with * and ** as in Python.
func takes(signature string, run func(*call) any) function {
	fn := function{run: run}
	for param := range strings.FieldsSeq(signature) {
		switch param {
		case "*":
			fn.anyArgs = true
		case "**":
			fn.anyNamed = true
		default:
			fn.params = append(fn.params, param)
		}
	}
	return fn
}

// bound is a function as a value.
type bound struct {
	function
	name     string
	receiver any
}

// call is one use of a function.
type call struct {
	*frame
	// input is what is filtered or tested, or the receiver of a method.
	input  any
	args   []any
	named  *py.Dict
	params []string
}

func (fn function) invoke(name string, c *call) any {
	if len(c.args) > len(fn.params) && !fn.anyArgs {
		panic(abort("%s takes at most %d arguments here", name, len(fn.params)))
	}
	for _, entry := range c.named.Entries() {
		if !fn.anyNamed && !slices.Contains(fn.params, py.Str(entry.Key)) {
			panic(abort("the option %v of %s is not supported", entry.Key, name))
		}
	}
	if c.depth++; c.depth > py.MaxDepth {
		panic(abort("%w: calls nest more than %d deep", ErrLimit, py.MaxDepth))
	}
	c.spend(costOfCall)
	if !fn.anyArgs {
		c.params = fn.params
	}
	result := fn.run(c)
	c.depth--
	if text, ok := py.Unmarked(result).(string); ok {
		checkLength(len(text))
		c.spend(len(text) / 64)
	}
	return result
}

// raw gives an argument that may be undefined. After * the declared ones can be given only by name.
func (c *call) raw(name string) (any, bool) {
	if i := slices.Index(c.params, name); i >= 0 && i < len(c.args) {
		return c.args[i], true
	}
	return c.named.Get(name)
}

func (c *call) optional(name string, fallback any) any {
	if value, given := c.raw(name); given {
		return need(value)
	}
	return fallback
}

func (c *call) required(name string) any {
	value, given := c.raw(name)
	if !given {
		panic(abort("the argument %s is missing", name))
	}
	return need(value)
}

func (c *call) flag(name string) bool { return py.Truthy(c.optional(name, false)) }

// first splits off the first of any number of arguments.
func (c *call) first() (any, []any) {
	if len(c.args) == 0 {
		panic(abort("an argument is missing"))
	}
	return need(c.args[0]), c.args[1:]
}

var (
	filters, tests library
	collection     = regexp.MustCompile(`^(?:ansible\.(?:builtin|legacy|utils|netcommon)|community\.general)\.`)
)

// The tables are joined here since filters such as map refer back to them.
func init() {
	filters, tests = library{}, library{}
	for _, part := range []library{coreFilters, numberFilters, textFilters, regexFilters, pathFilters, listFilters, setFilters, dictFilters, dataFilters, randomFilters, addressFilters, timeFilters} {
		maps.Copy(filters, part)
	}
	for _, part := range []library{coreTests, versionTests, addressTests} {
		maps.Copy(tests, part)
	}
	for older, name := range map[string]string{
		"issubset": "subset", "issuperset": "superset", "is_dir": "directory", "is_file": "file", "is_link": "link", "is_abs": "abs",
	} {
		tests[older] = tests[name]
	}
}

// ShortName takes the collection off the name of a filter, a test or a lookup.
func ShortName(name string) string { return name[len(collection.FindString(name)):] }

// find fails only when the name is reached, so a branch that is not taken may use what we lack.
func (l library) find(kind, name string) function {
	fn, found := l[name]
	if !found {
		fn, found = l[ShortName(name)]
	}
	if !found {
		panic(aborted{&UnknownError{kind, name, slices.Sorted(maps.Keys(l))}})
	}
	return fn
}

func applyFilter(name string, c *call) any {
	return filters.find("filter", name).invoke(name, c)
}

func applyTest(name string, c *call) bool {
	return py.Truthy(tests.find("test", name).invoke(name, c))
}
