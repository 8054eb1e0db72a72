package ui

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

// traceEvent is one of Chrome's trace format, with times in microseconds.
type traceEvent struct {
	Name     string    `json:"name"`
	Type     string    `json:"ph"`
	Category spanKind  `json:"cat,omitempty"`
	Start    int64     `json:"ts"`
	Duration int64     `json:"dur"`
	Process  int       `json:"pid"`
	Thread   int       `json:"tid"`
	Args     traceArgs `json:"args,omitzero"`
}

type traceArgs struct {
	Name string `json:"name"`
}

// lane is a thread of the trace, in which spans may nest and must not overlap.
type lane struct {
	id   int
	kind spanKind
	free time.Duration
}

// Trace is the timeline for Perfetto, with a process for each host. A wait lasts until its step's next one, or its end.
func (t *Timeline) Trace() []byte {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	var events []traceEvent
	processes, lanes, threads := map[string]int{}, map[string][]*lane{}, 0
	for _, each := range slices.SortedStableFunc(slices.Values(t.spans), func(a, b *span) int { return cmp.Compare(a.start, b.start) }) {
		if processes[each.host] == 0 {
			processes[each.host] = len(processes) + 1
			events = append(events, traceEvent{Name: "process_name", Type: "M", Process: processes[each.host], Args: traceArgs{cmp.Or(each.host, "cluster")}})
		}
		process := processes[each.host]
		i := slices.IndexFunc(lanes[each.host], func(l *lane) bool { return l.kind == each.kind && l.free <= each.start })
		if i < 0 {
			threads++
			i, lanes[each.host] = len(lanes[each.host]), append(lanes[each.host], &lane{id: threads, kind: each.kind})
			events = append(events, traceEvent{Name: "thread_name", Type: "M", Process: process, Thread: threads, Args: traceArgs{string(each.kind) + "s"}})
		}
		chosen := lanes[each.host][i]
		chosen.free = each.end
		add := func(kind spanKind, name string, start, end time.Duration) {
			events = append(events, traceEvent{
				Name: name, Type: "X", Category: kind, Start: start.Microseconds(), Duration: end.Microseconds() - start.Microseconds(), Process: process, Thread: chosen.id,
			})
		}
		add(each.kind, each.name, each.start, each.end)
		end := each.end
		for _, wait := range slices.Backward(each.waits) {
			add("wait", "waiting for "+wait.what, wait.start, max(end, wait.start))
			end = wait.start
		}
	}
	return render.JSON(struct {
		Events []traceEvent `json:"traceEvents"`
	}{events})
}
