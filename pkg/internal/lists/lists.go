// Package lists holds the few operations on slices that the standard library lacks. None changes its argument.
package lists

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Filter gives the items that keep accepts, in their order.
func Filter[T any](items []T, keep func(T) bool) []T {
	return Reject(items, func(item T) bool { return !keep(item) })
}

// Reject gives the items that drop does not accept, in their order.
func Reject[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}

// In gives a test for being one of the items.
func In[T comparable](items []T) func(T) bool {
	return func(item T) bool { return slices.Contains(items, item) }
}

// Except gives the items that are not among the others, in their order.
func Except[T comparable](items, others []T) []T { return Reject(items, In(others)) }

// Unique gives the items sorted, each once.
func Unique[T cmp.Ordered](items []T) []T { return slices.Compact(slices.Sorted(slices.Values(items))) }

// Map gives the result of convert for each item.
func Map[T, R any](items []T, convert func(T) R) (results []R) {
	for _, item := range items {
		results = append(results, convert(item))
	}
	return results
}

// Find gives the first item that matches.
func Find[T any](items []T, matches func(T) bool) (first T, found bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return first, false
}

// InParallel calls do for every item, at most limit at once, and gives the results in the order of the items.
func InParallel[T, R any](limit int, items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			results[i] = do(item)
			return nil
		})
	}
	_ = group.Wait() // no call returns an error
	return results
}

// NonZero gives the items that are not the zero value, such as the texts that are not empty.
func NonZero[T comparable](items []T) []T { return Except(items, make([]T, 1)) }

// Brief names a few things, and only counts more.
func Brief(names []string, plural string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%d %s", len(names), plural)
	}
	return strings.Join(names, ", ")
}
