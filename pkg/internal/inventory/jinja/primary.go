package jinja

import (
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var (
	constants       = map[string]any{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}
	mutatingMethods = []string{"append", "extend", "insert", "pop", "remove", "reverse", "sort", "update", "setdefault", "clear", "__setitem__"}
)

// postfix reads a primary with its attributes, subscripts and calls.
func (p *parser) postfix() expression {
	start := p.tokens
	value := p.primary()
	for p.at(".", "[", "(") {
		owner, spelling := value, start[:len(start)-len(p.tokens)]
		switch {
		case p.at("("):
			outer := p.inTerms
			p.inTerms = outer || slices.Contains([]string{"lookup", "query", "q"}, spell(spelling))
			args := p.optionalArguments()
			p.inTerms = outer
			value = func(f *frame) any {
				callee, ok := need(owner(f)).(*bound)
				if !ok {
					panic(abort("%s cannot be called", spell(spelling)))
				}
				return callee.invoke(callee.name, args.call(f, callee.receiver))
			}
		case p.take("["):
			value = p.subscript(owner, spelling)
		case p.peek(1).kind == tokenNumber:
			p.next()
			index := p.next().number
			value = func(f *frame) any { return f.item(owner(f), index, spelling) }
		default:
			p.next()
			name := p.name()
			p.mutates = p.mutates || slices.Contains(mutatingMethods, name)
			called := p.at("(")
			value = func(f *frame) any { return f.attribute(owner(f), name, called, spelling) }
		}
	}
	return value
}

// spell gives an expression back for a message.
func spell(tokens []token) string {
	const longest = 40
	if len(tokens) == 0 || len(tokens) > longest {
		return "the value"
	}
	var text strings.Builder
	for _, t := range tokens {
		if t.kind == tokenString {
			text.WriteString(py.Repr(t.text))
		} else {
			text.WriteString(t.text)
		}
	}
	return text.String()
}

func (p *parser) subscript(owner expression, spelling []token) expression {
	var parts []expression
	for more := true; more; more = len(parts) < 3 && p.take(":") {
		if p.at(":") || p.at("]") && len(parts) > 0 {
			parts = append(parts, constant(nil))
		} else {
			parts = append(parts, p.expression())
		}
	}
	p.expect("]")
	if len(parts) == 1 {
		return func(f *frame) any { return f.item(owner(f), parts[0](f), spelling) }
	}
	parts = append(parts, constant(nil))
	return func(f *frame) any { return f.slice(owner(f), parts[0](f), parts[1](f), parts[2](f)) }
}

func (p *parser) primary() expression {
	switch t := p.peek(0); {
	case t.kind == tokenName:
		p.next()
		if value, found := constants[t.text]; found {
			return constant(value)
		}
		return func(f *frame) any { return f.lookUp(t.text) }
	case t.kind == tokenString:
		var text strings.Builder
		for p.peek(0).kind == tokenString {
			text.WriteString(p.next().text)
		}
		return p.literal(text.String())
	case t.kind == tokenNumber:
		return constant(p.next().number)
	case p.take("("):
		if p.take(")") {
			return sequence(nil, true)
		}
		value := p.tuple(p.expression)
		p.expect(")")
		return value
	case p.take("["):
		var items []expression
		p.separated("]", func() { items = append(items, p.expression()) })
		return sequence(items, false)
	case p.take("{"):
		return p.dict()
	}
	panic(p.unexpected("a value"))
}

// literal renders the inner braces of lookup('file', '{{ inventory_dir }}/x'), as Ansible does. Only what is written
// in the template gets this second pass, so a fact or a file's text can never run as one.
func (p *parser) literal(text string) expression {
	if !p.inTerms || !IsTemplate(text) {
		return constant(text)
	}
	inner, err := Compile(text)
	if err != nil {
		// A lone '{{' may be the argument of a filter.
		return constant(text)
	}
	p.mutates = p.mutates || inner.mutates
	return func(f *frame) any { return capture(inner.body, &frame{run: f.run}) }
}

func (p *parser) dict() expression {
	var keys, values []expression
	p.separated("}", func() {
		keys = append(keys, p.expression())
		p.expect(":")
		values = append(values, p.expression())
	})
	return func(f *frame) any {
		dict := &py.Dict{}
		for i, key := range keys {
			dict.Set(f.key(key(f)), values[i](f))
		}
		return f.weighed(dict)
	}
}
