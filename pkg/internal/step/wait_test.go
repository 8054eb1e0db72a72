package step_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func TestAHostThatNeedsLongerThanTheFirstAttemptsIsSeenToWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := &step.Job{Env: step.Env{Emit: func(event.Event) {}}, Step: &step.Step{}}
		var attempts []time.Duration
		err := job.Wait(t.Context(), "a handshake", 5*time.Minute, func(ctx context.Context) error {
			ctx, cancel := step.Attempt(ctx, time.Second)
			defer cancel()
			began := time.Now()
			defer func() { attempts = append(attempts, time.Since(began)) }()
			select {
			case <-time.After(10 * time.Second):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		if err != nil || attempts[0] != time.Second {
			t.Errorf("got %v after the attempts %v", err, attempts)
		}
	})
}
