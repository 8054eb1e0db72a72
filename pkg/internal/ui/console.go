package ui

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// Console shows a run's events on standard error, and writes all of them to the log.
type Console struct {
	Out io.Writer
	Log io.Writer
	// Width is the terminal's width, or 0 if Out is not a terminal.
	Width    int
	Verbose  bool
	Redactor *Redactor

	mutex sync.Mutex
	// began is when the last run did, and printed when the last line was.
	began, printed time.Time
	// progress is nil between runs, and bar also off a terminal.
	progress *progress
	bar      *bar
	ticker   *time.Timer
	// notes counts the notes so far, grouped by their first three words.
	notes map[string]int
}

// likeNotes is how many similar notes are shown, so that the notes from a large cluster's hosts do not push everything else off the screen.
const likeNotes = 10

// longestSilence is how long a run prints nothing off a terminal.
const longestSilence = 30 * time.Second

// Emit is an event.Sink.
func (c *Console) Emit(e event.Event) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	text := c.Redactor.Text(describe(e, c.Width))
	if text != "" {
		fmt.Fprintf(c.Log, "%s %s\n", time.Now().Format("15:04:05.000"), text)
	}
	switch e.Kind {
	case event.Began:
		c.begin(e)
	case event.Ended, event.Over:
		if c.progress != nil && c.progress.operation == (e.Kind == event.Over) {
			c.ticker.Stop()
			c.bar.clear()
			c.progress, c.bar = nil, nil
		}
	case event.Phase, event.Warning:
		c.print(text)
	case event.Note:
		c.note(e, text)
	case event.Debug, event.Aside, event.Ran:
		if c.Verbose {
			c.print(text)
		}
	default:
		if c.progress != nil {
			c.progress.track(e)
			c.bar.draw(c.progress)
		}
		if c.Verbose || e.Kind == event.Failed || c.bar == nil && e.Kind != event.Skipped {
			c.print(fmt.Sprintf("%6.1fs %s", time.Since(c.began).Seconds(), text))
		}
	}
}

// begin starts the progress, unless an earlier stage of the same operation has.
func (c *Console) begin(e event.Event) {
	if c.progress == nil {
		c.began, c.printed = time.Now(), time.Now()
		c.progress = &progress{began: c.began, operation: e.Usual > 0, left: time.Duration(e.Total) * time.Second}
		c.ticker = time.AfterFunc(time.Second, c.tick)
		if c.Width > 0 {
			c.bar = newBar(c.Out, c.Width)
		}
	}
	c.progress.left = cmp.Or(e.Usual, c.progress.left)
}

// tick keeps the clock going through a long wait. Off a terminal it prints a line when there has been none for a while.
func (c *Console) tick() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.progress == nil {
		return
	}
	c.ticker.Reset(time.Second)
	c.bar.draw(c.progress)
	if c.bar == nil && time.Since(c.printed) >= longestSilence {
		c.print(c.Redactor.Text(fmt.Sprintf("%.0f%% done after %s. %s", 100*c.progress.share, c.progress.clock(), c.progress.caption())))
	}
}

func (c *Console) note(e event.Event, text string) {
	if c.notes == nil {
		c.notes = map[string]int{}
	}
	words := strings.Fields(e.Text)
	kind := strings.Join(words[:min(3, len(words))], " ")
	switch c.notes[kind]++; {
	case c.notes[kind] <= likeNotes || c.Verbose || e.Host == "":
		c.print(text)
	case c.notes[kind] == likeNotes+1:
		c.print("More hosts report the same. The log has them all, and -v shows them.")
	}
}

func (c *Console) print(text string) {
	c.bar.clear()
	fmt.Fprintln(c.Out, Colour(text, c.Width))
	c.bar.draw(c.progress)
	c.printed = time.Now()
}

func describe(e event.Event, width int) string {
	subject := strings.TrimSpace(e.Host + " " + e.Step)
	switch e.Kind {
	case event.Phase, event.Aside:
		return e.Text + "..."
	case event.Ran:
		return e.Host + ": " + e.Text
	case event.Warning:
		return Problems("Warning", []*fail.Problem{e.Problem}, width)
	case event.Started:
		return strings.TrimSuffix(subject+": started: "+e.Text, ": ")
	case event.Waiting:
		return fmt.Sprintf("%s: waiting for %s", subject, e.Text)
	case event.Done, event.Failed:
		return fmt.Sprintf("%s: %s (%.1fs)", subject, e.Kind, e.Took.Seconds())
	case event.Skipped:
		return subject + ": skipped"
	}
	return strings.TrimPrefix(subject+": "+e.Text, ": ")
}
