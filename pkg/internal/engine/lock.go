package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/lock"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

var errLockLost = errors.New("the lock was lost")

// lockGuard is a run's lock, over all its stages.
type lockGuard struct {
	*lock.Lock

	mutex sync.Mutex
	// counted are the reached control planes that count towards a majority, and all is the number of control planes in the cluster.
	counted []string
	all     int
	// lapse is set once the lock is no longer held on a majority. Another run may then have changed the cluster, so earlier snapshots are stale.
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
func (g *lockGuard) cover(ctx context.Context, proposal *Proposal) error {
	seen := proposal.Seen
	controlPlanes := seen.ControlPlanes()
	counted, all := Majority(seen)
	if len(counted) <= all/2 && !proposal.Minority {
		return &fail.Problem{
			ID: "no-majority", Cause: fmt.Sprintf("only %d of %d control planes can be reached, too few to keep another run out", len(counted), all),
			Next: "Bring the others back, or list them in the inventory.",
		}
	}
	g.mutex.Lock()
	g.counted, g.all = counted, all
	g.mutex.Unlock()
	slices.SortFunc(controlPlanes, func(a, b string) int { return cmp.Compare(seen.Hosts[a].MachineID, seen.Hosts[b].MachineID) })
	required := lists.Reject(proposal.steps, func(each step.Step) bool { return each.Optional })
	others := lists.Except(lists.Filter(hostsOf(required), seen.Reached), controlPlanes)
	runnerOf := func(name string) remote.Runner { return seen.Runners[name] }
	return g.Extend(ctx, lists.Map(controlPlanes, runnerOf), lists.Map(others, runnerOf))
}

// unusedSince reports whether it is sure that no other run has held the lock on any of the locked hosts since they were seen.
func (g *lockGuard) unusedSince(seen *observe.Snapshot) bool {
	found := g.LastUses()
	for host, lastUse := range found {
		if lastUse == "" || seen.Hosts[host] == nil || seen.Hosts[host].LockUsed != lastUse {
			return false
		}
	}
	return len(found) > 0 && !g.lapsed()
}

// lost is called when a host's lock ends unexpectedly. It halts the running stage only if a majority of the control planes is no longer locked,
// since that majority keeps other runs out. A lost worker just makes its own steps fail.
func (g *lockGuard) lost(host string) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if !slices.Contains(g.counted, host) {
		return
	}
	if len(lists.Filter(g.counted, g.Holds)) > g.all/2 {
		return
	}
	g.lapse = fmt.Errorf("%w with the connection to %s", errLockLost, host)
	if g.halt != nil {
		g.halt(g.lapse)
	}
}

// lapsed reports whether the lock on the majority was lost since the previous call.
func (g *lockGuard) lapsed() bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	lapse := g.lapse
	g.lapse = nil
	return lapse != nil
}

// watching derives a context that is cancelled when the lock on the majority is lost, or at once if it was lost since the last look.
func (g *lockGuard) watching(parent context.Context) (context.Context, context.CancelCauseFunc) {
	stop, halt := context.WithCancelCause(parent)
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.halt = halt
	if g.lapse != nil {
		halt(g.lapse)
	}
	return stop, halt
}

// Majority returns the reached control planes that count towards a majority, and the total number of control planes.
// A host that has yet to join does not count.
func Majority(seen *observe.Snapshot) (counted []string, all int) {
	if seen.API == nil {
		return seen.ControlPlanes(), len(seen.Inventory.ControlPlanes())
	}
	// etcd's member list is more reliable than the Node objects, so it is used if etcd's members are the control planes.
	members, inEtcd := map[string]bool{}, seen.ControlPlaneMembers()
	for _, member := range inEtcd.Voters() {
		members[member.Name] = true
	}
	for name, node := range seen.API.Nodes {
		if node.ControlPlane && inEtcd == nil {
			members[name] = true
		}
	}
	for _, name := range seen.ControlPlanes() {
		if members[name] || inEtcd == nil && seen.Hosts[name].InitialMembers != "" {
			members[name] = true
			counted = append(counted, name)
		}
	}
	return counted, len(members)
}
