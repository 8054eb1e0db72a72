package ui

import (
	"os"
	"regexp"

	"github.com/fatih/color"
)

// colours are put on finished text, so that the log and the JSON never get any. They cover whole lines, which leaves each one's words searchable.
var colours = map[color.Attribute]*regexp.Regexp{
	color.FgRed:    regexp.MustCompile(`(?m)^(Error|Fault|No undo:|API: +DOWN|Health: +NOT WELL|  - |      -).*`),
	color.FgYellow: regexp.MustCompile(`(?m)^(Warning|Not finished|Runs as root:|  [~!] ).*`),
	color.FgGreen:  regexp.MustCompile(`(?m)^(Done in|No faults|Health: +well|  \+ |      \+).*`),
	color.Bold:     regexp.MustCompile(`(?m)^Cluster:.*`),
}

// Colour marks the lines that a reader must not miss. It does nothing off a terminal, where the width is 0, or with NO_COLOR.
func Colour(text string, width int) string {
	if width == 0 || os.Getenv("NO_COLOR") != "" {
		return text
	}
	for colour, lines := range colours {
		paint := color.New(colour)
		paint.EnableColor()
		text = lines.ReplaceAllString(text, paint.Sprint("${0}"))
	}
	return text
}
