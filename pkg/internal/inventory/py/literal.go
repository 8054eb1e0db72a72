package py

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

const digits = `[0-9](?:_?[0-9])*`

var (
	floatLiteral = regexp.MustCompile(`^(?:(?:` + digits + `\.(?:` + digits + `)?|\.` + digits + `)(?:[eE][-+]?` + digits + `)?|` + digits + `[eE][-+]?` + digits + `)`)
	intLiteral   = regexp.MustCompile(`^(?:0[xX](?:_?[0-9a-fA-F])+|0[oO](?:_?[0-7])+|0[bB](?:_?[01])+|[1-9](?:_?[0-9])*|0(?:_?0)*)`)
)

// Literal is Python's ast.literal_eval, by which Ansible types INI values and the output of templates.
// With jsonNames, true, false and null are constants too.
// Sets, complex numbers and integers past 64 bits have no value here, so they are not literals.
func Literal(text string, jsonNames bool) (any, bool) {
	r := literalReader{rest: strings.TrimLeft(text, " \t"), jsonNames: jsonNames}
	items, comma, ok := r.sequence("")
	switch {
	case !ok || len(items) == 0:
		return nil, false
	case comma:
		return NewTuple(items...), true
	}
	return items[0], true
}

type literalReader struct {
	rest      string
	depth     int
	jsonNames bool
}

func (r *literalReader) skipSpace() {
	for r.rest != "" {
		switch r.rest[0] {
		case '#':
			_, after, found := strings.Cut(r.rest, "\n")
			if r.rest = ""; found {
				r.rest = "\n" + after
			}
		case '\n', '\r':
			// Outside brackets a line break ends the expression.
			if r.depth == 0 {
				if strings.TrimSpace(r.rest) == "" {
					r.rest = ""
				}
				return
			}
			r.rest = r.rest[1:]
		case ' ', '\t', '\f':
			r.rest = r.rest[1:]
		default:
			return
		}
	}
}

// take consumes a token. The empty token is the end of the text.
func (r *literalReader) take(token string) (found bool) {
	r.skipSpace()
	if token == "" {
		return r.rest == ""
	}
	r.rest, found = strings.CutPrefix(r.rest, token)
	return found
}

func (r *literalReader) sequence(end string) (items []any, comma, ok bool) {
	for !r.take(end) {
		item, ok := r.value()
		if !ok {
			return nil, false, false
		}
		items = append(items, item)
		if !r.take(",") {
			return items, comma, r.take(end)
		}
		comma = true
	}
	return items, comma, true
}

func (r *literalReader) value() (any, bool) {
	if r.take("") || r.depth > MaxDepth {
		return nil, false
	}
	if opening := r.rest[0]; strings.IndexByte("[({", opening) >= 0 {
		r.rest = r.rest[1:]
		r.depth++
		defer func() { r.depth-- }()
		return r.container(opening)
	}
	if r.atString() {
		return r.strings()
	}
	for i, name := range []string{"True", "False", "None", "true", "false", "null"} {
		if (i < 3 || r.jsonNames) && r.take(name) {
			return []any{true, false, nil}[i%3], true
		}
	}
	return r.number()
}

func (r *literalReader) container(opening byte) (any, bool) {
	switch opening {
	case '[':
		items, _, ok := r.sequence("]")
		return NewList(items...), ok
	case '(':
		items, comma, ok := r.sequence(")")
		if len(items) == 1 && !comma {
			return items[0], ok
		}
		return NewTuple(items...), ok
	}
	dict := &Dict{}
	for !r.take("}") {
		key, ok := r.value()
		_, isDict := key.(*Dict)
		if list, isList := key.(*List); !ok || isDict || isList && !list.Tuple || !r.take(":") {
			return nil, false
		}
		value, ok := r.value()
		if !ok {
			return nil, false
		}
		dict.Set(key, value)
		if !r.take(",") {
			return dict, r.take("}")
		}
	}
	return dict, true
}

func (r *literalReader) number() (any, bool) {
	sign := ""
	if r.take("-") {
		sign = "-"
	} else {
		r.take("+")
	}
	r.skipSpace()
	if text := floatLiteral.FindString(r.rest); text != "" {
		r.rest = r.rest[len(text):]
		number, err := strconv.ParseFloat(sign+strings.ReplaceAll(text, "_", ""), 64)
		return number, err == nil || errors.Is(err, strconv.ErrRange)
	}
	text := intLiteral.FindString(r.rest)
	r.rest = r.rest[len(text):]
	number, err := strconv.ParseInt(sign+text, 0, 64)
	return int(number), err == nil
}

func (r *literalReader) atString() bool {
	r.skipSpace()
	text := r.rest
	if text != "" && strings.IndexByte("rRuUbB", text[0]) >= 0 {
		text = text[1:]
	}
	return text != "" && (text[0] == '"' || text[0] == '\'')
}

// strings reads adjacent string literals, which Python joins.
func (r *literalReader) strings() (any, bool) {
	var joined strings.Builder
	for r.atString() {
		raw := r.rest[0] == 'r' || r.rest[0] == 'R'
		r.rest = strings.TrimLeft(r.rest, "rRuUbB")
		quote := r.rest[:1]
		if triple := strings.Repeat(quote, 3); strings.HasPrefix(r.rest, triple) {
			quote = triple
		}
		end := len(quote)
		for ; end < len(r.rest) && !strings.HasPrefix(r.rest[end:], quote); end++ {
			if r.rest[end] == '\\' {
				end++
			} else if r.rest[end] == '\n' && len(quote) == 1 {
				return nil, false
			}
		}
		if end >= len(r.rest) {
			return nil, false
		}
		text, ok := r.rest[len(quote):end], true
		if !raw {
			text, ok = Unescape(text)
		}
		if !ok {
			return nil, false
		}
		joined.WriteString(text)
		r.rest = r.rest[end+len(quote):]
	}
	return joined.String(), true
}

// Unescape resolves the backslashes of a Python string literal. Unknown escapes stay as they are written.
func Unescape(text string) (string, bool) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		out.WriteString(before)
		if !found {
			return out.String(), true
		}
		text = after
		switch {
		case text == "":
			out.WriteByte('\\')
		case text[0] == '\n':
			text = text[1:]
		case text[0] == '\'' || text[0] == '"':
			out.WriteByte(text[0])
			text = text[1:]
		case text[0] >= '0' && text[0] <= '7':
			size := min(3, len(text)-len(strings.TrimLeft(text, "01234567")))
			code, _ := strconv.ParseInt(text[:size], 8, 32)
			out.WriteRune(rune(code))
			text = text[size:]
		case strings.IndexByte(`abfnrtvxuU\`, text[0]) >= 0:
			escape := `\` + text[:min(len(text), 9)]
			r, _, tail, err := strconv.UnquoteChar(escape, 0)
			if err != nil {
				return "", false
			}
			out.WriteRune(r)
			text = text[len(escape)-len(tail)-1:]
		default:
			out.WriteByte('\\')
		}
	}
}
