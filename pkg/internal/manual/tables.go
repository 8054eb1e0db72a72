package manual

// This file looks ids up in the manual's tables.

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Entry is a row of a table. Its JSON is a contract with scripts.
type Entry struct {
	// Page is the title of its page.
	Page  string `json:"page"`
	Parts []Part `json:"parts"`
}

// Part is a cell, under the head of its column.
type Part struct {
	Heading string `json:"heading"`
	Text    string `json:"text"`
}

// row is a line of a table, with the headings that it stands under.
type row struct {
	section, subsection string
	cells               []Part
}

// rowsOf are those of all tables in the text.
func rowsOf(text string) (rows []row) {
	var heads []string
	var under row
	for line := range strings.Lines(text) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		switch {
		case strings.HasPrefix(line, "## "):
			under = row{section: strings.TrimSpace(line[3:])}
		case strings.HasPrefix(line, "### "):
			under.subsection = strings.TrimSpace(line[4:])
		case !strings.HasPrefix(line, "|"):
			heads = nil
		case heads == nil:
			heads = cells
		case !strings.HasPrefix(line, "|-"):
			found := under
			for i, cell := range cells[:min(len(cells), len(heads))] {
				found.cells = append(found.cells, Part{heads[i], plain(strings.ReplaceAll(cell, `\|`, "|"))})
			}
			rows = append(rows, found)
		}
	}
	return rows
}

var (
	quotedID = regexp.MustCompile("`([a-z0-9-]+)`")
	// idColumns are the heads of the first columns that hold ids.
	idColumns = []string{"Id", "The error says", "Error", "If you see"}
)

var index = sync.OnceValue(func() map[string][]Entry {
	entries := map[string][]Entry{}
	for _, name := range slices.Concat(References(), Runbooks()) {
		page := source(name, "")
		for _, each := range rowsOf(page) {
			if !slices.Contains(idColumns, each.cells[0].Heading) {
				continue
			}
			for _, id := range quotedID.FindAllStringSubmatch(each.cells[0].Text, -1) {
				entries[id[1]] = append(entries[id[1]], Entry{titleOf(page), each.cells[1:]})
			}
		}
	}
	return entries
})

// Explain gives all that the manual says of an id, the reference pages first.
func Explain(id string) []Entry { return index()[id] }

// IDs are those that Explain knows, sorted.
func IDs() []string { return slices.Sorted(maps.Keys(index())) }
