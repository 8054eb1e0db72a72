package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lock"
	"github.com/kubejet/kubejet/pkg/internal/remote"
)

var errLockLost = errors.New("the lock was lost")

// lockGuard is a run's lock, over all its stages.
type lockGuard struct {
	*lock.Lock

	mutex sync.Mutex
	// counted are the control planes that make up the majority of all.
	counted []string
	all     int
	// lapse is set once the majority has been lost. Another run may then have changed the cluster, so no earlier look counts.
	lapse error
	// halt stops the stage that runs now.
	halt context.CancelCauseFunc
}

func newLockGuard(holder string) *lockGuard {
	g := &lockGuard{}
	g.Lock = lock.New(holder, g.lost)
	return g
}

// cover locks the control planes, in an order that every workstation agrees on, and the hosts that the plan changes.
// The lock counts only with a majority of the control planes.
func (s *Session) cover(ctx context.Context, g *lockGuard, proposal *Proposal) error {
	site := proposal.Scope.Site
	planes := s.ownControlPlanes(site)
	counted, all := s.majority(site, planes)
	if len(counted) <= all/2 && !proposal.minority {
		return &fail.Problem{
			ID: "no-majority", Cause: fmt.Sprintf("only %d of %d control planes can be reached, too few to keep another run out", len(counted), all),
			Next: "Bring the others back, or list them in the inventory.",
		}
	}
	g.mutex.Lock()
	g.counted, g.all = counted, all
	g.mutex.Unlock()
	slices.SortFunc(planes, func(a, b string) int { return cmp.Compare(site.Hosts[a].MachineID, site.Hosts[b].MachineID) })
	var ordered, others []remote.Runner
	for _, name := range planes {
		ordered = append(ordered, s.hosts[name])
	}
	for _, name := range except(changedHosts(proposal), planes) {
		others = append(others, s.hosts[name])
	}
	return g.Extend(ctx, ordered, others)
}

// lost counts only the majority, which is what keeps other runs out. A lost worker fails by its own steps.
func (g *lockGuard) lost(host string) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if !slices.Contains(g.counted, host) {
		return
	}
	held := slices.DeleteFunc(slices.Clone(g.counted), func(name string) bool { return !g.Holds(name) })
	if len(held) > g.all/2 {
		return
	}
	g.lapse = fmt.Errorf("%w with the connection to %s", errLockLost, host)
	if g.halt != nil {
		g.halt(g.lapse)
	}
}

// lapsed reports whether the majority was lost since it was last asked.
func (g *lockGuard) lapsed() bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	lapse := g.lapse
	g.lapse = nil
	return lapse != nil
}

// watching is a context that also ends when the majority is lost, or has been since the last look.
func (g *lockGuard) watching(parent context.Context) (context.Context, context.CancelCauseFunc) {
	stop, halt := context.WithCancelCause(parent)
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.halt = halt; g.lapse != nil {
		halt(g.lapse)
	}
	return stop, halt
}

// lockedLook gives a proposal that was planned with the lock held throughout, and locks the hosts that it changes.
func (s *Session) lockedLook(ctx context.Context, g *lockGuard, operation Operation) (*Proposal, error) {
	for range maxRedials + 1 {
		proposal, err := operation(ctx)
		if err == nil {
			err = proposal.Err()
		}
		if err == nil {
			err = s.cover(ctx, g, proposal)
		}
		if err != nil || !g.lapsed() {
			return proposal, err
		}
		s.Emit(event.Event{Kind: event.Note, Text: "The lock was lost and has been taken again, so the hosts are read anew."})
	}
	return nil, &fail.Problem{
		ID: "lock-lost", Cause: "the lock on the control planes ends again and again, so another run could get in",
		Next: "Find what ends root's sessions there, then run the same command again.",
	}
}

// changedHosts are the reachable hosts that the plan has a step for, sorted.
func changedHosts(proposal *Proposal) []string {
	var names []string
	for _, each := range proposal.Plan {
		if proposal.Scope.Site.Hosts[each.Host] != nil && !each.Optional {
			names = append(names, each.Host)
		}
	}
	return unique(names)
}

func (s *Session) lockHolder() *fail.Problem {
	if len(s.holders) == 0 {
		return nil
	}
	name := slices.Min(slices.Collect(maps.Keys(s.holders)))
	return lock.Taken(name, s.holders[name])
}

// majority gives those of the reached control planes that count towards one, and how many there are in all. A host that has yet to join does not.
func (s *Session) majority(site *facts.Site, reached []string) (counted []string, all int) {
	if site.API == nil {
		return reached, len(s.Inventory.ControlPlanes())
	}
	members, listed := map[string]bool{}, site.PlaneMembers()
	for _, member := range listed.Voters() {
		members[member.Name] = true
	}
	for name, node := range site.API.Nodes {
		if node.ControlPlane && listed == nil {
			members[name] = true
		}
	}
	for _, name := range reached {
		if members[name] || listed == nil && site.Hosts[name].Founders != "" {
			members[name], counted = true, append(counted, name)
		}
	}
	return counted, len(members)
}
