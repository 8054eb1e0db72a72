package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lock"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Proposal is what an operation would do, and what speaks against it.
type Proposal struct {
	preflight.Findings
	Scope converge.Scope
	Plan  step.Plan
	// Identity names the cluster. It is "" before there is one.
	Identity string
	// Afterword is what the user should know once the plan has run.
	Afterword []string
	// Incomplete, if set, is the error to end with even when the plan succeeds.
	Incomplete error
	// minority lets the operation go on with fewer than a majority of the control planes.
	minority bool
}

// Operation looks at the hosts and proposes a plan. It changes nothing.
type Operation func(context.Context) (*Proposal, error)

// Conduct is how a change is agreed on and bounded.
type Conduct struct {
	DryRun     bool
	ExpectPlan string
	// Show presents a plan. Confirm returns an error unless the user agrees to it; nil means --yes.
	Show    func(*Proposal)
	Confirm func(*Proposal) error
	// Holder tells another run who has the lock.
	Holder  string
	Stop    context.Context
	PauseAt time.Time
}

// Result is the plan that was shown last, and how its steps ended if it ran.
type Result struct {
	*Proposal
	Outcomes []run.Outcome
}

// Look runs an operation's reading part, reports its warnings, and turns its refusals into the error.
func (s *Session) Look(ctx context.Context, operation Operation) (*Proposal, error) {
	s.Emit(event.Event{Kind: event.Phase, Text: "Reading the hosts"})
	proposal, err := operation(ctx)
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	s.Emit.Warn(fail.Join(fail.Distinct(proposal.Warnings)))
	return proposal, proposal.Err()
}

// Change plans, checks, asks, locks and runs. Until the run starts, nothing on any host has changed.
func (s *Session) Change(ctx context.Context, operation Operation, conduct Conduct) (Result, error) {
	// Before the run there is no step to bring to a safe point, so a signal ends everything at once.
	looking, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(conduct.Stop, func() { cancel(context.Cause(conduct.Stop)) })()

	proposal, err := s.agree(looking, operation, conduct)
	if err != nil || conduct.DryRun || len(proposal.Plan) == 0 {
		return Result{Proposal: proposal}, fail.Default(fail.Refused, err)
	}
	stop, halt := context.WithCancelCause(conduct.Stop)
	defer halt(nil)
	held, err := s.lock(looking, proposal, conduct.Holder, halt)
	if err != nil {
		return Result{Proposal: proposal}, fail.Default(fail.Refused, err)
	}
	defer held.Release()
	if proposal, err = s.lookAgain(looking, operation, proposal, conduct); err != nil {
		return Result{Proposal: proposal}, fail.Default(fail.Refused, err)
	}
	outcomes, err := run.Execute(ctx, proposal.Plan, s.env(), run.Options{Forks: s.Forks, Stop: stop, PauseAt: conduct.PauseAt})
	return Result{proposal, outcomes}, cmp.Or(err, proposal.Incomplete)
}

// Preflight is Look, and also makes sure that the mirror has all that the plan needs, and that new nodes and control planes reach each other.
func (s *Session) Preflight(ctx context.Context, operation Operation) (*Proposal, error) {
	proposal, err := s.Look(ctx, operation)
	if proposal != nil {
		err = errors.Join(err, s.try(ctx, proposal, s.lockHolder() == nil))
	}
	return proposal, err
}

// try runs the checks that ask the hosts or the mirror. That of the ports holds them for a moment, so it is not for a time when a run may need them.
func (s *Session) try(ctx context.Context, proposal *Proposal, ports bool) error {
	if !slices.ContainsFunc(proposal.Plan, func(each step.Step) bool { return len(each.Downloads)+len(each.Pulls) > 0 || each.Try != nil }) {
		return nil
	}
	s.Emit(event.Event{Kind: event.Phase, Text: "Checking files, images and ports"})
	var findings preflight.Findings
	var tried sync.WaitGroup
	if ports {
		tried.Go(func() { findings = preflight.Ports(ctx, proposal.Scope, s.env(), s.Waived) })
	}
	err := preflight.Sources(ctx, proposal.Scope, proposal.Plan, s.env())
	tried.Wait()
	findings.Waive(err, s.Waived)
	s.Emit.Warn(fail.Join(findings.Warnings))
	return findings.Err()
}

