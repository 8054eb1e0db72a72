package jinja

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var (
	loosePart       = regexp.MustCompile(`[0-9]+|[a-z]+|[^0-9a-z.]+`)
	strictVersion   = regexp.MustCompile(`^(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?$`)
	semanticVersion = regexp.MustCompile(`^(\d+\.\d+\.\d+)(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?$`)

	versionOperators = map[string]string{
		"==": "==", "=": "==", "eq": "==", "!=": "!=", "<>": "!=", "ne": "!=",
		"<": "<", "lt": "<", "<=": "<=", "le": "<=", ">": ">", "gt": ">", ">=": ">=", "ge": ">=",
	}
	versionTests = library{
		"version":         takes("version operator strict version_type", versionTest),
		"version_compare": takes("version operator strict version_type", versionTest),
	}
)

func versionTest(c *call) any {
	operator, known := versionOperators[asString(c.optional("operator", "eq"))]
	if !known {
		panic(abort("the operator of a version test is one of ==, !=, <, <=, > and >="))
	}
	if !truthy(c.input) || !truthy(c.required("version")) {
		panic(abort("a version to compare is empty"))
	}
	scheme := asString(c.optional("version_type", "loose"))
	if c.flag("strict") {
		scheme = "strict"
	}
	left, right := c.text(c.input), c.text(c.required("version"))
	a, b := versionKey(left, scheme), versionKey(right, scheme)
	// Ansible fails here too, and any answer would be a guess.
	if _, err := py.Compare(a, b); err != nil && operator != "==" && operator != "!=" {
		panic(abort("cannot compare the versions %s and %s: write both with a leading v, or both without", left, right))
	}
	return c.compare(operator, a, b)
}

func versionPart(text string) any {
	if number, err := strconv.ParseUint(text, 10, 63); err == nil {
		return int(number)
	}
	return text
}

// versionKey gives a list that sorts as the version does.
func versionKey(text, scheme string) *py.List {
	switch scheme {
	case "loose":
		return mapped(loosePart.FindAllString(text, -1), versionPart)
	case "strict":
		if parts := strictVersion.FindStringSubmatch(text); parts != nil {
			return mapped([]string{parts[1], parts[2], "0" + parts[3], cmp.Or(parts[4], "release"), "0" + parts[5]}, versionPart)
		}
	case "semver", "semantic":
		if parts := semanticVersion.FindStringSubmatch(text); parts != nil {
			prerelease := mapped(strings.Split(parts[2], "."), func(part string) any { return py.NewList(is[string](versionPart(part)), versionPart(part)) })
			return py.NewList(slices.Concat(versionKey(parts[1], "loose").Items, []any{parts[2] == "", prerelease})...)
		}
	default:
		panic(abort("the version_type %s is not supported", scheme))
	}
	panic(abort("%s is not a %s version", text, scheme))
}
