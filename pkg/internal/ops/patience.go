package ops

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// restartLimit is for a control plane that a killed run had just told to restart.
const restartLimit = 2 * time.Minute

// passing are the refusals that such a restart causes.
var passing = []string{"api-down", "quorum-lost", "etcd-down", "etcd-quorum", "etcd-unhealthy", "last-control-plane", "node-unwell"}

// patiently looks again while one of those may pass by itself, so that the same command works straight after a kill.
func (s *Session) patiently(operation Operation) Operation {
	return func(ctx context.Context) (*Proposal, error) {
		for began, told := time.Now(), false; ; told = true {
			proposal, err := operation(ctx)
			refusal := err
			if err == nil {
				refusal = proposal.Err()
			}
			othersRun := slices.ContainsFunc(slices.Collect(maps.Values(s.holders)), func(holder string) bool { return holder != s.Holder })
			mayPass := s.unsettled && slices.ContainsFunc(passing, func(id string) bool { return fail.Is(refusal, id) })
			if !mayPass || othersRun || time.Since(began) > restartLimit {
				return proposal, err
			}
			if !told {
				s.Emit(event.Event{Kind: event.Phase, Text: "Waiting for the control plane that an interrupted run was restarting"})
			}
			select {
			case <-time.After(2 * time.Second):
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
		}
	}
}
