package jinja

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// kind declares a test that an undefined value may be put to.
func kind(test func(any) bool) function { return takes("", func(c *call) any { return test(c.input) }) }

func comparing(operator string) function {
	return takes("other", func(c *call) any { return c.compare(operator, c.input, c.required("other")) })
}

func remainderIs(c *call, divisor any, remainder int) bool {
	return py.Equal(floatArithmetic("%", asFloat(c.input), asFloat(divisor)), remainder)
}

func isCollection(value any) bool {
	return is[string](value) || is[*py.List](value) || isMapping(value)
}

func anyMode(os.FileMode) bool { return true }

var coreTests = library{
	"defined":   kind(func(v any) bool { return !isUndefined(v) }),
	"undefined": kind(isUndefined),
	"none":      kind(func(v any) bool { return v == nil }),
	"true":      kind(func(v any) bool { return v == true }),
	"false":     kind(func(v any) bool { return v == false }),
	"boolean":   kind(is[bool]),
	"integer":   kind(is[int]),
	"float":     kind(is[float64]),
	"string":    kind(is[string]),
	"number":    kind(func(v any) bool { return is[int](v) || is[float64](v) || is[bool](v) }),
	"mapping":   kind(isMapping),
	"sequence":  kind(isCollection),
	"iterable":  kind(func(v any) bool { return isCollection(need(v)) }),
	"lower":     onText(isLower),
	"upper":     onText(isUpper),

	"==": comparing("=="), "eq": comparing("=="), "equalto": comparing("=="),
	"!=": comparing("!="), "ne": comparing("!="),
	"<": comparing("<"), "lt": comparing("<"), "lessthan": comparing("<"),
	">": comparing(">"), "gt": comparing(">"), "greaterthan": comparing(">"),
	"<=": comparing("<="), "le": comparing("<="),
	">=": comparing(">="), "ge": comparing(">="),
	"in": comparing("in"),

	"sameas":      takes("other", func(c *call) any { return py.Unmarked(c.input) == c.required("other") }),
	"contains":    takes("value", func(c *call) any { return c.contains(c.input, c.required("value")) }),
	"odd":         takes("", func(c *call) any { return remainderIs(c, 2, 1) }),
	"even":        takes("", func(c *call) any { return remainderIs(c, 2, 0) }),
	"divisibleby": takes("num", func(c *call) any { return remainderIs(c, c.required("num"), 0) }),
	"truthy":      takes("convert_bool", func(c *call) any { return truthyTest(c) }),
	"falsy":       takes("convert_bool", func(c *call) any { return !truthyTest(c) }),
	"any":         takes("", func(c *call) any { return slices.ContainsFunc(c.items(c.input), truthy) }),
	"all": takes("", func(c *call) any {
		return !slices.ContainsFunc(c.items(c.input), func(item any) bool { return !truthy(item) })
	}),
	"subset":   takes("b", func(c *call) any { return len(those(c.items(c.input), c.items(c.required("b")), false)) == 0 }),
	"superset": takes("b", func(c *call) any { return len(those(c.items(c.required("b")), c.items(c.input), false)) == 0 }),

	"match":  regexTest("match"),
	"search": regexTest("search"),
	"regex":  regexTest("search"),

	"abs":       onText(path.IsAbs),
	"exists":    fileTest(os.Stat, anyMode),
	"file":      fileTest(os.Stat, os.FileMode.IsRegular),
	"directory": fileTest(os.Stat, os.FileMode.IsDir),
	"link":      fileTest(os.Lstat, func(mode os.FileMode) bool { return mode&os.ModeSymlink != 0 }),
}

func truthyTest(c *call) bool {
	if is[string](c.input) && c.flag("convert_bool") &&
		slices.Contains([]string{"n", "no", "off", "0", "false", "f"}, strings.ToLower(strings.TrimSpace(asString(c.input)))) {
		return false
	}
	return truthy(c.input)
}
