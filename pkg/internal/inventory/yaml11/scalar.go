package yaml11

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var (
	intPattern   = regexp.MustCompile(`^[-+]?(?:0b[01_]+|0[0-7_]+|0|[1-9][0-9_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(?::[0-5]?[0-9])+)$`)
	floatPattern = regexp.MustCompile(`^(?:[-+]?[0-9][0-9_]*\.[0-9_]*(?:[eE][-+][0-9]+)?|\.[0-9][0-9_]*(?:[eE][-+][0-9]+)?|[-+]?[0-9][0-9_]*(?::[0-5]?[0-9])+\.[0-9_]*|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$`)
	timePattern  = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]|[ \t]+)(\d\d?):(\d\d:\d\d)(?:\.(\d*))?(?:[ \t]*(Z|([-+])(\d\d?)(?::(\d\d))?))?$`)
)

// maxNumberLength keeps the conversion of digits cheap. Nothing longer is meant as a number.
const maxNumberLength = 4300

// Scalar types an unquoted scalar by the rules of YAML 1.1 as PyYAML applies them: y and n stay strings.
// Times become ISO 8601 strings, and integers past 64 bits become their decimal digits.
func Scalar(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	}
	switch {
	case strings.IndexByte("0123456789+-.", text[0]) < 0 || len(text) > maxNumberLength:
		return text
	case intPattern.MatchString(text):
		return integer(text)
	case floatPattern.MatchString(text):
		return float(text)
	}
	if parts := timePattern.FindStringSubmatch(text); parts != nil {
		return isoTime(parts)
	}
	return text
}

func integer(text string) any {
	total := new(big.Int)
	parts := strings.Split(strings.TrimLeft(strings.ReplaceAll(text, "_", ""), "+-"), ":")
	for _, part := range parts {
		base := 0
		if len(parts) > 1 {
			base = 10
		}
		number, ok := new(big.Int).SetString(part, base)
		if !ok {
			return text
		}
		total.Add(total.Mul(total, big.NewInt(60)), number)
	}
	if text[0] == '-' {
		total.Neg(total)
	}
	if !total.IsInt64() {
		return total.String()
	}
	return int(total.Int64())
}

func float(text string) float64 {
	total := 0.0
	for part := range strings.SplitSeq(strings.TrimLeft(strings.ReplaceAll(text, "_", ""), "+-"), ":") {
		switch strings.ToLower(part) {
		case ".inf":
			total = math.Inf(1)
		case ".nan":
			total = math.NaN()
		default:
			number, _ := strconv.ParseFloat(part, 64) // The pattern admits only numbers; too large a one is infinite.
			total = total*60 + number
		}
	}
	if text[0] == '-' {
		return -total
	}
	return total
}

func isoTime(parts []string) string {
	text := fmt.Sprintf("%s-%02s-%02sT%02s:%s", parts[1], parts[2], parts[3], parts[4], parts[5])
	if micro := (parts[6] + "000000")[:6]; micro != "000000" {
		text += "." + micro
	}
	switch parts[7] {
	case "":
		return text
	case "Z":
		return text + "+00:00"
	}
	return fmt.Sprintf("%s%s%02s:%02s", text, parts[8], parts[9], parts[10])
}
