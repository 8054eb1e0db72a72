package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// progress is how far a run has come, over all its stages, and what it is waiting for.
type progress struct {
	began time.Time
	// moved is how long after that the last step ended.
	moved time.Duration
	// done and left are in the steps' usual times. For work that is no operation, each item counts as a second.
	done, left time.Duration
	// operation is set from an operation's first stage to the end of its last.
	operation bool
	share     float64
	running   []event.Event
}

func (p *progress) track(e event.Event) {
	same := func(other event.Event) bool { return other.Host == e.Host && other.Step == e.Step }
	switch i := slices.IndexFunc(p.running, same); {
	case e.Kind == event.Started:
		p.running = append(p.running, e)
	case e.Kind == event.Waiting && i >= 0:
		p.running[i].Text = "waiting for " + e.Text
	case e.Kind != event.Waiting:
		p.running = slices.DeleteFunc(p.running, same)
		if !p.operation {
			e.Usual = time.Second
		}
		p.moved = time.Since(p.began)
		p.done, p.left = p.done+e.Usual, max(0, p.left-e.Usual)
		// A later stage may turn out longer than its sketch, and the share must not go back for that.
		p.share = max(p.share, float64(p.done)/float64(max(p.done+p.left, 1)))
	}
}

// timeLeft goes by the usual times at first, and more and more by the pace of this run.
func (p *progress) timeLeft() time.Duration {
	const trust = 30 * time.Second
	return time.Duration(float64(p.left) * float64(time.Since(p.began)+trust) / float64(p.done+trust))
}

// clock is the time so far, and for an operation the time left.
func (p *progress) clock() string {
	spent := time.Since(p.began)
	text := fmt.Sprintf("%d:%02d", int(spent.Minutes()), int(spent.Seconds())%60)
	// The estimate is hidden once one step has outlasted it.
	if overdue := spent-p.moved > max(p.timeLeft(), time.Minute); p.operation && !overdue {
		text += ", " + strings.NewReplacer("about ", "~", " seconds", " s", " minutes", " min", " minute", " min", " hours", " h").Replace(Roughly(p.timeLeft())) + " left"
	}
	return text
}

// caption is the step that has been running longest, which is what the run is waiting for.
func (p *progress) caption() string {
	if len(p.running) == 0 {
		return "planning the next stage"
	}
	first := p.running[0]
	if first.Text == "" {
		return first.Step // a file or an image, which has only a name
	}
	if others := len(lists.Filter(p.running[1:], func(each event.Event) bool { return each.Step == first.Step })); others > 0 {
		return fmt.Sprintf("%s and %d more: %s", first.Host, others, first.Text)
	}
	return cmp.Or(first.Host, "cluster") + ": " + first.Text
}
