package manual

// This file lays a page out for a terminal, where a table or a long line cannot be read.

import (
	"regexp"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/ui"
)

var (
	// block is commands or a file, a table, an item of a list, or a paragraph.
	block = regexp.MustCompile("(?m)^ *```(?s:.*?)```$|^\\|.*(?:\n\\|.*)*|^.+(?:\n *[^\n `|\\d-].*|\n *`[^`].*)*")
	// lead is what the later lines of an item are indented by.
	lead = regexp.MustCompile(`^ *(- |\d+\. )?`)
)

// OnScreen wraps the text of a page, and gives each row of a table as a paragraph. Commands stay as they are, so that they can be copied.
func OnScreen(page string, width int) string {
	if width == 0 {
		return page
	}
	return block.ReplaceAllStringFunc(page, func(text string) string {
		switch {
		case strings.HasPrefix(strings.TrimSpace(text), "```"):
			return text
		case strings.HasPrefix(text, "|"):
			var rows []string
			for _, each := range rowsOf(text) {
				rows = append(rows, Entry{each.cells[0].Text, each.cells[1:]}.OnScreen(width))
			}
			return strings.Join(rows, "\n\n")
		}
		start := lead.FindString(text)
		return start + ui.Hanging(strings.Join(strings.Fields(text[len(start):]), " "), len(start), width)
	})
}

// OnScreen is the entry's title, and its parts below that. A part that starts with a new line is to be copied, and is not wrapped.
func (e Entry) OnScreen(width int) string {
	text := ui.Hanging(e.Page, 0, width)
	for _, part := range e.Parts {
		if strings.HasPrefix(part.Text, "\n") {
			text += "\n  " + part.Heading + ":" + strings.ReplaceAll(part.Text, "\n", "\n    ")
		} else {
			text += "\n  " + ui.Hanging(part.Heading+": "+part.Text, 4, width)
		}
	}
	return text
}
