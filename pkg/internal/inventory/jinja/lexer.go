package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

type tokenKind int

const (
	tokenEnd tokenKind = iota
	tokenText
	tokenName
	tokenString
	tokenNumber
	// tokenSymbol is an operator, a bracket or one of {{ }} {% %}.
	tokenSymbol
)

type token struct {
	kind   tokenKind
	text   string
	number any
}

const (
	digits        = `\d+(?:_\d+)*`
	maxSourceSize = 1 << 20
)

var (
	tagStart    = regexp.MustCompile(`\{[{%#][-+]?`)
	rawStart    = regexp.MustCompile(`^\s*raw\s*(?:-%\}\s*|%\})`)
	rawEnd      = regexp.MustCompile(`(?:\s*\{%-|\{%\+?)\s*endraw\s*(?:\+%\}|-%\}\s*|%\})`)
	commentEnd  = regexp.MustCompile(`\+#\}|-#\}\s*|#\}`)
	printEnd    = regexp.MustCompile(`^(?:-\}\}\s*|\}\})`)
	blockEnd    = regexp.MustCompile(`^(?:\+%\}|-%\}\s*|%\})`)
	floatToken  = regexp.MustCompile(`^(?i)` + digits + `(?:(?:\.` + digits + `)?e[-+]?` + digits + `|\.` + digits + `)`)
	intToken    = regexp.MustCompile(`^(?i)(?:0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*)`)
	nameToken   = regexp.MustCompile(`^[\pL_][\pL\pN_]*`)
	stringToken = regexp.MustCompile(`^(?s)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`)
	symbolToken = regexp.MustCompile(`^(?://|\*\*|[=!<>]=|[-+/*%~\[\](){}<>=.:|,])`)
	lineEnds    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

type lexer struct {
	spacing
	source, rest string
	tokens       []token
}

// lex has Ansible's settings: a line break after a block tag is dropped, as is the last one of the source.
func lex(source string, rawStrings bool) []token {
	if len(source) > maxSourceSize {
		panic(abort("%w: it is longer than %d MiB", ErrLimit, maxSourceSize>>20))
	}
	var l lexer
	l.source, l.spacing = cutHeader(strings.TrimSuffix(lineEnds.Replace(source), "\n"))
	l.rest = l.source
	for {
		at := tagStart.FindStringIndex(l.rest)
		if at == nil {
			l.text(l.rest)
			return append(l.tokens, token{kind: tokenEnd})
		}
		text, tag := l.rest[:at[0]], l.rest[at[0]:at[1]]
		if strings.HasSuffix(tag, "-") {
			text = strings.TrimRightFunc(text, unicode.IsSpace)
		} else if l.lstrip && (tag == "{%" || tag == "{#") {
			text = l.unindented(text)
		}
		l.text(text)
		l.rest = l.rest[at[1]:]
		switch {
		case tag[1] == '#':
			l.until(commentEnd, "#}")
		case tag[1] == '{':
			l.tag("{{", "}}", printEnd, rawStrings)
		case l.take(rawStart) != "":
			l.text(l.until(rawEnd, "{% endraw %}"))
		default:
			l.tag("{%", "%}", blockEnd, false)
		}
		if done := l.done(); l.trim && tag[1] != '{' && strings.HasSuffix(done, "}") && done[len(done)-3] != '+' {
			l.rest = strings.TrimPrefix(l.rest, "\n")
		}
	}
}

func (l *lexer) done() string { return l.source[:len(l.source)-len(l.rest)] }

// unindented takes the blanks off the text before a tag, if nothing else is before the tag on its line.
func (l *lexer) unindented(text string) string {
	bare := strings.TrimRight(text, " \t")
	if before := l.source[:len(l.done())+len(bare)]; before == "" || strings.HasSuffix(before, "\n") {
		return bare
	}
	return text
}

func (l *lexer) emit(kind tokenKind, text string) {
	l.tokens = append(l.tokens, token{kind: kind, text: text})
}

func (l *lexer) text(text string) {
	if text != "" {
		l.emit(tokenText, text)
	}
}

func (l *lexer) take(pattern *regexp.Regexp) string {
	text := pattern.FindString(l.rest)
	l.rest = l.rest[len(text):]
	return text
}

func (l *lexer) until(end *regexp.Regexp, spelt string) string {
	at := end.FindStringIndex(l.rest)
	if at == nil {
		panic(abort("%s is missing", spelt))
	}
	text := l.rest[:at[0]]
	l.rest = l.rest[at[1]:]
	return text
}

func (l *lexer) tag(opening, closing string, end *regexp.Regexp, rawStrings bool) {
	l.emit(tokenSymbol, opening)
	// Within a map, }} is two closing braces.
	for braces := 0; ; {
		if l.rest = strings.TrimLeftFunc(l.rest, unicode.IsSpace); l.rest == "" {
			panic(abort("%s is never closed with %s", opening, closing))
		}
		if braces <= 0 && l.take(end) != "" {
			l.emit(tokenSymbol, closing)
			return
		}
		switch l.rest[0] {
		case '{':
			braces++
		case '}':
			braces--
		}
		l.token(rawStrings)
	}
}

func (l *lexer) token(rawStrings bool) {
	switch c := l.rest[0]; {
	case c >= '0' && c <= '9':
		l.number()
	case c == '"' || c == '\'':
		text, ok := l.take(stringToken), true
		if text == "" {
			panic(abort("a quote is never closed"))
		}
		if text = text[1 : len(text)-1]; !rawStrings {
			text, ok = py.Unescape(text)
		}
		if !ok {
			panic(abort("a string has a broken escape"))
		}
		l.emit(tokenString, text)
	default:
		if name := l.take(nameToken); name != "" {
			l.emit(tokenName, name)
		} else if symbol := l.take(symbolToken); symbol != "" {
			l.emit(tokenSymbol, symbol)
		} else {
			panic(abort("unexpected %.1q", l.rest))
		}
	}
}

func (l *lexer) number() {
	// list.0.1 is two indexes.
	if previous := l.tokens[len(l.tokens)-1]; previous.kind != tokenSymbol || previous.text != "." {
		if text := l.take(floatToken); text != "" {
			l.tokens = append(l.tokens, token{tokenNumber, text, must(strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64))})
			return
		}
	}
	text := l.take(intToken)
	number, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		panic(errOverflow)
	}
	l.tokens = append(l.tokens, token{tokenNumber, text, int(number)})
}
