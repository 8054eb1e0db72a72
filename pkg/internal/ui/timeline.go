package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
)

type spanKind string

const (
	phaseSpan   spanKind = "phase"
	stepSpan    spanKind = "step"
	commandSpan spanKind = "command"
)

type span struct {
	kind       spanKind
	host, name string
	start, end time.Duration
	// after is the span whose end let this one start.
	after *span
	waits []wait
}

type wait struct {
	what  string
	start time.Duration
}

// Timeline keeps a run's events as spans of time.
type Timeline struct {
	mutex   sync.Mutex
	spans   []*span
	running map[[2]string]*span
	// phase is open while no plan runs. latest is the phase or step that ended last.
	phase, latest *span
}

// NewTimeline returns a timeline with an open "Starting" phase, which covers the time before the command's first event.
func NewTimeline() *Timeline {
	t := &Timeline{running: map[[2]string]*span{}}
	t.phase = t.open(phaseSpan, "", "Starting", 0)
	return t
}

func (t *Timeline) open(kind spanKind, host, name string, at time.Duration) *span {
	opened := &span{kind: kind, host: host, name: name, start: at, end: at, after: t.latest}
	t.spans = append(t.spans, opened)
	return opened
}

func (t *Timeline) endPhase(at time.Duration) {
	if t.phase != nil {
		t.phase.end, t.latest, t.phase = at, t.phase, nil
	}
}

// Record adds an event, given its time since the start of the run.
// The executor starts steps only when another ends, so the span that ended last is recorded as the cause of each new one.
func (t *Timeline) Record(at time.Duration, e event.Event) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	key := [2]string{e.Host, e.Step}
	switch step := t.running[key]; {
	case e.Kind == event.Phase || e.Kind == event.Aside || e.Kind == event.Ended:
		t.endPhase(at)
		t.phase = t.open(phaseSpan, "", cmp.Or(e.Text, "Ending"), at)
	case e.Kind == event.Began:
		t.endPhase(at)
	case e.Kind == event.Ran:
		t.open(commandSpan, e.Host, e.Step, max(0, at-e.Took)).end = at
	case e.Kind == event.Started:
		t.running[key] = t.open(stepSpan, e.Host, e.Step, at)
	case step == nil:
	case e.Kind == event.Waiting:
		step.waits = append(step.waits, wait{e.Text, at})
	case e.Kind == event.Done || e.Kind == event.Failed || e.Kind == event.Skipped:
		step.end, t.latest = at, step
		delete(t.running, key)
	}
}

// Stretch is a part of the critical path. Its JSON is a contract with scripts.
type Stretch struct {
	Host    string   `json:"host,omitempty"`
	Name    string   `json:"name"`
	Start   float64  `json:"start"`
	Seconds float64  `json:"seconds"`
	Waits   []string `json:"waited_for,omitempty"`
}

// End closes the timeline, and gives its critical path: each part started when the one before it ended.
func (t *Timeline) End(at time.Duration) (path []Stretch) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.endPhase(at)
	seconds := func(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
	for each := t.latest; each != nil; each = each.after {
		stretch := Stretch{Host: each.host, Name: each.name, Start: seconds(each.start), Seconds: seconds(each.end - each.start)}
		for _, wait := range each.waits {
			stretch.Waits = append(stretch.Waits, wait.what)
		}
		path = append(path, stretch)
	}
	slices.Reverse(path)
	return path
}

// Timings renders a critical path, less the parts that would show as no time.
func Timings(path []Stretch, width int) string {
	var out strings.Builder
	last := path[len(path)-1]
	fmt.Fprintf(&out, "\nThe critical path, of %.2f s:\n  START    TOOK  WHAT\n", last.Start+last.Seconds)
	for _, each := range path {
		what := strings.TrimSpace(each.Host + " " + each.Name)
		if len(each.Waits) > 0 {
			what += ", which waited for " + strings.Join(slices.Compact(each.Waits), ", then ")
		}
		if each.Seconds >= 0.01 {
			fmt.Fprintf(&out, "%7.2f %7.2f  %s\n", each.Start, each.Seconds, Hanging(what, 17, width))
		}
	}
	return out.String()
}
