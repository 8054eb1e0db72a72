package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

const (
	// DefaultPatience is how long a command may be silent before it counts as hung. It allows for a slow disk that has gigabytes to write.
	DefaultPatience = 20 * time.Minute
	// firstNotice is the silence after which the user is told of a command. Each further notice comes after twice as long.
	firstNotice = 30 * time.Second
	// outputLimit is for output that is kept in memory. The largest is a probe's, of a few megabytes.
	outputLimit = 64 << 20
)

var errHung = errors.New("the command hangs")

// watchdog tells the user of a command that has gone silent, and in the end gives up on it.
type watchdog struct {
	began time.Time
	// active is the time of the last input or output, counted from began.
	active atomic.Int64
}

// Write notes that data has passed.
func (w *watchdog) Write(data []byte) (int, error) {
	w.active.Store(int64(time.Since(w.began)))
	return len(data), nil
}

func (w *watchdog) silence() time.Duration {
	return time.Since(w.began) - time.Duration(w.active.Load())
}

// watch returns when the command has ended, or with errHung when it has been silent for too long.
func (w *watchdog) watch(ctx context.Context, patience time.Duration, notice func(silence time.Duration)) error {
	for due := min(firstNotice, patience); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(due - w.silence()):
		}
		switch silence := w.silence(); {
		case silence >= patience:
			return errHung
		case silence >= due:
			notice(silence)
			due = min(2*due, patience)
		}
	}
}

// lastWords is the last line that a command has written to standard error, where scripts say what they are about to do.
func lastWords(command Command, stderr *tail) string {
	if command.Secret {
		return ""
	}
	text := strings.TrimSpace(stderr.String())
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// supervise gives a context that ends when the command hangs, and the writer that its input and output have to be copied to.
func (h *Host) supervise(ctx context.Context, command Command, stderr *tail) (context.Context, io.Writer, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	dog, patience := &watchdog{began: time.Now()}, cmp.Or(command.Patience, DefaultPatience)
	notice := func(silence time.Duration) {
		if tell := h.pool.options.Notice; tell != nil {
			text := fmt.Sprintf("still waiting for the command %q, silent for %s of the %s allowed", command.Name, silence.Round(time.Second), patience)
			tell(h.Name(), strings.TrimSuffix(text+": "+lastWords(command, stderr), ": "))
		}
	}
	go func() {
		if err := dog.watch(ctx, patience, notice); err != nil {
			cancel(&fail.Problem{
				ID: "command-hung", Host: h.Name(), Err: err, Detail: lastWords(command, stderr),
				Cause: fmt.Sprintf("the command %q has shown no sign of life for %s, and was stopped", command.Name, patience),
				Next:  "Log in and see what it waits for with `ps -ef --forest` and `dmesg | tail`. Then run the same command again.",
			})
		}
	}()
	return ctx, dog, func() { cancel(nil) }
}

// capture keeps a command's output, up to outputLimit.
type capture struct{ strings.Builder }

func (c *capture) Write(data []byte) (int, error) {
	if c.Len()+len(data) > outputLimit {
		return 0, fmt.Errorf("it is longer than %d MiB", outputLimit>>20)
	}
	return c.Builder.Write(data)
}
