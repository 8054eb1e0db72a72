package remote

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// startLocal runs a command line on this machine, in a session of its own and with no terminal, as sshd would.
func startLocal(ctx context.Context, line string) (*process, error) {
	command := exec.Command("/bin/sh", "-c", line)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return startChild(ctx, command)
}

// startChild starts a command that is stopped, with its process group if it has its own, when ctx ends.
func startChild(ctx context.Context, command *exec.Cmd) (*process, error) {
	stdin, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, stdoutEnd := io.Pipe()
	stderr, stderrEnd := io.Pipe()
	command.Stdout, command.Stderr = stdoutEnd, stderrEnd
	if err := command.Start(); err != nil {
		return nil, err
	}
	started := &process{stdin: stdin, stdout: stdout, stderr: stderr, done: make(chan struct{})}
	started.waitUntilFreed = func() { <-started.done }
	started.stop = sync.OnceFunc(func() {
		if !isClosed(started.done) {
			if command.SysProcAttr != nil {
				_ = syscall.Kill(-command.Process.Pid, syscall.SIGTERM)
			} else {
				_ = command.Process.Signal(syscall.SIGTERM)
			}
		}
		_, _, _ = stdin.Close(), stdout.Close(), stderr.Close()
	})
	release := context.AfterFunc(ctx, started.stop)
	go func() {
		_ = command.Wait() // ProcessState below holds all that the error would say.
		release()
		started.code = localExitCode(command.ProcessState)
		close(started.done)
		_, _ = stdoutEnd.Close(), stderrEnd.Close()
	}()
	return started, nil
}

func localExitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
