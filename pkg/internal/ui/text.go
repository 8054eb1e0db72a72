package ui

import (
	"fmt"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// namedHosts is how many hosts a heading lists before it counts the rest.
const namedHosts = 8

func hostList(hosts []string) string { return Some(hosts, namedHosts) }

// Some lists the first names, and counts the rest.
func Some(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// group is one text and the hosts that it is true of.
type group struct {
	text  string
	hosts []string
}

// gather merges the items whose text is the same, in order of first appearance.
func gather[T any](items []T, split func(T) (host, text string)) []group {
	var groups []group
	index := map[string]int{}
	for _, item := range items {
		host, text := split(item)
		if _, known := index[text]; !known {
			index[text], groups = len(groups), append(groups, group{text: text})
		}
		if host != "" {
			groups[index[text]].hosts = append(groups[index[text]].hosts, host)
		}
	}
	return groups
}

// Indent puts a prefix before every line.
func Indent(text, prefix string) string {
	return prefix + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+prefix)
}

// Wrap folds prose to a terminal's width. Off a terminal, where the width is 0, lines stay whole for grep.
func Wrap(text string, width int) string { return Hanging(text, 2, width) }

// Hanging wraps text that starts at the given column, and indents the following lines to that column.
func Hanging(text string, column, width int) string {
	if width == 0 {
		return text
	}
	return strings.ReplaceAll(wordwrap.WrapString(text, uint(max(width-column-1, 20))), "\n", "\n"+strings.Repeat(" ", column))
}

// Problems renders each problem once, with all the hosts that have it.
func Problems(label string, problems []*fail.Problem, width int) string {
	const separator = "\x00"
	var blocks []string
	for _, each := range gather(problems, func(p *fail.Problem) (string, string) {
		return p.Host, strings.Join([]string{p.Where, p.Cause, p.ID, p.Detail, p.Next}, separator)
	}) {
		parts := strings.SplitN(each.text, separator, 5)
		where, cause, id, detail, next := parts[0], parts[1], parts[2], parts[3], parts[4]
		head := lists.NonZero([]string{label, strings.Join(each.hosts, ", "), where, cause})
		if id != "" {
			head[0] += " [" + id + "]"
		}
		block := Wrap(strings.Join(head, ": "), width)
		if detail != "" {
			block += "\n" + Indent(detail, "    ")
		}
		if next != "" {
			block += "\n  " + Wrap("Next: "+next, width)
		}
		blocks = append(blocks, block)
	}
	return strings.Join(blocks, "\n")
}

// Count is a number with its noun.
func Count(number int, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", number, noun)
}
