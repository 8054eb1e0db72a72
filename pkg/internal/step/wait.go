package step

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
)

// ErrStopped ends a wait because the run was asked to stop.
var ErrStopped = errors.New("the run was stopped")

// Timeout is a wait that ran out. Last is what was still missing.
type Timeout struct {
	What  string
	Limit time.Duration
	Last  error
}

func (t *Timeout) Error() string {
	return fmt.Sprintf("waited %s for %s: %v", t.Limit, t.What, t.Last)
}

func (t *Timeout) Unwrap() error { return t.Last }

// TimedOut reports whether err is a wait that ran out, and so deserves a diagnosis.
func TimedOut(err error) bool {
	_, ranOut := errors.AsType[*Timeout](err)
	return ranOut
}

// Failed reports whether err is a failure of the work itself, and not the run being stopped or cancelled.
func Failed(ctx context.Context, err error) bool {
	return err != nil && !errors.Is(err, ErrStopped) && ctx.Err() == nil
}

type hopeless struct{ error }

// Hopeless makes a check's error end the wait at once.
func Hopeless(err error) error { return hopeless{err} }

// waitBegan is the key of the time at which the innermost Wait began.
type waitBegan struct{}

// Attempt returns the context for one try inside a Wait. Early tries time out after least, because a packet that is sent too early is dropped, not
// refused. Later tries get more time, so that a host that needs ten seconds for a TLS handshake can still pass.
func Attempt(ctx context.Context, least time.Duration) (context.Context, context.CancelFunc) {
	if began, waiting := ctx.Value(waitBegan{}).(time.Time); waiting {
		least += min(time.Since(began)/4, 30*time.Second)
	}
	return context.WithTimeout(ctx, least)
}

// Wait calls check until it returns nil or the limit has passed. The error from check should say what is still missing.
// Polling is fast at first, when most waits end, and then slows down.
func (j *Job) Wait(ctx context.Context, what string, limit time.Duration, check func(context.Context) error) error {
	began := time.Now()
	ctx = context.WithValue(ctx, waitBegan{}, began)
	announced := false
	for {
		err := try(ctx, began.Add(limit+lastTry), check)
		var final hopeless
		waited := time.Since(began)
		switch {
		case err == nil:
			return nil
		case errors.As(err, &final):
			return final.error
		case waited > limit:
			return &Timeout{what, limit, err}
		case !announced:
			announced = true
			j.Emit(event.Event{Kind: event.Waiting, Host: j.Step.Host, Step: j.Step.Name, Text: what})
		}
		select {
		case <-time.After(min(100*time.Millisecond+waited/50, time.Second)):
		case <-j.Stopping:
			return ErrStopped
		case <-ctx.Done():
			return fmt.Errorf("still waiting for %s (%s): %w", what, err.Error(), context.Cause(ctx))
		}
	}
}

// lastTry is how long a check may go on past the limit of its wait.
const lastTry = time.Minute

func try(ctx context.Context, deadline time.Time, check func(context.Context) error) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return check(ctx)
}

// Stoppable is a context that also ends when the run is asked to stop, for a wait that a library does.
func (j *Job) Stoppable(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-j.Stopping:
			cancel(ErrStopped)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
