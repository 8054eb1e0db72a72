package ui_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

// timeline has a slow download beside a quick one. Only the slow one holds the join up.
func timeline() *ui.Timeline {
	recorded := ui.NewTimeline()
	for second, events := range [][]event.Event{
		{{Kind: event.Phase, Text: "Reading"}},
		{{Kind: event.Began}, {Kind: event.Started, Host: "w1", Step: "slow"}, {Kind: event.Started, Host: "w1", Step: "quick"}},
		{{Kind: event.Done, Host: "w1", Step: "quick"}, {Kind: event.Started, Host: "w1", Step: "beside"}},
		{{Kind: event.Ran, Host: "w1", Step: "curl", Took: 2 * time.Second}, {Kind: event.Done, Host: "w1", Step: "slow"}, {Kind: event.Started, Step: "join"}},
		{{Kind: event.Waiting, Step: "join", Text: "the Node"}, {Kind: event.Done, Host: "w1", Step: "beside"}, {Kind: event.Skipped, Step: "never"}},
		{{Kind: event.Failed, Step: "join"}, {Kind: event.Ended}},
	} {
		for _, each := range events {
			recorded.Record(time.Duration(second)*time.Second, each)
		}
	}
	return recorded
}

func TestCriticalPath(t *testing.T) {
	same(t, ui.Timings(timeline().End(5*time.Second), 0), `
The critical path, of 5.00 s:
  START    TOOK  WHAT
   0.00    1.00  Reading
   1.00    2.00  w1 slow
   3.00    2.00  join, which waited for the Node
`)
}

func TestTraceKeepsOverlappingSpansApart(t *testing.T) {
	var trace struct {
		TraceEvents []struct {
			Name, Ph, Cat     string
			TS, Dur, Pid, Tid int
		}
	}
	if err := json.Unmarshal(timeline().Trace(), &trace); err != nil {
		t.Fatal(err)
	}
	var spans []string
	for _, e := range trace.TraceEvents {
		if e.Ph == "X" && e.Cat != "phase" {
			spans = append(spans, fmt.Sprintf("%s %d+%d in %d.%d", e.Name, e.TS/1e6, e.Dur/1e6, e.Pid, e.Tid))
		}
	}
	same(t, strings.Join(spans, ", "), "slow 1+2 in 2.2, quick 1+1 in 2.3, curl 1+2 in 2.4, beside 2+2 in 2.3, join 3+2 in 1.5, waiting for the Node 4+1 in 1.5")
}
