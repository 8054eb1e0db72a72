package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// series is one measurement, a round each.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s series) in(unit string) string {
	if len(s) == 1 {
		return fmt.Sprintf("%.2f %s", s[0], unit)
	}
	return fmt.Sprintf("%.2f %s (%.2f to %.2f)", s.median(), unit, slices.Min(s), slices.Max(s))
}

// noTarget is for a row that only explains others.
const noTarget = 0

// row meets its target when own is at most target times other.
type row struct {
	what, against, unit string
	own, other          series
	target              float64
}

// limit is a row whose target is a number, not another measurement.
func limit(what string, own series, most float64, unit string) row {
	return row{what, "the limit", unit, own, series{most}, 1}
}

func judge(out io.Writer, rows []row) (missed []string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "WHAT\tMEASURED\tAGAINST\tRATIO\tTARGET")
	for _, r := range rows {
		ratio, verdict := r.own.median()/r.other.median(), fmt.Sprint(r.target)
		if r.target == noTarget {
			verdict = "none"
		} else if ratio > r.target {
			missed, verdict = append(missed, r.what), verdict+", missed"
		}
		fmt.Fprintf(table, "%s\t%s\t%s, %s\t%.4f\t%s\n", r.what, r.own.in(r.unit), r.against, r.other.in(r.unit), ratio, verdict)
	}
	return missed
}
