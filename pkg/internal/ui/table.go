package ui

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// Table lines cells up in columns, below their heads.
type Table [][]string

// NewTable has no rows yet.
func NewTable(heads ...string) *Table { return &Table{heads} }

// Add adds a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

func (t *Table) String() string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, cells := range *t {
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
	return out.String()
}

// Within is String with as many of the spare columns left out, in their order, as it takes to fit the width.
func (t *Table) Within(width int, spare ...string) string {
	text := t.String()
	if len(spare) == 0 || !slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return utf8.RuneCountInString(line) > width }) {
		return text
	}
	i := slices.Index((*t)[0], spare[0])
	narrower := Table(lists.Map(*t, func(cells []string) []string { return slices.Delete(slices.Clone(cells), i, i+1) }))
	return narrower.Within(width, spare[1:]...)
}
