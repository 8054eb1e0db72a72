package ops

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// restartLimit is for an API server that a killed run had just told to restart.
const restartLimit = 2 * time.Minute

// errRestarting marks a refusal that is likely to pass by itself.
var errRestarting = errors.New("an interrupted run was restarting the API")

// restarting is errRestarting if a run has changed an API server or a member of etcd and not seen it come back, or nil.
func (s *Session) restarting(site *facts.Site) error {
	if slices.ContainsFunc(s.core(), func(name string) bool {
		seen := site.Hosts[name]
		return seen != nil && seen.Joined() && (seen.Owed[spec.APIServer] || seen.Owed[spec.Etcd])
	}) {
		return errRestarting
	}
	return nil
}

// patiently looks again while that is all that stands in the way, so that the same command works straight after a kill.
func (s *Session) patiently(operation Operation) Operation {
	return func(ctx context.Context) (*Proposal, error) {
		for began, told := time.Now(), false; ; told = true {
			proposal, err := operation(ctx)
			refusal := err
			if err == nil {
				refusal = proposal.Err()
			}
			othersRun := slices.ContainsFunc(slices.Collect(maps.Values(s.holders)), func(holder string) bool { return holder != s.Holder })
			if !errors.Is(refusal, errRestarting) || othersRun || time.Since(began) > restartLimit {
				return proposal, err
			}
			if !told {
				s.Emit(event.Event{Kind: event.Phase, Text: "Waiting for the API server that an interrupted run was restarting"})
			}
			select {
			case <-time.After(2 * time.Second):
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
		}
	}
}
