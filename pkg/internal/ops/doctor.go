package ops

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/component/containerd"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// recovery is how long symptoms may outlast their cause: a kubelet and kube-proxy retry after 30 s at most.
const recovery = 75 * time.Second

// Diagnosis is what the doctor saw and made of it.
type Diagnosis struct {
	doctor.Case
	Findings []doctor.Finding
}

// Examine looks for faults on the control planes and the hosts of --limit. It changes nothing but for a trial pod on each node, and needs no API.
func (s *Session) Examine(ctx context.Context) (*Diagnosis, error) {
	s.Emit(event.Event{Kind: event.Phase, Text: "Examining the hosts"})
	diagnosis, err := s.examine(ctx)
	return diagnosis, fail.Default(fail.Refused, err)
}

func (s *Session) examine(ctx context.Context) (*Diagnosis, error) {
	names, err := s.Inventory.Limit(s.Limit)
	if err != nil {
		return nil, err
	}
	names = s.withCore(names)
	site, err := s.survey(ctx, names)
	if err != nil {
		return nil, err
	}
	c := doctor.Case{Core: s.core(), Unlisted: s.unlistedNames(site), Symptoms: map[string]*facts.Symptoms{}}
	c.Site = site
	// With every control plane off, there is no telling that a cluster exists.
	if site.Founding && len(s.ownControlPlanes(site)) == 0 {
		return &Diagnosis{c, doctor.Diagnose(c)}, nil
	}
	if err := s.requireInstalled(site); err != nil {
		return nil, err
	}
	if c.Scope, err = s.scope(site, s.Inventory.Resolver(site, true).WithControlPlanes(), s.joined(site, names)); err != nil {
		return nil, fail.Default(fail.Usage, err)
	}
	if site.API != nil {
		if c.ClusterSymptoms, err = s.readPods(ctx); err != nil {
			site.API, site.APIError = nil, err
		}
	}
	s.readEtcd(ctx, site)
	var group sync.WaitGroup
	group.Go(func() { c.ClusterInfo, c.Silent = s.tryClusterInfo(ctx, site), s.silentMembers(ctx, site) })
	failures := s.examineHosts(ctx, c.Scope, doctor.Landmarks(site, c.Pods), c.Symptoms)
	group.Wait()
	maps.Copy(site.Unreachable, failures)
	c.Trials = s.tryPods(ctx, c.Scope, doctor.Diagnose(c))
	return &Diagnosis{c, doctor.Diagnose(c)}, context.Cause(ctx)
}

func (s *Session) readPods(ctx context.Context) (seen facts.ClusterSymptoms, err error) {
	client, err := s.api.Client(ctx)
	if err == nil {
		seen.Pods, err = probe.Pods(ctx, client)
	}
	if err == nil {
		seen.Policed, err = probe.Policed(ctx, client)
	}
	return seen, err
}

// tryPods uses the image that every pod needs anyway. It leaves out a node whose fault is known already,
// where the pod would only wait, and where the network's plugin might change what was found.
func (s *Session) tryPods(ctx context.Context, scope converge.Scope, found []doctor.Finding) facts.PodTrials {
	client, err := s.api.Client(ctx)
	if scope.Site.API == nil || err != nil {
		return facts.PodTrials{}
	}
	images := map[string]string{}
	for _, t := range scope.Targets {
		if t.Working() && !doctor.StopsPods(found, t.Name) {
			images[t.Name] = cmp.Or(containerd.Found(t.Seen).Pause, t.Cluster.Images.Pause.String())
		}
	}
	return probe.TryPods(ctx, client, images)
}

