package cli

import (
	"bytes"
	"fmt"
	"os"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

// startTiming starts the timeline if one was asked for. It creates the trace file now, so that an unwritable path fails before a long run.
func (a *app) startTiming() error {
	if a.traceFile != "" {
		if old, err := os.ReadFile(a.traceFile); err == nil && len(old) > 0 && !bytes.Contains(old, []byte(`"traceEvents"`)) {
			return fileExists(a.traceFile + " exists, and is not a trace")
		}
		if err := os.WriteFile(a.traceFile, nil, 0o644); err != nil {
			return unwritable("trace", err)
		}
	}
	if a.timings || a.traceFile != "" {
		a.timeline = ui.NewTimeline()
	}
	return nil
}

func (a *app) endTiming() {
	if a.timeline == nil {
		return
	}
	path := a.timeline.End(time.Since(a.began))
	if a.timings {
		a.report.Timings = path
		fmt.Fprint(a.streams.Err, a.redactor.Text(ui.Timings(path, width(a.streams.Err))))
	}
	if a.traceFile == "" {
		return
	}
	if err := os.WriteFile(a.traceFile, a.redactor.JSON(a.timeline.Trace()), 0o644); err != nil {
		a.warn([]*fail.Problem{{ID: "no-trace", Cause: "cannot write the trace: " + err.Error(), Next: "Name a file on a disk with room."}})
	}
}
