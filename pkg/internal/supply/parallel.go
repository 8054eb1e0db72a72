package supply

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

const parallelItems = 8

// inParallel does the work for each name, shows each as a step, and reports every failure.
func inParallel(ctx context.Context, emit event.Sink, names []string, do func(i int) error) error {
	emit(event.Event{Kind: event.Began, Total: len(names)})
	defer emit(event.Event{Kind: event.Ended})
	errs := make([]error, len(names))
	var group errgroup.Group
	group.SetLimit(parallelItems)
	for i, name := range names {
		group.Go(func() error {
			emit(event.Event{Kind: event.Started, Step: name})
			began, ended := time.Now(), event.Done
			if errs[i] = do(i); errs[i] != nil {
				ended = event.Failed
			}
			emit(event.Event{Kind: ended, Step: name, Took: time.Since(began)})
			return nil
		})
	}
	_ = group.Wait() // the failures are in errs
	return cmp.Or(context.Cause(ctx), fail.Join(fail.Distinct(fail.List(errors.Join(errs...)))))
}
