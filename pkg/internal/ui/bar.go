package ui

import (
	"fmt"
	"io"

	"github.com/schollz/progressbar/v3"
)

const (
	barCells = 10
	// barColumns is what the bar takes beside its text: the cells, their frame and the percentage.
	barColumns = barCells + 12
)

// bar draws the progress on a terminal's last line. A nil bar does nothing.
type bar struct {
	drawn   *progressbar.ProgressBar
	columns int
}

func newBar(out io.Writer, width int) *bar {
	return &bar{columns: max(10, width-barColumns), drawn: progressbar.NewOptions(100,
		progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(barCells), progressbar.OptionSetTheme(progressbar.ThemeASCII),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd(),
		progressbar.OptionClearOnFinish(),
	)}
}

// draw stops short of 100, at which the library would take the bar away.
func (b *bar) draw(p *progress) {
	if b != nil {
		_ = b.drawn.Set(min(99, int(100*p.share))) // a terminal that has gone away must not stop the run
		b.drawn.Describe(fmt.Sprintf("%.*s", b.columns, p.clock()+"  "+p.caption()))
	}
}

func (b *bar) clear() {
	if b != nil {
		_ = b.drawn.Clear()
	}
}
