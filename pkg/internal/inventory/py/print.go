package py

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// Str is Python's str(v).
func Str(v any) string {
	if text, ok := Unmarked(v).(string); ok {
		return text
	}
	return Repr(v)
}

// Repr is Python's repr(v).
func Repr(v any) string {
	var out strings.Builder
	writeRepr(&out, v)
	return out.String()
}

// KeyText spells a map's key as JSON does.
func KeyText(key any) string {
	switch key := key.(type) {
	case nil:
		return "null"
	case bool:
		return strconv.FormatBool(key)
	}
	return Str(key)
}

func writeRepr(out *strings.Builder, v any) {
	switch v := Unmarked(v).(type) {
	case nil:
		out.WriteString("None")
	case bool:
		if v {
			out.WriteString("True")
		} else {
			out.WriteString("False")
		}
	case int:
		out.WriteString(strconv.Itoa(v))
	case float64:
		out.WriteString(formatFloat(v))
	case string:
		writeQuoted(out, v)
	case *List:
		writeList(out, v)
	case *Dict:
		out.WriteByte('{')
		for i, entry := range v.entries {
			if i > 0 {
				out.WriteString(", ")
			}
			writeRepr(out, entry.Key)
			out.WriteString(": ")
			writeRepr(out, entry.Value)
		}
		out.WriteByte('}')
	default:
		out.WriteString("<object>")
	}
}

func writeList(out *strings.Builder, list *List) {
	brackets := "[]"
	if list.Tuple {
		brackets = "()"
	}
	out.WriteByte(brackets[0])
	for i, item := range list.Items {
		if i > 0 {
			out.WriteString(", ")
		}
		writeRepr(out, item)
	}
	if list.Tuple && len(list.Items) == 1 {
		out.WriteByte(',')
	}
	out.WriteByte(brackets[1])
}

func formatFloat(number float64) string {
	switch size := math.Abs(number); {
	case math.IsNaN(number):
		return "nan"
	case math.IsInf(number, 1):
		return "inf"
	case math.IsInf(number, -1):
		return "-inf"
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.FormatFloat(number, 'e', -1, 64)
	case number == math.Trunc(number):
		return strconv.FormatFloat(number, 'f', 1, 64)
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

func writeQuoted(out *strings.Builder, text string) {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	out.WriteRune(quote)
	for _, r := range text {
		switch {
		case r == quote || r == '\\':
			out.WriteByte('\\')
			out.WriteRune(r)
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\r':
			out.WriteString(`\r`)
		case r == '\t':
			out.WriteString(`\t`)
		case unicode.IsPrint(r):
			out.WriteRune(r)
		case r <= 0xff:
			fmt.Fprintf(out, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(out, `\u%04x`, r)
		default:
			fmt.Fprintf(out, `\U%08x`, r)
		}
	}
	out.WriteRune(quote)
}
