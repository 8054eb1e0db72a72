// Package manual looks ids up in the manual's tables, so that the program and its pages cannot disagree.
package manual

import (
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/docs"
	"github.com/kubejet/kubejet/pkg/internal/render"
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

var (
	quotedID = regexp.MustCompile("`([a-z0-9-]+)`")
	link     = regexp.MustCompile(`\[([^\]]+)\]\(([^)#]*)[^)]*\)`)
	// idColumns are the heads of the first columns that hold ids.
	idColumns = []string{"Id", "The error says", "Error", "If you see"}
)

func read(pattern string) map[string]string {
	names, err := fs.Glob(docs.Pages, pattern)
	render.Check(err)
	pages := map[string]string{}
	for _, name := range names {
		content, err := docs.Pages.ReadFile(name)
		render.Check(err)
		pages[strings.TrimSuffix(path.Base(name), ".md")] = string(content)
	}
	return pages
}

var runbooks = sync.OnceValue(func() map[string]string { return read("runbooks/*.md") })

var index = sync.OnceValue(func() map[string][]Entry {
	entries := map[string][]Entry{}
	for _, pages := range []map[string]string{read("*.md"), runbooks()} {
		for _, name := range slices.Sorted(maps.Keys(pages)) {
			addRows(entries, pages[name])
		}
	}
	return entries
})

func addRows(entries map[string][]Entry, page string) {
	title, _, _ := strings.Cut(strings.TrimPrefix(page, "# "), "\n")
	var heads []string
	for line := range strings.Lines(page) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		switch {
		case !strings.HasPrefix(line, "|"):
			heads = nil
		case heads == nil:
			heads = cells
		case slices.Contains(idColumns, heads[0]) && len(cells) == len(heads):
			entry := Entry{Page: title}
			for i := 1; i < len(cells); i++ {
				entry.Parts = append(entry.Parts, Part{heads[i], plain(strings.ReplaceAll(cells[i], `\|`, "|"))})
			}
			for _, id := range quotedID.FindAllStringSubmatch(cells[0], -1) {
				entries[id[1]] = append(entries[id[1]], entry)
			}
		}
	}
}

// plain turns a link to a runbook into the command that prints it, and any other into its text.
func plain(text string) string {
	return link.ReplaceAllStringFunc(text, func(whole string) string {
		parts := link.FindStringSubmatch(whole)
		if name := strings.TrimSuffix(path.Base(parts[2]), ".md"); runbooks()[name] != "" {
			return parts[1] + " (`kubejet explain " + name + "`)"
		}
		return parts[1]
	})
}

// Explain gives all that the manual says of an id, the reference pages first.
func Explain(id string) []Entry { return index()[id] }

// Runbook is the text of one, or "".
func Runbook(name string) string { return plain(runbooks()[name]) }

// Runbooks are their names, sorted.
func Runbooks() []string { return slices.Sorted(maps.Keys(runbooks())) }

// IDs are those that Explain knows, sorted.
func IDs() []string { return slices.Sorted(maps.Keys(index())) }
