package inventory

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var groupKeys = []string{"hosts", "children", "vars"}

func (l *loader) parseGroups(doc document, groups *py.Dict) {
	if plugin := groups.Or("plugin", nil); py.Truthy(plugin) {
		l.report(problem("unsupported", Position{File: doc.name}, "Save the hosts with ansible-inventory --list --yaml --export, and give that file to -i.",
			"this file configures the inventory plugin %s, and only Ansible can run plugins", py.Str(plugin)))
		return
	}
	for _, entry := range groups.Entries() {
		l.parseGroup(doc, entry)
	}
}

// parseGroup gives nil for an entry that is not a group.
func (l *loader) parseGroup(doc document, entry py.Entry) *group {
	at := doc.at(entry.Line)
	body, isMap := entry.Value.(*py.Dict)
	if !isMap && entry.Value != nil {
		l.warn(problem("skipped-key", at, "A group is a map with hosts, children or vars.", "%s is %s, not a group, and is skipped", py.Str(entry.Key), py.TypeName(entry.Value)))
		return nil
	}
	name, isText := entry.Key.(string)
	if !isText || name == "" {
		l.report(problem("syntax", at, "Put quotes around the name.", "YAML reads the name of this group as %s", py.TypeName(entry.Key)))
		return nil
	}
	g := l.tree.group(name, at)
	for _, section := range body.Entries() {
		l.parseSection(doc, g, section)
	}
	return g
}

func (l *loader) parseSection(doc document, g *group, section py.Entry) {
	key, at := py.Str(section.Key), doc.at(section.Line)
	if !slices.Contains(groupKeys, key) {
		l.warn(problem("skipped-key", at, suggest(key, groupKeys, "A group holds only hosts, children and vars; check the indentation."), "%s in the group %s is skipped", key, g.name))
		return
	}
	body, isMap := section.Value.(*py.Dict)
	if text, isText := section.Value.(string); isText {
		body = &py.Dict{}
		body.Put(py.Entry{Key: text, Line: section.Line})
	} else if !isMap && section.Value != nil {
		l.report(problem("syntax", at, "Write each entry as name: with no dash before it.", "%s of the group %s is %s, but must be a map", key, g.name, py.TypeName(section.Value)))
		return
	}
	for _, entry := range body.Entries() {
		switch key {
		case "vars":
			l.report(g.set(l.define(doc, py.KeyText(entry.Key), entry.Value, entry.Line)))
		case "hosts":
			l.parseHost(doc, g, entry)
		default:
			l.parseChild(doc, g, entry)
		}
	}
}

func (l *loader) parseChild(doc document, g *group, entry py.Entry) {
	child := l.parseGroup(doc, entry)
	if child == nil {
		child = l.tree.groups[py.Str(entry.Key)]
	}
	if child == nil {
		l.report(problem("undefined-group", doc.at(entry.Line), "Put hosts: under it, and the hosts under that.", "the child %s of %s is not a group", py.Str(entry.Key), g.name))
		return
	}
	l.report(g.addChild(child, doc.at(entry.Line)))
}

func (l *loader) parseHost(doc document, g *group, entry py.Entry) {
	at := doc.at(entry.Line)
	pattern, isText := entry.Key.(string)
	vars, isMap := entry.Value.(*py.Dict)
	switch {
	case !isText:
		l.report(problem("syntax", at, "Put quotes around the name.", "YAML reads the name of this host as %s", py.TypeName(entry.Key)))
	case !isMap && py.Truthy(entry.Value):
		l.report(problem("syntax", at, "Put variables on indented lines below the host, as in ansible_host: 192.0.2.1.",
			"the host %s is followed by %s, not by a map of variables", pattern, py.TypeName(entry.Value)))
	default:
		l.addHosts(pattern, g, l.definitions(doc, vars), at)
	}
}
