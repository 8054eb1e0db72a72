package ui

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/schollz/progressbar/v3"

	"github.com/kubejet/kubejet/pkg/internal/event"
)

const (
	barCells = 20
	// barColumns is what the bar takes beside its text: cells, percentage, count and time.
	barColumns = barCells + 26
)

// bar is the progress of a run on a terminal. Its text is the step that has been running longest,
// which is what the run is waiting for. A nil bar does nothing.
type bar struct {
	drawn   *progressbar.ProgressBar
	columns int
	running []event.Event
}

func newBar(out io.Writer, total, width int) *bar {
	return &bar{columns: max(10, width-barColumns), drawn: progressbar.NewOptions(total,
		progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(barCells), progressbar.OptionShowCount(),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(true), progressbar.OptionShowDescriptionAtLineEnd(),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionSetTheme(progressbar.ThemeASCII),
	)}
}

func (b *bar) track(e event.Event) {
	if b == nil {
		return
	}
	same := func(other event.Event) bool { return other.Host == e.Host && other.Step == e.Step }
	switch i := slices.IndexFunc(b.running, same); {
	case e.Kind == event.Started:
		b.running = append(b.running, e)
	case e.Kind == event.Waiting && i >= 0:
		b.running[i].Text = "waiting for " + e.Text
	case e.Kind != event.Waiting:
		b.running = slices.DeleteFunc(b.running, same)
		_ = b.drawn.Add(1) // a terminal that has gone away must not stop the run
	}
	if len(b.running) > 0 {
		b.drawn.Describe(fmt.Sprintf("%.*s", b.columns, caption(b.running)))
	}
}

func caption(running []event.Event) string {
	first, others := running[0], 0
	if first.Text == "" {
		return first.Step // a file or an image, which has only a name
	}
	for _, each := range running[1:] {
		if each.Step == first.Step {
			others++
		}
	}
	if others > 0 {
		return fmt.Sprintf("%s and %d more: %s", first.Host, others, first.Text)
	}
	return cmp.Or(first.Host, "cluster") + ": " + first.Text
}

// above lets something be printed without tearing the bar.
func (b *bar) above(write func()) {
	if b == nil {
		write()
		return
	}
	_ = b.drawn.Clear()
	write()
	_ = b.drawn.RenderBlank()
}

func (b *bar) close() {
	if b != nil {
		_ = b.drawn.Finish()
	}
}
