package configfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// This file edits a config that is made of lines and blocks in braces, as a Corefile and nginx.conf are.
// A line that is not changed keeps its bytes, comments included.

// Entry is one line, or a line that opens a block together with that block. The root of a file has only a Body.
type Entry struct {
	// Words are those of the line, less the brace and the comment.
	Words []string
	Body  []*Entry
	// line and end are the text of the line, and of the one that closes its block.
	line, end string
}

// ParseBlocks fails for a file whose braces do not pair up line by line.
func ParseBlocks(text string) (*Entry, error) {
	open := []*Entry{{}}
	for line := range strings.Lines(text) {
		code, _, _ := strings.Cut(line, "#")
		words, inner := strings.Fields(code), open[len(open)-1]
		if slices.Equal(words, []string{"}"}) && len(open) > 1 {
			inner.end, open = line, open[:len(open)-1]
			continue
		}
		entry := &Entry{Words: words, line: line}
		inner.Body = append(inner.Body, entry)
		if len(words) > 0 && words[len(words)-1] == "{" {
			entry.Words, open = words[:len(words)-1], append(open, entry)
		} else if strings.Count(code, "{") != strings.Count(code, "}") {
			return nil, fmt.Errorf("the line %q has a brace that kubejet cannot pair", strings.TrimSpace(line))
		}
	}
	if len(open) > 1 {
		return nil, fmt.Errorf("the block %q is not closed", strings.TrimSpace(open[len(open)-1].line))
	}
	return open[0], nil
}

// Entries reads lines whose braces have been checked to pair up.
func Entries(lines ...string) []*Entry {
	root, err := ParseBlocks(strings.Join(lines, "\n") + "\n")
	if err != nil {
		return []*Entry{{Words: strings.Fields(strings.Join(lines, " ")), line: strings.Join(lines, "\n") + "\n"}}
	}
	return lists.Filter(root.Body, func(entry *Entry) bool { return len(entry.Words) > 0 })
}

func (e *Entry) String() string {
	return e.line + strings.Join(lists.Map(e.Body, (*Entry).String), "") + e.end
}

// Meaning returns a normalised text, which is equal for entries that differ only in blanks, comments and empty blocks.
func (e *Entry) Meaning() string {
	if inner := lists.NonZero(lists.Map(e.Body, (*Entry).Meaning)); len(inner) > 0 {
		return strings.Join(e.Words, " ") + " { " + strings.Join(inner, " ") + " }"
	}
	return strings.Join(e.Words, " ")
}

// Starts reports whether the entry begins with these words.
func (e *Entry) Starts(words ...string) bool {
	return len(e.Words) >= len(words) && slices.Equal(e.Words[:len(words)], words)
}

// Find is the first entry of the block that begins with these words, or nil.
func (e *Entry) Find(words ...string) *Entry {
	found, _ := lists.Find(e.Body, func(entry *Entry) bool { return entry.Starts(words...) })
	return found
}

// Has reports whether the block has an entry that means the same.
func (e *Entry) Has(other *Entry) bool {
	return slices.Contains(lists.Map(e.Body, (*Entry).Meaning), other.Meaning())
}

// Comment is the text after the line's #.
func (e *Entry) Comment() string {
	_, comment, _ := strings.Cut(e.line, "#")
	return strings.TrimSpace(comment)
}

func (e *Entry) indent() string { return e.line[:len(e.line)-len(strings.TrimLeft(e.line, " \t"))] }

func (e *Entry) rewrite(indent, comment string) {
	e.line = indent + strings.Join(e.Words, " ")
	if e.end != "" {
		e.line, e.end = e.line+" {", indent+"}\n"
	}
	if comment != "" {
		e.line += " # " + comment
	}
	e.line += "\n"
}

// SetWords changes the line, and keeps its block and its comment.
func (e *Entry) SetWords(words ...string) {
	if !slices.Equal(e.Words, words) {
		e.Words = words
		e.rewrite(e.indent(), e.Comment())
	}
}

// Prepend puts a new entry first in the block, with a comment. An entry that had no block gets one.
func (e *Entry) Prepend(entry *Entry, comment string) {
	indent := ""
	if e.line != "" {
		indent = e.indent() + "    "
		if e.end == "" {
			e.end = "}"
			e.rewrite(e.indent(), e.Comment())
		}
	}
	entry.place(indent, comment)
	e.Body = slices.Insert(e.Body, 0, entry)
}

func (e *Entry) place(indent, comment string) {
	e.rewrite(indent, comment)
	for _, inner := range e.Body {
		inner.place(indent+"    ", inner.Comment())
	}
}

// Replace gives the entry the content of another, unless it means the same already.
func (e *Entry) Replace(other *Entry) {
	if e.Meaning() != other.Meaning() {
		other.place(e.indent(), e.Comment())
		*e = *other
	}
}

// Delete takes the entries that match out of the block.
func (e *Entry) Delete(matches func(*Entry) bool) {
	e.Body = slices.DeleteFunc(e.Body, func(entry *Entry) bool { return len(entry.Words) > 0 && matches(entry) })
}
