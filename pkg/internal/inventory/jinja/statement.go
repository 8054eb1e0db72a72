package jinja

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// body reads statements up to one of the closing tags, whose name it consumes and returns.
func (p *parser) body(closers ...string) (all statement, closer string) {
	defer p.descend()()
	var statements []statement
	all = func(f *frame, out *output) {
		for _, each := range statements {
			each(f, out)
		}
	}
	for {
		switch t := p.next(); {
		case t.kind == tokenEnd && len(closers) > 0:
			panic(abort("{%% %s %%} is missing", closers[len(closers)-1]))
		case t.kind == tokenEnd:
			return all, ""
		case t.kind == tokenText:
			var text any = t.text
			statements = append(statements, func(_ *frame, out *output) { out.write(text) })
		case t.text == "{{":
			statements = append(statements, p.print())
		case p.at(closers...):
			return all, p.name()
		default:
			statements = append(statements, p.block())
			p.expect("%}")
		}
	}
}

// inner ends the opening tag and reads what it encloses.
func (p *parser) inner(closers ...string) (statement, string) {
	p.take(":")
	p.expect("%}")
	return p.body(closers...)
}

func (p *parser) print() statement {
	value := p.tuple(p.expression)
	p.expect("}}")
	return func(f *frame, out *output) {
		switch value := value(f).(type) {
		case nil:
			out.write("")
		case py.Verbatim:
			out.write(value)
		default:
			out.write(f.solid(value))
		}
	}
}

func (p *parser) block() statement {
	switch tag := p.name(); tag {
	case "if":
		return p.ifBlock()
	case "for":
		return p.forBlock()
	case "set":
		return p.setBlock()
	case "with":
		return p.withBlock()
	case "macro":
		return p.macroBlock()
	case "filter":
		filtered := p.captured(p.filter, "endfilter")
		return func(f *frame, out *output) { out.write(f.solid(filtered(f))) }
	default:
		panic(abort("the tag %s is not supported here", tag))
	}
}

func (p *parser) ifBlock() statement {
	var conditions []expression
	var branches []statement
	for closer := "elif"; closer != "endif"; {
		condition, closers := constant(true), []string{"endif"}
		if closer == "elif" {
			condition, closers = p.tuple(p.or), []string{"elif", "else", "endif"}
		}
		var branch statement
		branch, closer = p.inner(closers...)
		conditions, branches = append(conditions, condition), append(branches, branch)
	}
	return func(f *frame, out *output) {
		if i := slices.IndexFunc(conditions, func(condition expression) bool { return truthy(condition(f)) }); i >= 0 {
			branches[i](f, out)
		}
	}
}

// target reads what a value is assigned to: a name, or several that unpack it.
func (p *parser) target() func(*frame, any) {
	defer p.descend()()
	var targets []func(*frame, any)
	for more := true; more; more = p.take(",") {
		if p.take("(") {
			targets = append(targets, p.target())
			p.expect(")")
		} else {
			name := p.name()
			targets = append(targets, func(f *frame, value any) { f.set(name, value) })
		}
	}
	if len(targets) == 1 {
		return targets[0]
	}
	return func(f *frame, value any) {
		items := f.items(value)
		if len(items) != len(targets) {
			panic(abort("cannot unpack %d values into %d names", len(items), len(targets)))
		}
		for i, assign := range targets {
			assign(f, items[i])
		}
	}
}

func (p *parser) forBlock() statement {
	assign := p.target()
	p.expect("in")
	source := p.tuple(p.or)
	var condition expression
	if p.take("if") {
		condition = p.expression()
	}
	body, closer := p.inner("else", "endfor")
	var otherwise statement
	if closer == "else" {
		otherwise, _ = p.inner("endfor")
	}
	return func(f *frame, out *output) {
		items := slices.Clone(f.items(source(f)))
		enter := func(item any) *frame {
			f.spend(costOfCall)
			inner := f.child()
			assign(inner, item)
			return inner
		}
		if condition != nil {
			items = slices.DeleteFunc(items, func(item any) bool { return !truthy(condition(enter(item))) })
		}
		for i, item := range items {
			inner := enter(item)
			inner.set("loop", &loop{items, i})
			body(inner, out)
		}
		if len(items) == 0 && otherwise != nil {
			otherwise(f.child(), out)
		}
	}
}

func (p *parser) setBlock() statement {
	var assign func(*frame, any)
	if p.peek(1).is(".") {
		owner := p.name()
		p.next()
		field := p.name()
		assign = func(f *frame, value any) {
			space, ok := f.lookUp(owner).(*namespace)
			if !ok {
				panic(abort("cannot set %s.%s, since %[1]s is not a namespace", owner, field))
			}
			space.fields.Set(field, value)
		}
	} else {
		assign = p.target()
	}
	var value expression
	if p.take("=") {
		value = p.tuple(p.expression)
	} else {
		value = p.captured(func(text expression) expression { return text }, "endset")
	}
	return func(f *frame, _ *output) { assign(f, value(f)) }
}

// captured reads the filters of an opening tag, and the body whose output they get.
func (p *parser) captured(first func(expression) expression, closer string) expression {
	var body statement
	value := first(func(f *frame) any { return capture(body, f.child()) })
	for p.take("|") {
		value = p.filter(value)
	}
	body, _ = p.inner(closer)
	return value
}

func capture(body statement, f *frame) string {
	var out output
	body(f, &out)
	return out.String()
}

func (p *parser) withBlock() statement {
	var bindings []func(outer, inner *frame)
	for !p.at("%}") {
		name := p.name()
		p.expect("=")
		value := p.expression()
		p.take(",")
		bindings = append(bindings, func(outer, inner *frame) { inner.set(name, value(outer)) })
	}
	body, _ := p.inner("endwith")
	return func(f *frame, out *output) {
		inner := f.child()
		for _, bind := range bindings {
			bind(f, inner)
		}
		body(inner, out)
	}
}

func (p *parser) macroBlock() statement {
	name := p.name()
	var params []string
	var defaults []expression
	p.expect("(")
	p.separated(")", func() {
		param := p.name()
		fallback := constant(&Undefined{Name: param})
		if p.take("=") {
			fallback = p.expression()
		}
		params, defaults = append(params, param), append(defaults, fallback)
	})
	body, _ := p.inner("endmacro")
	return func(f *frame, _ *output) {
		f.set(name, &bound{name: name, function: function{params: params, run: func(c *call) any {
			inner := f.child()
			for i, param := range params {
				value, given := c.raw(param)
				if !given {
					value = defaults[i](inner)
				}
				inner.set(param, value)
			}
			return capture(body, inner)
		}}})
	}
}
