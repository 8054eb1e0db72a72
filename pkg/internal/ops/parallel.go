package ops

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// forEach does all the items, at most limit at once, and returns when they have ended. Each keeps its own failure.
func forEach[T any](limit int, items []T, do func(i int, item T)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			do(i, item)
			return nil
		})
	}
	_ = group.Wait() // none returns an error
}

const parallelItems = 8

// inParallel does all, and reports each as a step and every failure.
func inParallel(ctx context.Context, emit event.Sink, names []string, do func(i int) error) error {
	errs := make([]error, len(names))
	emit(event.Event{Kind: event.Began, Total: len(names)})
	defer emit(event.Event{Kind: event.Ended})
	forEach(parallelItems, names, func(i int, name string) {
		emit(event.Event{Kind: event.Started, Step: name})
		began, ended := time.Now(), event.Done
		if errs[i] = do(i); errs[i] != nil {
			ended = event.Failed
		}
		emit(event.Event{Kind: ended, Step: name, Took: time.Since(began)})
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fail.Join(fail.Distinct(fail.List(errors.Join(errs...))))
}
