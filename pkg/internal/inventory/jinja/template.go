// Package jinja renders templates as ansible-core 2.17 does, with its filters, its tests and its typing of results.
//
// It does not build on gonja, whose parser (v2.9.1) cannot be made to give Jinja's results. It refuses
// "x | ansible.utils.ipaddr", "(a if b else c)" and a chain of inline ifs, and it reads "1 < 2 < 2" as true and
// "1 + 2 is odd" as "(1 + 2) is odd".
//
// A template compiles to closures. As in text/template, errors travel inside the package as panics of a private
// type, which Compile and Render turn back into errors.
package jinja

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// Scope connects a template with its inventory.
type Scope interface {
	// Resolve gives the value of a variable, or an *Undefined. The template does not change it.
	Resolve(name string) (any, error)
	// Lookup runs a lookup plugin.
	Lookup(name string, terms []any, options *py.Dict) ([]any, error)
}

// Template is a compiled template. It is safe for concurrent use.
type Template struct {
	body     statement
	loneName string
	// mutates is set when the template may call a method such as append.
	mutates bool
	// newlines is how many line breaks end the source.
	newlines int
}

var loneName = regexp.MustCompile(`^\{\{\s*(\w+)\s*\}\}\n?$`)

// IsTemplate reports whether text needs rendering.
func IsTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#")
}

// Compile reads a template in a variable, where a backslash within {{ }} stands for itself.
func Compile(source string) (*Template, error) { return compile(source, true) }

// CompileFile reads a template in a file, where backslashes escape as in Python.
func CompileFile(source string) (*Template, error) { return compile(source, false) }

func compile(source string, rawStrings bool) (_ *Template, err error) {
	defer catch(&err)
	p := parser{tokens: lex(source, rawStrings)}
	t := &Template{newlines: trailingNewlines(source)}
	t.body, _ = p.body()
	t.mutates = p.mutates
	if parts := loneName.FindStringSubmatch(source); parts != nil {
		t.loneName = parts[1]
	}
	return t, nil
}

// LoneName gives the name in a template of the form "{{ name }}", or else "".
func (t *Template) LoneName() string { return t.loneName }

// Render gives a string, unless the output reads as a list, a map, True or False.
func (t *Template) Render(scope Scope) (_ any, err error) {
	defer catch(&err)
	out := t.run(scope)
	switch only := out.only().(type) {
	case *py.Dict:
		return only, nil
	case *py.List:
		if !only.Tuple {
			return only, nil
		}
	case py.Verbatim:
		if trailingNewlines(string(only)) >= t.newlines {
			return only, nil
		}
		return t.restoreNewlines(string(only)), nil
	}
	text := out.String()
	if strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") || text == "True" || text == "False" {
		if value, ok := py.Literal(text, true); ok {
			return value, nil
		}
	}
	return t.restoreNewlines(text), nil
}

// RenderText gives the output as it is.
func (t *Template) RenderText(scope Scope) (_ string, err error) {
	defer catch(&err)
	return t.restoreNewlines(t.run(scope).String()), nil
}

func (t *Template) run(scope Scope) *output {
	out := &output{}
	t.body(&frame{run: &run{scope: scope, mutates: t.mutates}}, out)
	return out
}

func (t *Template) restoreNewlines(text string) string {
	return text + strings.Repeat("\n", max(0, t.newlines-trailingNewlines(text)))
}

func trailingNewlines(text string) int { return len(text) - len(strings.TrimRight(text, "\n")) }

// output keeps a first value as it is, which saves printing a list only to read it back.
type output struct {
	first any
	count int
	text  strings.Builder
}

func (o *output) write(value any) {
	if o.count++; o.count == 1 {
		o.first = value
		return
	}
	if o.count == 2 {
		o.text.WriteString(py.Str(o.first))
	}
	o.text.WriteString(py.Str(value))
	checkLength(o.text.Len())
}

func (o *output) only() any {
	if o.count == 1 {
		return o.first
	}
	return nil
}

func (o *output) String() string {
	if o.count == 1 {
		return py.Str(o.first)
	}
	return o.text.String()
}

type aborted struct{ err error }

func abort(format string, args ...any) aborted { return aborted{fmt.Errorf(format, args...)} }

func check(err error) {
	if err != nil {
		panic(aborted{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func catch(err *error) {
	switch recovered := recover().(type) {
	case nil:
	case aborted:
		*err = recovered.err
	default:
		panic(recovered)
	}
}
