// Package lock keeps two runs apart with a flock on the hosts, which frees itself when its holder dies.
package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	heartbeat = 5 * time.Second
	exitTaken = 75
)

// Lock is held on a set of hosts.
type Lock struct {
	holder   string
	lost     func(host string)
	released chan struct{}
	sessions sync.WaitGroup
}

// Acquire locks the ordered hosts one by one, so that of two runs exactly one gets through, and then the others at once.
// It calls lost for each host whose lock ends before Release.
func Acquire(ctx context.Context, ordered, others []*remote.Host, holder string, lost func(host string)) (*Lock, error) {
	l := &Lock{holder: holder, lost: lost, released: make(chan struct{})}
	for _, host := range ordered {
		if err := l.take(ctx, host); err != nil {
			l.Release()
			return nil, err
		}
	}
	errs := make([]error, len(others))
	var taking sync.WaitGroup
	for i, host := range others {
		taking.Go(func() { errs[i] = l.take(ctx, host) })
	}
	taking.Wait()
	if err := errors.Join(errs...); err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

// Taken is the error for a lock that someone else holds.
func Taken(host, holder string) *fail.Problem {
	return &fail.Problem{
		Kind: fail.Locked, ID: "locked", Host: host,
		Cause: "another run holds the lock: " + cmp.Or(strings.TrimSpace(holder), "it has only just started"),
		Next:  "Wait for it to end, then run the command again. The lock frees itself within 30 seconds if that run dies.",
	}
}

// signal closes on the first write.
type signal struct {
	once sync.Once
	seen chan struct{}
}

func (s *signal) Write(data []byte) (int, error) {
	s.once.Do(func() { close(s.seen) })
	return len(data), nil
}

func (l *Lock) take(ctx context.Context, host *remote.Host) error {
	beats, beat := io.Pipe()
	held := &signal{seen: make(chan struct{})}
	ended := make(chan error, 1)
	go l.keepAlive(beat)
	l.sessions.Go(func() {
		// The lock outlives a cancelled run, whose clean-up still needs it.
		_, err := host.Run(context.WithoutCancel(ctx), remote.Command{
			Name: "lock", Script: render.Script("lock"), Args: []string{spec.LockFile, l.holder}, Stdin: beats, Stdout: held,
		})
		beats.Close()
		ended <- err
	})
	select {
	case <-held.seen:
		go l.watch(host.Name(), ended)
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-ended:
		var exit *remote.ExitError
		if errors.As(err, &exit) && exit.Code == exitTaken {
			return Taken(host.Name(), exit.Stderr)
		}
		return fmt.Errorf("%s: cannot take the lock: %w", host.Name(), cmp.Or(err, io.ErrUnexpectedEOF))
	}
}

func (l *Lock) keepAlive(beat *io.PipeWriter) {
	defer beat.Close()
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-l.released:
			return
		case <-ticker.C:
			if _, err := io.WriteString(beat, "\n"); err != nil {
				return
			}
		}
	}
}

func (l *Lock) watch(host string, ended <-chan error) {
	<-ended
	select {
	case <-l.released:
	default:
		l.lost(host)
	}
}

// Release returns when the hosts have let go, so that a script's next command finds the lock free.
func (l *Lock) Release() {
	close(l.released)
	l.sessions.Wait()
}