func (s *Session) agree(ctx context.Context, operation Operation, conduct Conduct) (*Proposal, error) {
	proposal, err := s.Preflight(ctx, func(ctx context.Context) (*Proposal, error) {
		proposal, err := operation(ctx)
		// What another run has half done would only give misleading refusals.
		if taken := s.lockHolder(); taken != nil && !conduct.DryRun {
			return nil, taken
		}
		return proposal, err
	})
	if err != nil {
		return nil, err
	}
	conduct.Show(proposal)
	if hash := proposal.Plan.Hash(); conduct.ExpectPlan != "" && conduct.ExpectPlan != hash {
		return proposal, &fail.Problem{
			ID: "plan-differs", Cause: fmt.Sprintf("the plan is %s, not the expected %s", hash, conduct.ExpectPlan),
			Next: "Review the plan above, and run the command with its hash.",
		}
	}
	if conduct.Confirm != nil && !conduct.DryRun && len(proposal.Plan) > 0 {
		err = conduct.Confirm(proposal)
	}
	return proposal, err
}

// lookAgain plans under the lock: the first look may be as old as the question on the screen, or as another run.
func (s *Session) lookAgain(ctx context.Context, operation Operation, agreed *Proposal, conduct Conduct) (*Proposal, error) {
	proposal, err := operation(ctx)
	if err == nil {
		err = proposal.Err()
	}
	if err != nil {
		return agreed, err
	}
	if proposal.Identity == agreed.Identity && proposal.Plan.Hash() == agreed.Plan.Hash() {
		return proposal, nil
	}
	locked := s.changedHosts(agreed)
	grown := slices.ContainsFunc(s.changedHosts(proposal), func(name string) bool {
		return !slices.Contains(locked, name) && !s.machines[name].ControlPlane
	})
	if conduct.Confirm != nil || conduct.ExpectPlan != "" || grown {
		return agreed, &fail.Problem{ID: "plan-stale", Cause: "the hosts have changed since the plan was made", Next: "Run the command again to see the new plan."}
	}
	conduct.Show(proposal)
	return proposal, s.try(ctx, proposal, false)
}

// changedHosts are the reachable hosts that the plan has a step for, sorted.
func (s *Session) changedHosts(proposal *Proposal) []string {
	var names []string
	for _, each := range proposal.Plan {
		if proposal.Scope.Site.Hosts[each.Host] != nil && !each.Optional {
			names = append(names, each.Host)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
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
	members := map[string]bool{}
	for _, member := range site.Etcd.Voters() {
		members[member.Name] = true
	}
	for name, node := range site.API.Nodes {
		if node.ControlPlane && site.Etcd == nil {
			members[name] = true
		}
	}
	for _, name := range reached {
		if members[name] || site.Etcd == nil && site.Hosts[name].Founders != "" {
			members[name], counted = true, append(counted, name)
		}
	}
	return counted, len(members)
}

// lock takes the control planes in an order that every workstation agrees on, and counts only with a majority of them.
func (s *Session) lock(ctx context.Context, proposal *Proposal, holder string, halt context.CancelCauseFunc) (*lock.Lock, error) {
	site := proposal.Scope.Site
	planes := s.ownControlPlanes(site)
	counted, all := s.majority(site, planes)
	if len(counted) <= all/2 && !proposal.minority {
		return nil, &fail.Problem{
			ID: "no-majority", Cause: fmt.Sprintf("only %d of %d control planes can be reached, too few to keep another run out", len(counted), all),
			Next: "Bring the others back, or list them in the inventory.",
		}
	}
	slices.SortFunc(planes, func(a, b string) int { return cmp.Compare(site.Hosts[a].MachineID, site.Hosts[b].MachineID) })
	var ordered, others []*remote.Host
	for _, name := range planes {
		ordered = append(ordered, s.hosts[name])
	}
	for _, name := range s.changedHosts(proposal) {
		if !slices.Contains(planes, name) {
			others = append(others, s.hosts[name])
		}
	}
	// A lost worker fails by its own steps. Only the majority keeps other runs out.
	var lost atomic.Int32
	return lock.Acquire(ctx, ordered, others, holder, func(host string) {
		if slices.Contains(counted, host) && len(counted)-int(lost.Add(1)) <= all/2 {
			halt(fmt.Errorf("the lock was lost with the connection to %s", host))
		}
	})
}
