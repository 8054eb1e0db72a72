package jinja

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var coreFilters = library{
	"default": takes("default_value boolean", defaultFilter),
	"d":       takes("default_value boolean", defaultFilter),
	"string":  onText(func(text string) py.Verbatim { return py.Verbatim(text) }),
	"safe":    onText(func(text string) string { return text }),
	"mandatory": takes("msg", func(c *call) any {
		need(c.input)
		return c.input
	}),
	"bool": takes("", func(c *call) any {
		switch value := need(c.input).(type) {
		case nil:
			return nil
		case string:
			return slices.Contains([]string{"yes", "on", "1", "true"}, strings.ToLower(value))
		default:
			return py.Equal(value, 1)
		}
	}),
	"ternary": takes("true_val false_val none_val", func(c *call) any {
		if ifNone, _ := c.raw("none_val"); c.input == nil && ifNone != nil {
			return ifNone
		}
		ifTrue, _ := c.raw("true_val")
		ifFalse, given := c.raw("false_val")
		if !given {
			panic(abort("ternary needs two values"))
		}
		if truthy(c.input) {
			return ifTrue
		}
		return ifFalse
	}),
	"type_debug": takes("", typeDebug),
}

func defaultFilter(c *call) any {
	if !isUndefined(c.input) && (!c.flag("boolean") || truthy(c.input)) {
		return c.input
	}
	if fallback, given := c.raw("default_value"); given {
		return fallback
	}
	return ""
}

func typeDebug(c *call) any {
	switch value := py.Unmarked(c.input).(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case *Undefined:
		return "AnsibleUndefined"
	case *py.List:
		if value.Tuple {
			return "tuple"
		}
		return "list"
	}
	return "dict"
}

var numberFilters = library{
	"int":   takes("default base", intFilter),
	"round": takes("precision method", round),
	"float": takes("default", func(c *call) any {
		if number, ok := parseFloat(need(c.input)); ok {
			return number
		}
		return c.optional("default", 0.0)
	}),
	"abs": takes("", func(c *call) any {
		if number, isInt := py.Int(c.input); isInt {
			return max(number, -number)
		}
		return math.Abs(asFloat(c.input))
	}),
	"pow":  takes("y", func(c *call) any { return math.Pow(asFloat(c.input), asFloat(c.required("y"))) }),
	"root": takes("base", func(c *call) any { return math.Pow(asFloat(c.input), 1/asFloat(c.optional("base", 2))) }),
	"log": takes("base", func(c *call) any {
		if base := asFloat(c.optional("base", math.E)); base != 10 {
			return math.Log(asFloat(c.input)) / math.Log(base)
		}
		return math.Log10(asFloat(c.input))
	}),
	"human_to_bytes": takes("default_unit", humanToBytes),
	"human_readable": takes("", func(c *call) any {
		size, power := asFloat(c.input), 0
		for ; size >= 1024 && power < len(sizeUnits)-1; power++ {
			size /= 1024
		}
		if power == 0 {
			return percentFormat("%.2f Bytes", size)
		}
		return percentFormat("%.2f "+sizeUnits[power:power+1]+"B", size)
	}),
}

const sizeUnits = "BKMGTPEZY"

var humanSize = regexp.MustCompile(`^\s*(\d*\.?\d*)\s*([A-Za-z]*)`)

func humanToBytes(c *call) any {
	parts := humanSize.FindStringSubmatch(c.text(c.input))
	unit := parts[2]
	if unit == "" {
		unit = asString(c.optional("default_unit", "B"))
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	power := strings.IndexByte(sizeUnits, strings.ToUpper(unit + "B")[0])
	if err != nil || power < 0 || len(unit) > 1 && unit[1] != 'B' && !strings.Contains(strings.ToLower(unit), "byte") {
		panic(abort("expected a size such as 10MB"))
	}
	return truncated(math.RoundToEven(number * math.Pow(1024, float64(power))))
}

func parseFloat(value any) (float64, bool) {
	text, isText := value.(string)
	if !isText {
		return py.Float(value)
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 64)
	return number, err == nil
}

func intFilter(c *call) any {
	value := need(c.input)
	if number, isInt := py.Int(value); isInt {
		return number
	}
	if text, isText := value.(string); isText {
		base := asInt(c.optional("base", 10))
		text = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "_", "")
		text = strings.TrimPrefix(text, map[int]string{2: "0b", 8: "0o", 16: "0x"}[base])
		if number, err := strconv.ParseInt(text, base, 64); err == nil {
			return int(number)
		} else if errors.Is(err, strconv.ErrRange) {
			panic(errOverflow)
		}
	}
	if number, ok := parseFloat(value); ok && !math.IsNaN(number) {
		return truncated(number)
	}
	return c.optional("default", 0)
}

func round(c *call) any {
	number, precision := asFloat(c.input), max(-300, min(asInt(c.optional("precision", 0)), 300))
	scale := math.Pow10(precision)
	switch method := c.optional("method", "common"); {
	case method == "ceil":
		return math.Ceil(number*scale) / scale
	case method == "floor":
		return math.Floor(number*scale) / scale
	case method != "common":
		panic(abort("the method of round is common, ceil or floor"))
	case precision < 0:
		number = math.RoundToEven(number/math.Pow10(-precision)) * math.Pow10(-precision)
	case is[int](c.input):
		return c.input
	default:
		// Printing rounds the exact binary value, as Python does.
		number = must(strconv.ParseFloat(strconv.FormatFloat(number, 'f', precision, 64), 64))
	}
	if is[int](c.input) {
		return truncated(number)
	}
	return number
}
