// Package lock keeps two runs apart with a flock on the hosts, which frees itself when its holder dies.
package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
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
	// lapse is how long Take waits for a host to free this run's own stale lock. It is longer than a host keeps the lock of a silent connection.
	lapse     = 45 * time.Second
	exitTaken = 75
)

// Lock is held on a set of hosts.
type Lock struct {
	holder string
	lost   func(host string)

	mutex sync.Mutex
	held  map[string]*hold
	// former are the hosts that this run has locked before. They may still hold the lock for a connection that has dropped.
	former map[string]bool
	// first is the host at which two runs meet.
	first string
}

// hold is the lock on one host.
type hold struct {
	release, ended chan struct{}
	// lastUse is when the host's lock had last been taken or given up before, in the words of facts.Host.LockUsed.
	lastUse string
}

// New returns a Lock that holds no host yet. The Lock calls lost for each host whose lock ends without having been released.
func New(holder string, lost func(host string)) *Lock {
	return &Lock{holder: holder, lost: lost, held: map[string]*hold{}, former: map[string]bool{}}
}

// Extend locks each of the hosts that is not locked yet.
// It takes the ordered hosts one by one, so that exactly one of two competing runs succeeds, and then the others in parallel.
func (l *Lock) Extend(ctx context.Context, ordered, others []remote.Runner) error {
	for _, host := range ordered {
		l.first = cmp.Or(l.first, host.Name())
		if err := l.Take(ctx, host); err != nil {
			return err
		}
	}
	errs := make([]error, len(others))
	var taking sync.WaitGroup
	for i, host := range others {
		taking.Go(func() { errs[i] = l.Take(ctx, host) })
	}
	taking.Wait()
	return errors.Join(errs...)
}

// Holds reports whether the host is locked now.
func (l *Lock) Holds(host string) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.held[host] != nil
}

// LastUses tells, for each host that is locked now, when its lock was last used before.
func (l *Lock) LastUses() map[string]string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	uses := map[string]string{}
	for host, h := range l.held {
		uses[host] = h.lastUse
	}
	return uses
}

// Taken is the error for a lock that someone else holds.
func Taken(host, holder string) *fail.Problem {
	return &fail.Problem{
		Kind: fail.Locked, ID: "locked", Host: host,
		Cause: "another run holds the lock: " + cmp.Or(strings.TrimSpace(holder), "it has only just started"),
		Next:  "Wait for it to end, then run the command again. The lock frees itself within 30 seconds if that run dies.",
	}
}

// Take locks one host, unless it is held.
func (l *Lock) Take(ctx context.Context, host remote.Runner) error {
	for began := time.Now(); !l.Holds(host.Name()); {
		err := l.try(ctx, host)
		exit, isExit := errors.AsType[*remote.ExitError](err)
		l.mutex.Lock()
		wasHeld := l.former[host.Name()]
		l.mutex.Unlock()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !isExit || exit.Code != exitTaken:
			return fmt.Errorf("%s: cannot take the lock: %w", host.Name(), err)
		case !wasHeld || strings.TrimSpace(exit.Stderr) != l.holder || time.Since(began) > lapse:
			return Taken(host.Name(), exit.Stderr)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// signal is a writer that keeps its first write, and then closes seen.
type signal struct {
	once sync.Once
	text string
	seen chan struct{}
}

func (s *signal) Write(data []byte) (int, error) {
	s.once.Do(func() {
		s.text = string(data)
		close(s.seen)
	})
	return len(data), nil
}

func (l *Lock) try(ctx context.Context, host remote.Runner) error {
	beats, beat := io.Pipe()
	granted, h := &signal{seen: make(chan struct{})}, &hold{release: make(chan struct{}), ended: make(chan struct{})}
	var failure error
	go h.keepAlive(beat)
	go func() {
		// The lock outlives a cancelled run, whose clean-up still needs it.
		_, failure = host.Run(context.WithoutCancel(ctx), remote.Command{
			Name: "lock", Script: render.Script("lock"), Args: []string{spec.LockFile, l.holder}, Stdin: beats, Stdout: granted,
		})
		beats.Close()
		close(h.ended)
	}()
	select {
	case <-granted.seen:
		l.mutex.Lock()
		defer l.mutex.Unlock()
		h.lastUse = strings.TrimSpace(strings.TrimPrefix(granted.text, "held"))
		l.held[host.Name()], l.former[host.Name()] = h, true
		go l.watch(host.Name(), h)
		return nil
	case <-ctx.Done():
		close(h.release)
		return context.Cause(ctx)
	case <-h.ended:
		return cmp.Or(failure, io.ErrUnexpectedEOF)
	}
}

func (h *hold) keepAlive(beat *io.PipeWriter) {
	defer beat.Close()
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-h.release:
			return
		case <-h.ended:
			return
		case <-ticker.C:
			if _, err := io.WriteString(beat, "\n"); err != nil {
				return
			}
		}
	}
}

func (l *Lock) watch(host string, h *hold) {
	<-h.ended
	l.mutex.Lock()
	unasked := l.held[host] == h
	if unasked {
		delete(l.held, host)
	}
	l.mutex.Unlock()
	if unasked {
		l.lost(host)
	}
}

// Drop lets go of one host, which is about to reboot.
func (l *Lock) Drop(host string) { l.release(func(name string) bool { return name == host }) }

// Release unlocks all hosts and waits until they have done so, so that a script's next kubejet command finds the lock free.
// The first host goes last. A run that got it sooner would find the next one taken and give up, while it kept this run out in turn.
func (l *Lock) Release() {
	l.release(func(host string) bool { return host != l.first })
	l.Drop(l.first)
}

func (l *Lock) release(which func(host string) bool) {
	var holds []*hold
	l.mutex.Lock()
	maps.DeleteFunc(l.held, func(host string, h *hold) bool {
		if which(host) {
			close(h.release)
			holds = append(holds, h)
		}
		return which(host)
	})
	l.mutex.Unlock()
	for _, h := range holds {
		<-h.ended
	}
}
