package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// This file has the two ways in which a run is ended from outside: a signal, and output that can no longer be written.

// handleSignals calls stopSoon at the first signal, and abort at a later SIGINT or SIGTERM. It returns a function that stops the handling.
func handleSignals(ctx context.Context, stopSoon, abort context.CancelCauseFunc) (release func()) {
	signals, pipes := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Catch SIGPIPE, so that a write to a closed pipe fails instead of killing the process.
	// The signal itself is ignored, since sockets raise it too.
	signal.Notify(pipes, syscall.SIGPIPE)
	go func() {
		interrupted := &fail.Problem{ID: "interrupted", Cause: "the run was interrupted"}
		for stopping := false; ; stopping = true {
			select {
			case received := <-signals:
				// A terminal that closes sends SIGHUP twice, from the kernel and from the shell.
				if stopSoon(interrupted); stopping && received != syscall.SIGHUP {
					abort(interrupted)
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() {
		signal.Stop(signals)
		signal.Stop(pipes)
	}
}

// writes remembers the first write of output that failed.
type writes struct{ failure atomic.Pointer[fail.Problem] }

func (w *writes) watch(stream io.Writer, stop context.CancelCauseFunc) io.Writer {
	return watchedStream{stream, func(err error) {
		w.failure.CompareAndSwap(nil, &fail.Problem{
			Kind: fail.Midway, ID: "output-failed", Cause: "cannot write the output: " + err.Error(),
			Next: "Send it to a file with room, or to a program that reads all of it. Then run the same command again.",
		})
		stop(w.failure.Load())
	}}
}

// err is nil if all was written.
func (w *writes) err() error {
	if problem := w.failure.Load(); problem != nil {
		return problem
	}
	return nil
}

type watchedStream struct {
	io.Writer
	failed func(error)
}

func (s watchedStream) Write(data []byte) (int, error) {
	n, err := s.Writer.Write(data)
	if err != nil {
		s.failed(err)
	}
	return n, err
}
