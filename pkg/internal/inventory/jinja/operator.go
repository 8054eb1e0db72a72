package jinja

import (
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var (
	errOverflow     = abort("a number does not fit in 64 bits")
	errZeroDivision = abort("division by zero")
)

func (r *run) compare(operator string, left, right any) bool {
	switch operator {
	case "==":
		return py.Equal(need(left), need(right))
	case "!=":
		return !py.Equal(need(left), need(right))
	case "in":
		return r.contains(right, left)
	case "not in":
		return !r.contains(right, left)
	}
	order := must(py.Compare(need(left), need(right)))
	return order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && len(operator) == 2
}

func (r *run) contains(container, item any) bool {
	switch container := need(container).(type) {
	case string:
		return strings.Contains(container, asString(item))
	case *py.Dict, Mapping:
		_, found := r.entry(container, r.key(item))
		return found
	case *py.List:
		if container.IsIndexed() {
			return container.IndexOf(need(item)) >= 0
		}
	}
	return slices.ContainsFunc(r.items(container), func(each any) bool { return py.Equal(need(each), need(item)) })
}

func (r *run) arithmetic(operator string, left, right any) any {
	if operator == "~" {
		return r.weighed(r.text(left) + r.text(right))
	}
	a, aIsInt := py.Int(left)
	b, bIsInt := py.Int(right)
	if aIsInt && bIsInt && operator != "/" && (operator != "**" || b >= 0) {
		return intArithmetic(operator, a, b)
	}
	x, xIsNumber := py.Float(left)
	y, yIsNumber := py.Float(right)
	if xIsNumber && yIsNumber {
		return floatArithmetic(operator, x, y)
	}
	if operator == "*" && aIsInt {
		left, right = right, left
	}
	return r.weighed(r.sequenceArithmetic(operator, left, right))
}

func (r *run) sequenceArithmetic(operator string, left, right any) any {
	times, isCount := py.Int(right)
	times = max(0, min(times, maxTextLength+1))
	switch left := left.(type) {
	case string:
		switch {
		case operator == "+" && is[string](right):
			return left + asString(right)
		case operator == "*" && isCount:
			checkGrowth(times, len(left))
			return strings.Repeat(left, times)
		case operator == "%":
			return percentFormat(left, r.solid(right))
		}
	case *py.List:
		if other, isList := right.(*py.List); operator == "+" && isList && other.Tuple == left.Tuple {
			return &py.List{Items: slices.Concat(left.Items, other.Items), Tuple: left.Tuple}
		}
		if operator == "*" && isCount {
			checkCount(times * len(left.Items))
			return &py.List{Items: slices.Repeat(left.Items, times), Tuple: left.Tuple}
		}
	}
	panic(abort("cannot apply %s to %s and %s; | int makes a number and ~ joins strings", operator, py.TypeName(left), py.TypeName(right)))
}

func intArithmetic(operator string, a, b int) int {
	x, y := big.NewInt(int64(a)), big.NewInt(int64(b))
	switch operator {
	case "+":
		x.Add(x, y)
	case "-":
		x.Sub(x, y)
	case "*":
		x.Mul(x, y)
	case "**":
		if b > 64 && (a > 1 || a < -1) {
			panic(errOverflow)
		}
		x.Exp(x, y, nil)
	default:
		if b == 0 {
			panic(errZeroDivision)
		}
		// Python rounds down where Go rounds toward zero.
		quotient, remainder := a/b, a%b
		if remainder != 0 && remainder < 0 != (b < 0) {
			quotient, remainder = quotient-1, remainder+b
		}
		if operator == "%" {
			return remainder
		}
		return quotient
	}
	if !x.IsInt64() {
		panic(errOverflow)
	}
	return int(x.Int64())
}

func floatArithmetic(operator string, x, y float64) float64 {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "**":
		return math.Pow(x, y)
	}
	if y == 0 {
		panic(errZeroDivision)
	}
	if operator == "/" {
		return x / y
	}
	remainder := math.Mod(x, y)
	if remainder != 0 && remainder < 0 != (y < 0) {
		remainder += y
	}
	if operator == "%" {
		return remainder
	}
	return math.Round((x - remainder) / y)
}

// truncated is Python's int of a float.
func truncated(number float64) int {
	if math.IsNaN(number) || math.Abs(number) >= 1<<63 {
		panic(errOverflow)
	}
	return int(number)
}
