package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// keptLogs bounds the log folder, which a monitoring script that calls status would otherwise fill.
const keptLogs = 200

// cacheDir returns the folder for downloads and logs, or "" if it cannot be written.
// It holds no cluster state, so any workstation gives the same result.
func cacheDir() string {
	if base, err := os.UserCacheDir(); err == nil {
		if dir := filepath.Join(base, "kubejet"); os.MkdirAll(dir, 0o700) == nil && unix.Access(dir, unix.W_OK) == nil {
			return dir
		}
	}
	return ""
}

// workDir is cacheDir, or a temporary folder for an operator whose home cannot be written.
func (a *app) workDir() string {
	if a.dir == "" {
		a.dir = cacheDir()
	}
	if a.dir == "" {
		a.dir, _ = os.MkdirTemp("", "kubejet-") // if this fails too, so does the first download, and says why
	}
	return a.dir
}

func (a *app) openLog() {
	dir := filepath.Join(a.workDir(), "logs")
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		a.log, err = os.CreateTemp(dir, time.Now().Format("20060102-150405-")+strings.ReplaceAll(a.report.Command, " ", "-")+"-*.log")
	}
	if err != nil {
		a.warn([]*fail.Problem{{ID: "no-log", Cause: "this run has no log file: " + err.Error(), Next: "Set XDG_CACHE_HOME to a folder that you can write."}})
		return
	}
	a.console.Log, a.report.Log = a.log, a.log.Name()
	// The arguments are left out, since -e may carry a password.
	fmt.Fprintf(a.log, "kubejet %s, command %s, inventory %s, at %s\n", buildVersion().Version, a.report.Command, a.sources, time.Now().Format(time.RFC3339))
	logs, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	for _, old := range logs[:max(0, len(logs)-keptLogs)] {
		_ = os.Remove(old) // another run may have been quicker
	}
}
