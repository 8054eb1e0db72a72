package jinja

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var (
	percentField = regexp.MustCompile(`%(?:\(([^)]*)\))?([-+0 ]*)(\d{0,4})(?:\.(\d{1,3}))?(.?)`)
	braceField   = regexp.MustCompile(`\{\{|\}\}|\{([^{}:]*)(?::([^{}]*))?\}|[{}]`)
	braceSpec    = regexp.MustCompile(`^(?:(.)?([<>^=]))?(\+?)(0?)(\d{0,4})(?:\.(\d{1,3}))?([a-zA-Z]?)$`)
)

// pad aligns with Python's signs: < > ^, and = to fill between a number's sign and its digits.
func pad(text string, width int, fill string, align byte) string {
	checkGrowth(width, len(fill))
	missing := max(0, max(width, 0)-utf8.RuneCountInString(text))
	switch {
	case align == '<':
		return text + strings.Repeat(fill, missing)
	case align == '^':
		return strings.Repeat(fill, missing/2) + text + strings.Repeat(fill, missing-missing/2)
	case align == '=' && text != "" && (text[0] == '-' || text[0] == '+'):
		return text[:1] + strings.Repeat(fill, missing) + text[1:]
	}
	return strings.Repeat(fill, missing) + text
}

func formatField(value any, verb, precision string, plus bool) (text string) {
	digits, _ := strconv.Atoi(cmp.Or(precision, "6")) // The patterns admit only short numbers.
	switch verb {
	case "s", "r":
		if text = py.Str(value); verb == "r" {
			text = py.Repr(value)
		}
		if runes := []rune(text); precision != "" && digits < len(runes) {
			return string(runes[:digits])
		}
		return text
	case "d", "i":
		if number, isFloat := value.(float64); isFloat {
			value = truncated(number)
		}
		text = pad(strconv.Itoa(asInt(value)), must(strconv.Atoi("0"+precision)), "0", '=')
	case "x", "o", "b":
		text = strconv.FormatInt(int64(asInt(value)), map[string]int{"x": 16, "o": 8, "b": 2}[verb])
	case "X":
		text = strings.ToUpper(strconv.FormatInt(int64(asInt(value)), 16))
	case "f", "e", "g":
		text = strconv.FormatFloat(asFloat(value), verb[0], digits, 64)
	default:
		panic(abort("the format %q is not supported", verb))
	}
	if plus && text[0] != '-' {
		return "+" + text
	}
	return text
}

// percentFormat is Python's % on a string.
func percentFormat(format string, argument any) string {
	values := []any{argument}
	if list, ok := argument.(*py.List); ok && list.Tuple {
		values = list.Items
	}
	byName, isDict := argument.(*py.Dict)
	length := 0
	text := percentField.ReplaceAllStringFunc(format, func(field string) string {
		if field == "%%" {
			return "%"
		}
		parts := percentField.FindStringSubmatch(field)
		name, flags, verb := parts[1], parts[2], parts[5]
		value, found := byName.Get(name)
		if name == "" && len(values) > 0 {
			value, values, found = values[0], values[1:], true
		}
		if !found {
			panic(abort("the format has more fields than values"))
		}
		fill, align := " ", byte('>')
		if strings.Contains(flags, "-") {
			align = '<'
		} else if strings.Contains(flags, "0") && verb != "s" {
			fill, align = "0", '='
		}
		text := pad(formatField(value, verb, parts[4], strings.Contains(flags, "+")), must(strconv.Atoi("0"+parts[3])), fill, align)
		length += len(text)
		checkLength(length)
		return text
	})
	if len(values) > 0 && !isDict {
		panic(abort("the format has fewer fields than values"))
	}
	return text
}

// braceFormat is Python's str.format.
func braceFormat(c *call) any {
	next, length := 0, 0
	return braceField.ReplaceAllStringFunc(asString(c.input), func(field string) string {
		if field == "{{" || field == "}}" {
			return field[:1]
		}
		parts := braceField.FindStringSubmatch(field)
		value, found := c.named.Get(parts[1])
		if index, err := strconv.Atoi(parts[1]); err == nil {
			value, found = at(c.args, index)
		} else if parts[1] == "" {
			value, found = at(c.args, next)
			next++
		}
		spec := braceSpec.FindStringSubmatch(parts[2])
		if !found || spec == nil || len(field) == 1 {
			panic(abort("cannot fill the field %s of the format", field))
		}
		text := formatBySpec(c.solid(value), spec)
		length += len(text)
		checkLength(length)
		return text
	})
}

func formatBySpec(value any, spec []string) string {
	fill, align, verb := " ", "<", "s"
	if is[int](value) || is[float64](value) {
		align = ">"
		if spec[4] != "" {
			fill, align = "0", "="
		}
		if is[int](value) {
			verb = "d"
		} else if spec[6] != "" {
			verb = "g"
		}
	} else if spec[4] != "" {
		fill = "0"
	}
	text := formatField(value, cmp.Or(spec[7], verb), spec[6], spec[3] != "")
	return pad(text, must(strconv.Atoi("0"+spec[5])), cmp.Or(spec[1], fill), cmp.Or(spec[2], align)[0])
}
