package jinja

import (
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

type (
	expression func(*frame) any
	statement  func(*frame, *output)
)

type parser struct {
	// inTerms is set within the arguments of a lookup.
	inTerms bool
	tokens  []token
	depth   int
	mutates bool
}

func (p *parser) peek(ahead int) token { return p.tokens[min(ahead, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != tokenEnd {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (t token) is(words ...string) bool {
	return (t.kind == tokenName || t.kind == tokenSymbol) && slices.Contains(words, t.text)
}

func (p *parser) at(words ...string) bool { return p.peek(0).is(words...) }

func (p *parser) take(word string) bool {
	found := p.at(word)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(word string) {
	if !p.take(word) {
		panic(p.unexpected(word))
	}
}

func (p *parser) name() string {
	if p.peek(0).kind != tokenName {
		panic(p.unexpected("a name"))
	}
	return p.next().text
}

func (p *parser) unexpected(wanted string) aborted {
	found := fmt.Sprintf("%q", p.peek(0).text)
	switch p.peek(0).kind {
	case tokenEnd:
		found = "the end"
	case tokenString, tokenText:
		found = "a string"
	default:
	}
	return abort("expected %s but found %s", wanted, found)
}

// descend bounds recursion; the caller defers what it returns.
func (p *parser) descend() func() {
	if p.depth++; p.depth > py.MaxDepth {
		panic(abort("%w: it nests more than %d deep", ErrLimit, py.MaxDepth))
	}
	return func() { p.depth-- }
}

// separated reads items with commas between them, up to and including the closing bracket.
func (p *parser) separated(closing string, item func()) {
	for !p.take(closing) {
		if item(); !p.take(",") {
			p.expect(closing)
			return
		}
	}
}
