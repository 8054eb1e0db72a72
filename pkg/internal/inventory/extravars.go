package inventory

import (
	"errors"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/jinja"
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

func (l *loader) readExtraVars(flags []string) variables {
	vars := variables{}
	for _, flag := range flags {
		inline := document{name: "-e on the command line", text: flag, unnumbered: true}
		switch {
		case flag == "":
		case flag[0] == '@':
			if doc, p := l.load(jinja.ExpandHome(flag[1:])); !l.report(p) {
				l.parseVars(doc, vars)
			}
		case flag[0] == '/' || flag[0] == '.':
			l.report(problem("syntax", inline.at(0), "Write -e @"+flag+" to read a file.", "%s looks like a file", flag))
		case flag[0] == '{' || flag[0] == '[':
			l.parseVars(inline, vars)
		default:
			l.parsePairs(inline, vars)
		}
	}
	return vars
}

// parsePairs reads name=value pairs, whose values are always strings.
func (l *loader) parsePairs(doc document, into variables) {
	const next = `Write -e name=value, -e 'name="two words"', -e '{"name": 1}' or -e @file.`
	pairs, err := splitPairs(doc.text)
	if err != nil {
		l.report(problem("syntax", doc.at(0), next, "%v", err))
	}
	for _, pair := range pairs {
		if unescaped, ok := py.Unescape(pair); ok {
			pair = unescaped
		}
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			l.report(problem("syntax", doc.at(0), next, "a word is not of the form name=value"))
			return
		}
		value = strings.TrimSpace(value)
		if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') && value[last-1] != '\\' {
			value = value[1:last]
		}
		into[name] = define(name, value, doc.at(0), false)
	}
}

// splitPairs splits at spaces outside quotes and templates, and keeps the quotes.
func splitPairs(text string) ([]string, error) {
	var words []string
	var quote byte
	start, depth := 0, 0
	text += " "
	for i := range len(text) {
		c, two := text[i], text[i:min(i+2, len(text))]
		switch {
		case (c == '"' || c == '\'') && (i == 0 || text[i-1] != '\\'):
			switch quote {
			case 0:
				quote = c
			case c:
				quote = 0
			}
		case quote != 0:
		case two == "{{" || two == "{%" || two == "{#":
			depth++
		case two == "}}" || two == "%}" || two == "#}":
			depth = max(0, depth-1)
		case (c == ' ' || c == '\n') && depth == 0:
			if i > start {
				words = append(words, text[start:i])
			}
			start = i + 1
		}
	}
	if quote != 0 || depth > 0 {
		return nil, errors.New("a quote or a template is never closed")
	}
	return words, nil
}
