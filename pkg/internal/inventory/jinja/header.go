package jinja

import (
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// spacing says what becomes of the white space around block tags and comments.
type spacing struct {
	// trim drops a line break after the tag, and lstrip the indentation before it.
	trim, lstrip bool
}

// cutHeader reads a first line such as "#jinja2: lstrip_blocks: True".
func cutHeader(source string) (string, spacing) {
	s := spacing{trim: true}
	rest, found := strings.CutPrefix(source, "#jinja2:")
	if !found {
		return source, s
	}
	header, rest, _ := strings.Cut(rest, "\n")
	for pair := range strings.SplitSeq(header, ",") {
		name, text, _ := strings.Cut(pair, ":")
		value, ok := py.Literal(strings.TrimSpace(text), false)
		switch name = strings.TrimSpace(name); {
		case ok && name == "trim_blocks":
			s.trim = py.Truthy(value)
		case ok && name == "lstrip_blocks":
			s.lstrip = py.Truthy(value)
		default:
			panic(abort("a #jinja2: line may only set trim_blocks and lstrip_blocks, to True or False"))
		}
	}
	return rest, s
}
