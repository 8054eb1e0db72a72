package jinja

import (
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

func keysOf(dict *py.Dict, sorted bool) []any {
	if sorted {
		return sortedBy(dict.Keys(), need, false)
	}
	return dict.Keys()
}

// jsonWriter spaces and escapes as Python does, since the text may be hashed or compared.
type jsonWriter struct {
	strings.Builder
	comma, colon, indent        string
	indented, sorted, onlyASCII bool
}

var jsonEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`, '\b': `\b`, '\f': `\f`}

func toJSON(c *call, indent any, sorted bool) string {
	w := jsonWriter{comma: ", ", colon: ": ", sorted: py.Truthy(c.optional("sort_keys", sorted)), onlyASCII: py.Truthy(c.optional("ensure_ascii", true))}
	if indent = c.optional("indent", indent); indent != nil {
		w.comma, w.indented, w.indent = ",", true, pad("", asInt(indent), " ", '<')
	}
	if separators := c.optional("separators", nil); separators != nil {
		w.comma, w.colon = asString(c.dig(separators, 0)), asString(c.dig(separators, 1))
	}
	w.value(c.solid(c.input), "\n")
	return w.String()
}

func (w *jsonWriter) value(value any, margin string) {
	checkLength(w.Len())
	switch value := value.(type) {
	case string:
		w.quote(value)
	case *py.List:
		w.container("[]", value.Items, margin, w.value)
	case *py.Dict:
		w.container("{}", keysOf(value, w.sorted), margin, func(key any, margin string) {
			w.quote(py.KeyText(key))
			w.WriteString(w.colon)
			w.value(value.Or(key, nil), margin)
		})
	default:
		w.WriteString(py.KeyText(value))
	}
}

func (w *jsonWriter) container(brackets string, items []any, margin string, write func(any, string)) {
	if !w.indented {
		margin = ""
	}
	w.WriteByte(brackets[0])
	for i, item := range items {
		w.WriteString(margin + w.indent)
		if write(item, margin+w.indent); i < len(items)-1 {
			w.WriteString(w.comma)
		} else {
			w.WriteString(margin)
		}
	}
	w.WriteByte(brackets[1])
}

func (w *jsonWriter) quote(text string) {
	w.WriteByte('"')
	for _, r := range text {
		if escape, found := jsonEscapes[r]; found {
			w.WriteString(escape)
		} else if r < ' ' || r > '~' && w.onlyASCII {
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(w, `\u%04x`, unit)
			}
		} else {
			w.WriteRune(r)
		}
	}
	w.WriteByte('"')
}
