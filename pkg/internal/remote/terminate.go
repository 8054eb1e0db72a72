package remote

import (
	"context"
	"io"
	"strings"
)

// terminateScript signals $2 if process $1 still is the one that started at time $3.
const terminateScript = `
[ "$(sed 's/.*) //' "/proc/$1/stat" | cut -d ' ' -f 20)" = "$3" ]
kill -s TERM -- "$2"
`

// terminate stops an abandoned command in the background. It takes a second root shell, since sshd passes no signal
// to a login of root, and sudo passes none to a script's children. Only then is the command's input closed.
func (h *Host) terminate(abandoned *launch) {
	args := terminateArgs(abandoned.shell.stat)
	if args == nil || abandoned.link.alive.Err() != nil || isClosed(abandoned.shell.done) {
		abandoned.shell.stop()
		return
	}
	h.pool.tidyUp(func(ctx context.Context) {
		defer abandoned.shell.stop()
		command := Command{Name: "terminate", Script: terminateScript, Args: args}
		script, err := scriptInput(command)
		if err != nil {
			return
		}
		if killer, err := h.takeShell(ctx); err == nil {
			_, _ = killer.run(ctx, script, command, io.Discard, io.Discard)
			killer.shell.stop()
		}
	})
}

// terminateArgs reads a line of /proc/PID/stat, or returns nil.
func terminateArgs(stat string) []string {
	pid, _, _ := strings.Cut(stat, " ")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < 20 {
		return nil
	}
	parent, group, startTime := fields[1], fields[2], fields[19]
	// Signal the whole process group only if the shell or its sudo leads it. Any other group may hold processes that are not ours.
	victim := pid
	if group == pid || group == parent && parent != "1" {
		victim = "-" + group
	}
	return []string{pid, victim, startTime}
}
