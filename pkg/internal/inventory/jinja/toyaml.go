package jinja

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
	"github.com/kubejet/kubejet/pkg/internal/inventory/yaml11"
)

var (
	needsEscapes = regexp.MustCompile(`[^\n\x20-\x7e\x{a0}-\x{2027}\x{202a}-\x{d7ff}\x{e000}-\x{fefe}\x{ff00}-\x{fffd}]| \n|\n `)
	needsQuotes  = regexp.MustCompile("^(?:---|\\.\\.\\.|[-?](?: |$)|[ #,\\[\\]{}&*!|>'\"%@`]|(?:<<|=|\\d{4}-\\d\\d-\\d\\d)$)|:(?: |$)| #| $|\\n")
	yamlEscapes  = strings.NewReplacer(`\\`, `\\`, `\x00`, `\0`, `\x1b`, `\e`)
)

// yamlWriter lays text out as libyaml does for Ansible. Go's port of it indents lists differently and never folds a
// line, and a changed text would change the files of a running cluster.
type yamlWriter struct {
	strings.Builder
	step, width, column int
	// flow is default_flow_style. With nil, a collection of scalars alone goes on one line.
	flow   any
	sorted bool
}

func toYAML(c *call, indent int, flow any) string {
	w := yamlWriter{step: asInt(c.optional("indent", indent)), width: asInt(c.optional("width", 80)),
		flow: c.optional("default_flow_style", flow), sorted: py.Truthy(c.optional("sort_keys", true))}
	if w.step < 2 || w.step > 9 {
		w.step = 2
	}
	if w.width < 0 {
		w.width = math.MaxInt
	} else if w.width <= 2*w.step {
		w.width = 80
	}
	value := c.solid(c.input)
	if c.flag("explicit_start") {
		w.put("---")
	}
	if w.isBlock(value) {
		w.block(value, 0, w.column == 0)
	} else {
		w.inline(value, w.step, false)
	}
	return w.String() + "\n"
}

func (w *yamlWriter) put(text string) {
	w.WriteString(text)
	w.column += utf8.RuneCountInString(text)
	checkLength(w.Len())
}

// moveTo pads to a column, of this line or the next.
func (w *yamlWriter) moveTo(column int, sameLine bool) {
	if !sameLine {
		w.WriteByte('\n')
		w.column = 0
	}
	w.put(strings.Repeat(" ", column-w.column))
}

func (w *yamlWriter) space() {
	if text := w.String(); w.column > 0 && !strings.ContainsAny(text[len(text)-1:], " [{") {
		w.put(" ")
	}
}

// entries gives nil for a scalar.
func (w *yamlWriter) entries(value any) []py.Entry {
	var entries []py.Entry
	switch value := value.(type) {
	case *py.List:
		for _, item := range value.Items {
			entries = append(entries, py.Entry{Value: item})
		}
	case *py.Dict:
		for _, key := range keysOf(value, w.sorted) {
			entries = append(entries, py.Entry{Key: key, Value: value.Or(key, nil)})
		}
	}
	return entries
}

func (w *yamlWriter) isBlock(value any) bool {
	entries := w.entries(value)
	if w.flow == nil {
		return slices.ContainsFunc(entries, func(e py.Entry) bool { return is[*py.List](e.Value) || is[*py.Dict](e.Value) })
	}
	return len(entries) > 0 && !py.Truthy(w.flow)
}

func (w *yamlWriter) block(value any, indent int, sameLine bool) {
	isList := is[*py.List](value)
	for i, entry := range w.entries(value) {
		if w.moveTo(indent, sameLine && i == 0); isList {
			w.put("-")
		} else {
			w.put(yamlKey(entry.Key, false))
		}
		switch {
		case !w.isBlock(entry.Value):
			w.inline(entry.Value, indent+w.step, false)
		case !isList && is[*py.List](entry.Value):
			w.block(entry.Value, indent, false)
		default:
			w.block(entry.Value, indent+w.step, isList)
		}
	}
}

// inline writes a scalar or a collection in brackets. Its further lines start at indent.
func (w *yamlWriter) inline(value any, indent int, inFlow bool) {
	w.space()
	brackets := "[]"
	if is[*py.Dict](value) {
		brackets = "{}"
	} else if !is[*py.List](value) {
		w.fold(yamlScalar(value, inFlow), indent)
		return
	}
	w.put(brackets[:1])
	for i, entry := range w.entries(value) {
		if i > 0 {
			w.put(",")
		}
		if w.column > w.width {
			w.moveTo(indent, false)
		}
		if brackets == "{}" {
			w.space()
			w.put(yamlKey(entry.Key, true))
		}
		w.inline(entry.Value, indent+w.step, true)
	}
	w.put(brackets[1:])
}

// fold breaks a scalar at the first lone space past the width. A line break of its own is written as an empty line.
func (w *yamlWriter) fold(text string, indent int) {
	quoted := text[0] == '\'' || text[0] == '"'
	for i, r := range text {
		switch {
		case r == ' ' && w.column > w.width && text[i-1] != ' ' && text[i+1] != ' ' && (!quoted || i > 1 && i < len(text)-2):
			w.moveTo(indent, false)
		case r == '\n':
			if w.put("\n"); text[i+1] != '\n' {
				w.moveTo(indent, false)
			}
		default:
			w.put(string(r))
		}
	}
}

func yamlKey(key any, inFlow bool) string {
	text := yamlScalar(key, inFlow)
	if strings.Contains(text, "\n") {
		text = strconv.Quote(asString(key))
	}
	return text + ":"
}

func yamlScalar(value any, inFlow bool) string {
	text, isText := value.(string)
	switch {
	case !isText:
		if text = py.KeyText(value); is[float64](value) && !strings.Contains(text, ".") {
			return strings.NewReplacer("e", ".0e", "inf", ".inf", "nan", ".nan").Replace(text)
		}
		return text
	case needsEscapes.MatchString(text):
		return yamlEscapes.Replace(strconv.Quote(text))
	case yaml11.Scalar(text) != text || needsQuotes.MatchString(text) || inFlow && strings.ContainsAny(text, ",?[]{}:"):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return text
}
