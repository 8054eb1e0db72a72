//go:build lab

package e2e

import (
	"fmt"
	"os"
	"sync"
)

// failures holds what ended each failed scenario. Scenarios run side by side, so in the log that lies among the lines of the others.
var failures sync.Map

// Fatalf ends the scenario, and keeps the reason for the end of the run.
func (w *world) Fatalf(format string, args ...any) {
	w.Helper()
	failures.Store(w.Name(), fmt.Sprintf(format, args...))
	w.T.Fatalf(format, args...)
}

func repeatFailures() {
	for name, reason := range failures.Range {
		fmt.Fprintf(os.Stderr, "\n%s failed: %s\n", name, reason)
	}
}
