package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// table lines cells up in columns, below their heads.
type table [][]string

func newTable(heads ...string) *table { return &table{heads} }

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t *table) String() string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, cells := range *t {
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
	return out.String()
}
