package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// This file is the screen above the question.

const (
	// screenLines leaves room on a terminal of 24 for the plan's hash and the question.
	screenLines   = 20
	screenColumns = 80
	// labelColumns is the width of the labels at the left.
	labelColumns = 14
)

// field is a label with its lines. Of a list, only the first shown are on the screen.
type field struct {
	label string
	lines []string
	shown int
	// whole is set for what must never be cut, and yields for what is cut first.
	whole, yields bool
}

func (f field) text(width int) string {
	lines := f.lines[:f.shown]
	if f.yields {
		lines = lists.Map(lines, func(line string) string { return cut(line, 2*(screenColumns-labelColumns)-20) })
	}
	if hidden := len(f.lines) - f.shown; hidden > 0 {
		lines = append(slices.Clone(lines), fmt.Sprintf("and %d more, which -v shows", hidden))
	}
	var out strings.Builder
	for i, line := range lines {
		label := ""
		if i == 0 {
			label = f.label + ":"
		}
		fmt.Fprintf(&out, "%-*s%s\n", labelColumns, label, Hanging(line, labelColumns, width))
	}
	return out.String()
}

// Impact renders the summary of a plan. Unless all is set, it cuts the longest lists until it fits one screen.
func Impact(impact engine.Impact, identity string, width int, all bool) string {
	cluster := impact.Cluster + " (new)"
	if identity != "" {
		cluster = impact.Cluster + " (" + identity + ")"
	}
	fields := []field{
		{label: "Cluster", lines: []string{cluster}},
		{label: "Changes", lines: impact.Changes, yields: true},
		{label: "Restarts", lines: orElse(restartLines(impact.Restarts), "nothing")},
		{label: "Drains", lines: []string{cmp.Or(pace(impact.Drains), "no node")}},
		{label: "API", lines: []string{outageLine(impact)}},
		{label: "Apps stopped", lines: orElse(impact.Stops, "none")},
		{label: "Runs as root", lines: commandLines(impact.Commands, false), whole: true},
		{label: "Runs here", lines: commandLines(impact.Commands, true), whole: true},
		{label: "No undo", lines: impact.Irreversible},
		{label: "Way back", lines: lists.NonZero([]string{impact.WayBack})},
		{label: "Time", lines: []string{Roughly(time.Duration(impact.Seconds) * time.Second)}},
	}
	// Nothing runs yet that an install could interrupt.
	if identity == "" {
		fields = slices.Delete(fields, 2, 6)
	}
	for i, each := range fields {
		if fields[i].shown = len(each.lines); !all && !each.whole {
			fields[i].shown = min(len(each.lines), screenLines)
		}
	}
	render := func(width int) string {
		return strings.Join(lists.Map(fields, func(f field) string { return f.text(width) }), "")
	}
	for !all && strings.Count(render(cmp.Or(width, screenColumns)), "\n") > screenLines {
		if !shortenLongest(fields) {
			break
		}
	}
	return render(width)
}

func shortenLongest(fields []field) (could bool) {
	longest := -1
	for i, each := range fields {
		if each.yields && each.shown > 3 {
			longest = i
			break
		}
		if !each.whole && each.shown > 1 && len(each.lines) > 2 && (longest < 0 || each.shown > fields[longest].shown) {
			longest = i
		}
	}
	if longest >= 0 {
		fields[longest].shown--
	}
	return longest >= 0
}

// cut keeps a long value from filling the screen. The diffs have it whole.
func cut(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s...", most-3, text)
}

func orElse(lines []string, instead string) []string {
	if len(lines) == 0 {
		return []string{instead}
	}
	return lines
}

// pace is "" for what happens on no host.
func pace(each engine.Interruption) string {
	hosts := lists.Brief(each.Hosts, "nodes")
	switch {
	case len(each.Hosts) <= 1:
		return hosts
	case each.AtOnce == 1:
		return hosts + ", one at a time"
	case each.AtOnce == len(each.Hosts):
		return hosts + ", all at once"
	}
	return fmt.Sprintf("%s, up to %d at once", hosts, each.AtOnce)
}

// restartLines has one line for all that restarts on the same hosts at the same pace, and then those of the cluster's own pods.
func restartLines(restarts []engine.Interruption) []string {
	var onHosts, inCluster []string
	for _, each := range gather(restarts, func(each engine.Interruption) (string, string) { return each.What, pace(each) }) {
		if each.text == "" {
			inCluster = each.hosts
		} else {
			onHosts = append(onHosts, strings.Join(each.hosts, ", ")+" on "+each.text)
		}
	}
	return append(onHosts, inCluster...)
}

func outageLine(impact engine.Impact) string {
	down := Roughly(time.Duration(impact.APIDownSeconds) * time.Second)
	switch {
	case impact.APIGone:
		return "DOWN for good"
	case impact.APIIsDown:
		return "DOWN already"
	case impact.APIOutages == 0:
		return "stays up"
	case impact.APIOutages == 1:
		return "DOWN for " + down + ". Running pods go on."
	}
	return fmt.Sprintf("DOWN %d times, for %s in all. Running pods go on.", impact.APIOutages, down)
}

func commandLines(commands []engine.SiteCommand, local bool) (lines []string) {
	for _, command := range commands {
		if command.Local == local {
			lines = append(lines, strings.Split(strings.TrimSpace(visible(command.Text)), "\n")...)
		}
	}
	return lines
}

// visible spells out the characters with which a text could hide a part of itself on a terminal.
func visible(text string) string {
	var out strings.Builder
	for _, character := range text {
		if unicode.IsPrint(character) || character == '\n' || character == '\t' {
			out.WriteRune(character)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		}
	}
	return out.String()
}

// Roughly is a duration that is only an estimate.
func Roughly(duration time.Duration) string {
	switch {
	case duration < 55*time.Second:
		return fmt.Sprintf("about %.0f seconds", max(duration.Round(10*time.Second), 10*time.Second).Seconds())
	case duration < 20*time.Minute:
		return "about " + Count(int(duration.Round(time.Minute).Minutes()), "minute")
	case duration < 100*time.Minute:
		return "about " + Count(int(duration.Round(5*time.Minute).Minutes()), "minute")
	}
	return "about " + Count(int(duration.Round(time.Hour).Hours()), "hour")
}
