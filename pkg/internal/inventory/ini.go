package inventory

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var (
	iniSection = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$`)
	// brokenSection cannot start a host's pattern, whose brackets hold a range or an IPv6 address.
	brokenSection   = regexp.MustCompile(`^\[(?:[^\]]*$|[\w.-]+(?::(?:vars|children|hosts))?\]\s)`)
	passwordSetting = regexp.MustCompile(`(?i)pass|secret|token`)
	iniChild        = regexp.MustCompile(`^([^:\]\s]+)\s*(?:#.*)?$`)
)

// forwardReference is a group that was used before a section declared it.
type forwardReference struct {
	line int
	// parents is empty when a :vars section made the reference.
	parents []*group
}

type iniParser struct {
	*loader
	doc        document
	line       int
	current    *group
	kind       string
	undeclared map[string]*forwardReference
}

func (l *loader) parseINI(doc document) {
	p := iniParser{loader: l, doc: doc, current: l.tree.groups[groupUngrouped], kind: "hosts", undeclared: map[string]*forwardReference{}}
	for text := range strings.Lines(doc.text) {
		p.line++
		text = strings.TrimSpace(text)
		switch {
		case len(l.problems) == maxProblems:
			return
		case text == "" || text[0] == '#' || text[0] == ';':
		case text[0] == '[' && p.section(text):
		case p.kind == "hosts":
			p.host(text)
		case p.kind == "vars":
			p.variable(text)
		case p.kind == "children":
			p.child(text)
		}
	}
	p.reportUndeclared()
}

func (p *iniParser) refuse(next, format string, args ...any) {
	p.report(problem("syntax", p.doc.at(p.line), next, format, args...))
}

// shown keeps words that may be secrets out of messages.
func (p *iniParser) shown(word, line string) string {
	_, err := netip.ParseAddr(word)
	if p.doc.vaulted || err != nil && passwordSetting.MatchString(line) {
		return "a word on this line"
	}
	return fmt.Sprintf("%.100q", word)
}

// section reports whether the line was a header, since a host's pattern may start with [ too.
func (p *iniParser) section(text string) bool {
	parts := iniSection.FindStringSubmatch(text)
	if parts == nil {
		if !strings.HasSuffix(text, "]") && !brokenSection.MatchString(text) {
			return false
		}
		p.refuse("Write [name], [name:children] or [name:vars], with no spaces. Only a # comment may follow.",
			"%s is not a valid section header", p.shown(text, text))
		p.kind = ""
		return true
	}
	name := parts[1]
	if p.kind = parts[2]; p.kind == "" {
		p.kind = "hosts"
	}
	if kinds := []string{"hosts", "children", "vars"}; !slices.Contains(kinds, p.kind) {
		p.refuse(suggest(p.kind, kinds, "Write [name], [name:children] or [name:vars]."), "the section [%s:%s] is of an unknown kind", name, p.kind)
	}
	if p.kind == "vars" && p.tree.groups[name] == nil && p.undeclared[name] == nil {
		p.undeclared[name] = &forwardReference{line: p.line}
	}
	p.current = p.tree.group(name, p.doc.at(p.line))
	if p.kind != "vars" {
		p.declare(p.current)
	}
	return true
}

func (p *iniParser) declare(g *group) {
	reference := p.undeclared[g.name]
	if reference == nil {
		return
	}
	delete(p.undeclared, g.name)
	for _, parent := range reference.parents {
		p.report(parent.addChild(g, p.doc.at(reference.line)))
	}
}