func (s *Session) examineHosts(ctx context.Context, scope converge.Scope, landmarks []facts.Pod, into map[string]*facts.Symptoms) map[string]error {
	failures := map[string]error{}
	var mutex sync.Mutex
	forEach(s.Forks, scope.TargetHosts(), func(_ int, t converge.Target) {
		// The packets go first, so that the firewall's counters show which rule drops them.
		var reach facts.Reach
		if !t.Dedicated() {
			reach = probe.Reach(ctx, s.hosts[t.Name], scope.Cluster, landmarks)
		}
		symptoms, err := probe.Symptoms(ctx, s.hosts[t.Name], t.Machine)
		if err == nil {
			symptoms.Reach = reach
		}
		mutex.Lock()
		defer mutex.Unlock()
		if into[t.Name] = symptoms; err != nil {
			failures[t.Name] = err
		}
	})
	return failures
}

// tryClusterInfo dials from a control plane, as a joining host on the same network would.
func (s *Session) tryClusterInfo(ctx context.Context, site *facts.Site) error {
	if site.API == nil || site.API.ClusterInfo == "" {
		return nil
	}
	return s.dialFromPlane(ctx, site, site.API.ClusterInfo)
}

func (s *Session) dialFromPlane(ctx context.Context, site *facts.Site, address string) error {
	server, err := url.Parse(address)
	if err != nil {
		return err
	}
	return probe.Connects(ctx, s.hosts[s.ownControlPlanes(site)[0]], net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
}

func (s *Session) silentMembers(ctx context.Context, site *facts.Site) map[uint64]bool {
	silent := map[uint64]bool{}
	for _, member := range site.Etcd {
		if !slices.Contains(s.etcdHosts(site), member.Name) {
			silent[member.ID] = s.dialFromPlane(ctx, site, member.PeerURL) != nil
		}
	}
	return silent
}

// Reexamine gives the symptoms of what was repaired time to pass. It returns once only faults are left that no repair was tried for.
func (s *Session) Reexamine(ctx context.Context, before *Diagnosis) (*Diagnosis, error) {
	s.Emit(event.Event{Kind: event.Phase, Text: "Examining the hosts again"})
	lasting := func(found doctor.Finding) bool {
		return slices.ContainsFunc(before.Findings, func(old doctor.Finding) bool { return old.ID == found.ID && old.Host == found.Host && !old.Fixable })
	}
	for deadline := time.Now().Add(recovery); ; {
		after, err := s.examine(ctx)
		if err != nil || time.Now().After(deadline) || doctor.Faults(slices.DeleteFunc(slices.Clone(after.Findings), lasting)) == 0 {
			return after, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
}

// Repair proposes those of apply's steps that mend the faults, and no other drift.
func (s *Session) Repair(ctx context.Context, repairs doctor.Repairs) (*Proposal, error) {
	site, err := s.surveyInstalled(ctx, s.concerned(s.withCore(s.listed(slices.Collect(maps.Keys(repairs))))))
	if err != nil {
		return nil, err
	}
	return s.planRepair(site, repairs)
}

func (s *Session) planRepair(site *facts.Site, repairs doctor.Repairs) (*Proposal, error) {
	s.undoesEdits = true
	proposal := &Proposal{Identity: site.Identity(), only: func(each step.Step) bool {
		// A node that was joined by hand lacks more than its fault shows.
		seen := site.Hosts[each.Host]
		return slices.Contains(repairs[each.Host], each.Name) || seen != nil && repairs[each.Host] != nil && (seen.JoinedByHand() || seen.Owed[each.Name])
	}}
	targets := s.joined(site, slices.DeleteFunc(s.Inventory.Names(), func(name string) bool {
		return repairs[name] == nil && (repairs[""] == nil || !slices.Contains(s.Inventory.ControlPlanes(), name))
	}))
	if site.API == nil {
		core := s.repairOnly(site, proposal)
		targets, proposal.Incomplete = slices.DeleteFunc(targets, func(name string) bool { return !slices.Contains(core, name) }), nil
	}
	proposal.Refuse(s.requireMendableEtcd(site))
	resolver, purpose := s.Inventory.Resolver(site, true), resolve.Joining
	if s.concernsCore(targets) {
		resolver, purpose = resolver.WithControlPlanes(), resolve.Applying
	}
	return proposal, s.propose(proposal, site, resolver, targets, purpose)
}
