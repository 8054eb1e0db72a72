package jinja

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

func constant(value any) expression { return func(*frame) any { return value } }

func evaluateAll(f *frame, expressions []expression) []any {
	values := make([]any, len(expressions))
	for i, each := range expressions {
		values[i] = each(f)
	}
	return values
}

func sequence(items []expression, tuple bool) expression {
	return func(f *frame) any { return f.weighed(&py.List{Items: evaluateAll(f, items), Tuple: tuple}) }
}

// tuple reads one item, or several with commas and no brackets.
func (p *parser) tuple(item func() expression) expression {
	items := []expression{item()}
	if !p.at(",") {
		return items[0]
	}
	for p.take(",") && !p.at(")", "}}", "%}") {
		items = append(items, item())
	}
	return sequence(items, true)
}

// expression reads the weakest binding form, the inline if. The methods below it bind ever more tightly.
func (p *parser) expression() expression {
	defer p.descend()()
	value := p.or()
	for p.take("if") {
		then, condition, otherwise := value, p.or(), constant(&Undefined{Name: "else", lenient: true})
		if p.take("else") {
			otherwise = p.expression()
		}
		value = func(f *frame) any {
			if truthy(condition(f)) {
				return then(f)
			}
			return otherwise(f)
		}
	}
	return value
}

func (p *parser) or() expression  { return p.logic("or", true, p.and) }
func (p *parser) and() expression { return p.logic("and", false, p.not) }

func (p *parser) logic(word string, decisive bool, operand func() expression) expression {
	value := operand()
	for p.take(word) {
		left, right := value, operand()
		value = func(f *frame) any {
			if first := left(f); truthy(first) == decisive {
				return first
			}
			return right(f)
		}
	}
	return value
}

func (p *parser) not() expression {
	if !p.take("not") {
		return p.comparison()
	}
	defer p.descend()()
	return negated(p.not())
}

func negated(value expression) expression { return func(f *frame) any { return !truthy(value(f)) } }

func (p *parser) comparison() expression {
	first := p.sum()
	var operators []string
	var operands []expression
	for p.at("==", "!=", "<", "<=", ">", ">=", "in") || p.at("not") && p.peek(1).is("in") {
		operator := p.next().text
		if operator == "not" {
			operator += " " + p.next().text
		}
		operators, operands = append(operators, operator), append(operands, p.sum())
	}
	if len(operators) == 0 {
		return first
	}
	return func(f *frame) any {
		left := first(f)
		for i, operator := range operators {
			right := operands[i](f)
			if !f.compare(operator, left, right) {
				return false
			}
			left = right
		}
		return true
	}
}

func (p *parser) sum() expression     { return p.binary(p.concat, "+", "-") }
func (p *parser) concat() expression  { return p.binary(p.product, "~") }
func (p *parser) product() expression { return p.binary(p.power, "*", "/", "//", "%") }
func (p *parser) power() expression   { return p.binary(p.filtered, "**") }

func (p *parser) binary(operand func() expression, operators ...string) expression {
	value := operand()
	for p.at(operators...) {
		left, operator := value, p.next().text
		right := operand()
		var earlier shared
		value = func(f *frame) any {
			a, b := need(left(f)), need(right(f))
			if operator != "+" || !isFixed(a) {
				return f.arithmetic(operator, a, b)
			}
			return earlier.of(f, []any{a, b}, func() any { return f.arithmetic(operator, a, b) })
		}
	}
	return value
}

func (p *parser) filtered() expression {
	value := p.unary()
	for {
		switch {
		case p.take("|"):
			value = p.filter(value)
		case p.take("is"):
			value = p.test(value)
		default:
			return value
		}
	}
}

func (p *parser) unary() expression {
	if !p.at("-", "+") {
		return p.postfix()
	}
	defer p.descend()()
	sign := p.next().text
	operand := p.unary()
	return func(f *frame) any { return f.arithmetic(sign, 0, need(operand(f))) }
}

func (p *parser) dottedName() string {
	name := p.name()
	for p.take(".") {
		name += "." + p.name()
	}
	return name
}

func (p *parser) filter(input expression) expression {
	name := p.dottedName()
	args := p.optionalArguments()
	shareable := slices.Contains(listMakers, ShortName(name))
	var earlier shared
	return func(f *frame) any {
		c := args.call(f, input(f))
		if !shareable || c.named != nil || !isFixed(c.input) {
			return applyFilter(name, c)
		}
		return earlier.of(f, append([]any{c.input}, c.args...), func() any { return applyFilter(name, c) })
	}
}

func (p *parser) test(input expression) expression {
	negate := p.take("not")
	name := p.dottedName()
	var args arguments
	// A single argument needs no brackets.
	if kind := p.peek(0).kind; kind != tokenSymbol && kind != tokenEnd && !p.at("else", "or", "and") || p.at("[", "{") {
		args.positional = []expression{p.postfix()}
	} else {
		args = p.optionalArguments()
	}
	return func(f *frame) any { return applyTest(name, args.call(f, input(f))) != negate }
}

// arguments are those of a call as written. spread and spreadNamed are *list and **map.
type arguments struct {
	positional, named   []expression
	names               []string
	spread, spreadNamed expression
}

func (p *parser) optionalArguments() (args arguments) {
	if !p.take("(") {
		return args
	}
	p.separated(")", func() {
		switch {
		case p.take("*"):
			args.spread = p.expression()
		case p.take("**"):
			args.spreadNamed = p.expression()
		case p.peek(1).is("="):
			args.names = append(args.names, p.name())
			p.next()
			args.named = append(args.named, p.expression())
		default:
			args.positional = append(args.positional, p.expression())
		}
	})
	return args
}

func (a *arguments) call(f *frame, input any) *call {
	c := &call{frame: f, input: input, args: evaluateAll(f, a.positional)}
	if a.spread != nil {
		c.args = slices.Concat(c.args, f.items(a.spread(f)))
	}
	if len(a.names) > 0 || a.spreadNamed != nil {
		c.named = &py.Dict{}
	}
	for i, name := range a.names {
		c.named.Set(name, a.named[i](f))
	}
	if a.spreadNamed != nil {
		c.named.Update(f.dict(a.spreadNamed(f)))
	}
	return c
}
