// Package jinja renders templates.
package jinja

import (
	"errors"
	"regexp"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// Scope gives names their values.
type Scope interface {
	Resolve(name string) (any, error)
}

// Template is a compiled template.
type Template struct{ source string }

var name = regexp.MustCompile(`\{\{\s*(\w+)\s*\}\}`)

// IsTemplate reports whether text needs rendering.
func IsTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%")
}

// Compile reads a template.
func Compile(source string) (*Template, error) {
	if IsTemplate(name.ReplaceAllString(source, "")) {
		return nil, errors.New("only plain names are supported")
	}
	return &Template{source}, nil
}

// LoneName gives the name in a template that is nothing else.
func (t *Template) LoneName() string {
	if parts := name.FindStringSubmatch(t.source); parts != nil && parts[0] == t.source {
		return parts[1]
	}
	return ""
}

// Render evaluates the template.
func (t *Template) Render(scope Scope) (_ any, err error) {
	text := name.ReplaceAllStringFunc(t.source, func(match string) string {
		value, failure := scope.Resolve(strings.Trim(match, "{ }"))
		if undefined, ok := value.(*Undefined); ok {
			failure = undefined
		}
		err = errors.Join(err, failure)
		return py.Str(value)
	})
	return text, err
}
