package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// restartLimit is how long to wait for a control plane that a killed run had just restarted.
const restartLimit = 2 * time.Minute

// causedByRestart are the ids of the refusals that a restarting control plane causes. They clear once it is back.
var causedByRestart = []string{"api-down", "quorum-lost", "etcd-down", "etcd-quorum", "etcd-unhealthy", "last-control-plane", "node-unwell"}

// patient wraps an operation and plans it again while it is refused only until a restarting control plane is back (see causedByRestart).
// This lets the same command work straight after a run was killed.
type patient struct{ Operation }

func (p patient) Propose(ctx context.Context, c Command) (*Proposal, error) {
	announce := sync.OnceFunc(func() { c.Announce("Waiting for the control plane that an interrupted run was restarting") })
	for began := time.Now(); ; {
		proposal, err := p.Operation.Propose(ctx, c)
		refusal := err
		if err == nil {
			refusal = proposal.Err()
		}
		if !mayPass(c, refusal) || time.Since(began) > restartLimit {
			return proposal, err
		}
		announce()
		if err := Pause(ctx); err != nil {
			return nil, err
		}
	}
}

func mayPass(c Command, refusal error) bool {
	otherRuns := lists.Except(slices.Collect(maps.Values(c.Latest().LockHolders())), []string{c.Holder})
	passing := slices.ContainsFunc(causedByRestart, func(id string) bool { return fail.Is(refusal, id) })
	return passing && len(otherRuns) == 0 && c.Latest().CoreRestarting()
}

// Pause waits between two looks at the hosts. It fails if the context ends first.
func Pause(ctx context.Context) error {
	select {
	case <-time.After(2 * time.Second):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