func (p *iniParser) reportUndeclared() {
	if len(p.undeclared) == 0 {
		return
	}
	declared := slices.DeleteFunc(slices.Sorted(maps.Keys(p.tree.groups)), func(name string) bool { return p.undeclared[name] != nil })
	names := slices.SortedFunc(maps.Keys(p.undeclared), func(a, b string) int { return p.undeclared[a].line - p.undeclared[b].line })
	for _, name := range names[:min(len(names), maxProblems)] {
		reference := p.undeclared[name]
		use := fmt.Sprintf("[%s:vars] sets variables of", name)
		if len(reference.parents) > 0 {
			use = fmt.Sprintf("[%s:children] lists", reference.parents[0].name)
		}
		next := suggest(name, declared, fmt.Sprintf("Correct the name, or add a section [%s], which may be empty.", name))
		if p.tree.hosts[name] != nil && len(reference.parents) > 0 {
			next = fmt.Sprintf("%s is a host: list it under [%s].", name, reference.parents[0].name)
		}
		p.report(problem("undefined-group", p.doc.at(reference.line), next, "%s the group %s, which no section declares", use, name))
	}
}

func (p *iniParser) child(text string) {
	parts := iniChild.FindStringSubmatch(text)
	if parts == nil {
		p.refuse("List one group a line. Hosts go under ["+p.current.name+"].", "%s is not the name of a group", p.shown(text, text))
		return
	}
	name := parts[1]
	if child := p.tree.groups[name]; child != nil {
		p.report(p.current.addChild(child, p.doc.at(p.line)))
		return
	}
	if p.undeclared[name] == nil {
		p.undeclared[name] = &forwardReference{line: p.line}
	}
	p.undeclared[name].parents = append(p.undeclared[name].parents, p.current)
}

func (p *iniParser) variable(text string) {
	name, value, found := strings.Cut(text, "=")
	if !found {
		p.refuse("Write name=value in a :vars section.", "%s has no =", p.shown(text, text))
		return
	}
	p.report(p.current.set(p.define(p.doc, strings.TrimSpace(name), iniValue(strings.TrimSpace(value)), p.line)))
}

func (p *iniParser) host(text string) {
	words, err := shellWords(text)
	if err != nil {
		p.refuse("Close the quote, or put a \\ before it.", "%v", err)
		return
	}
	if name, port := splitPort(words[0]); name == "---" || port == 0 && strings.HasSuffix(name, ":") {
		p.refuse("If the file is YAML, give it a name that ends in .yml.", "%s is not the name of a host", p.shown(words[0], ""))
		p.kind = ""
		return
	}
	if slices.ContainsFunc(words, hasNoBreakSpace) {
		p.warn(problem("no-break-space", p.doc.at(p.line), "Replace it with a plain space.", "this line has a no-break space, which does not separate words"))
	}
	var vars []*definition
	for _, word := range words[1:] {
		name, value, found := strings.Cut(word, "=")
		if !found {
			p.refuse("After a host's name write name=value, as in ansible_host=192.0.2.1. A value with spaces needs quotes.",
				"%s after the host %s is not of the form name=value", p.shown(word, text), words[0])
			return
		}
		vars = append(vars, p.define(p.doc, name, iniValue(value), p.line))
	}
	p.addHosts(words[0], p.current, vars, p.doc.at(p.line))
}

func iniValue(text string) any {
	if value, ok := py.Literal(text, false); ok {
		return value
	}
	return text
}

// shellWords splits as Python's shlex does. Go's libraries differ from it where it matters here: # starts a comment
// even inside a word, and within double quotes a backslash escapes only itself and the quote.
func shellWords(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote byte
	started := false
	for i := 0; i < len(line) && (quote != 0 || line[i] != '#'); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'':
			if i++; i == len(line) {
				return nil, errors.New("the line ends in a backslash, but lines cannot be continued")
			}
			if quote != 0 && line[i] != quote && line[i] != c {
				word.WriteByte(c)
			}
			word.WriteByte(line[i])
			started = true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, started = c, true
		case quote == 0 && (c == ' ' || c == '\t'):
			if started {
				words = append(words, word.String())
			}
			word.Reset()
			started = false
		default:
			word.WriteByte(c)
			started = true
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote on this line is never closed")
	}
	if started {
		words = append(words, word.String())
	}
	return words, nil
}
