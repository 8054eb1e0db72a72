package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Request says what a survey has to read. It always reads the control planes and the API.
type Request struct {
	Hosts []string
	// Leaving are the hosts that the command removes. They are read even if the inventory lacks them, and the API is reached through others.
	Leaving []string
	// Etcd makes the survey query etcd's members even if there is no sign of trouble.
	Etcd bool
	// Restoring is the record in the backup that the command restores, or nil.
	Restoring *facts.Record
}

// survey is a Snapshot that is still being filled in.
type survey struct {
	*Snapshot
	fleet *Fleet
}

// Survey reads the hosts and the API. A host that cannot be read is no error: the snapshot lists it as unreachable.
func (f *Fleet) Survey(ctx context.Context, request Request) (*Snapshot, error) {
	f.mutex.Lock()
	s := survey{fleet: f, Snapshot: &Snapshot{
		Site:    &facts.Site{Hosts: map[string]*facts.Host{}, Unreachable: map[string]error{}, WrongData: map[string]string{}},
		Request: request, Inventory: f.Inventory, Machines: map[string]*spec.Machine{}, Runners: maps.Clone(f.runners),
	}}
	f.mutex.Unlock()

	s.visit(ctx, append(f.Inventory.ControlPlanes(), lists.Except(request.Hosts, f.Inventory.ControlPlanes())...))
	Identify(s.Site, f.Inventory)
	adopt.Recall(s.Site, request.Restoring)
	s.Adoption().CorrectPorts()
	s.Access = s.access()
	if !s.Founding {
		s.API, s.APIError = s.readAPI(ctx)
	}
	s.readAdopted(ctx)
	s.presumeQuorum()
	if !s.Founding && (request.Etcd || s.etcdMatters()) {
		s.readEtcd(ctx)
	}
	var err error
	if s.API != nil && len(request.Leaving) > 0 {
		err = s.readLeaving(ctx)
	}
	f.latest = s.Snapshot
	return s.Snapshot, cmp.Or(context.Cause(ctx), err)
}

// SurveyInstalled is Survey for an operation that needs a cluster, running or not.
func (f *Fleet) SurveyInstalled(ctx context.Context, request Request) (*Snapshot, error) {
	seen, err := f.Survey(ctx, request)
	return seen, cmp.Or(err, seen.RequireInstalled())
}

// SurveyRunning is Survey for an operation that needs a cluster whose API answers.
func (f *Fleet) SurveyRunning(ctx context.Context, request Request) (*Snapshot, error) {
	seen, err := f.Survey(ctx, request)
	return seen, cmp.Or(context.Cause(ctx), seen.RequireRunning(), err)
}

func (s survey) visit(ctx context.Context, names []string) { s.add(s.fleet.visitListed(ctx, names)) }

func (s survey) add(visits []Visit) {
	for _, visit := range visits {
		name := visit.Machine.Name
		s.Machines[name] = visit.Machine
		if visit.Runner != nil {
			s.Runners[name] = visit.Runner
		}
		if visit.Err != nil {
			s.Unreachable[name] = visit.Err
		} else {
			s.Hosts[name] = visit.Seen
		}
	}
}

func (s survey) readAPI(ctx context.Context) (*facts.API, error) {
	client, err := s.Access.Client(ctx)
	if err != nil {
		return nil, err
	}
	// If no API server reported ready, use a short timeout: without etcd's quorum a server accepts a request and never answers.
	if !slices.ContainsFunc(s.ControlPlanes(), func(name string) bool { return s.Hosts[name].Health.API }) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
	}
	api, err := probe.API(ctx, client)
	if err == nil {
		err = s.Adoption().ReadObjects(ctx, client, api)
	}
	if err != nil {
		return nil, err
	}
	return api, nil
}

// readAdopted reads the extra hosts and facts that are needed only for an adopted cluster.
func (s survey) readAdopted(ctx context.Context) {
	adoption := s.Adoption()
	further := lists.Filter(adoption.FurtherHosts(s.Request.Hosts), func(name string) bool { return s.Machines[name] == nil })
	// The command did not ask for these hosts, so one that cannot be reached is dropped, not reported as unreachable.
	s.add(lists.Filter(s.fleet.visitListed(ctx, further), func(visit Visit) bool { return visit.Err == nil }))
	adoption.ReadInstallations(ctx, s.fleet.Forks)
	if controlPlanes := s.ControlPlanes(); len(controlPlanes) > 0 {
		adoption.FindDeadServers(ctx, s.Runners[controlPlanes[0]])
	}
}

// presumeQuorum handles an etcd that serves the API, although too few of its members have answered kubejet for a quorum.
// Those that run then count as working. Taken for dead, they would all be restarted at once, and the doctor would advise a restore.
func (s survey) presumeQuorum() {
	members := lists.Filter(s.EtcdHosts(), func(name string) bool { return !s.Reached(name) || s.Hosts[name].HasMember() })
	reached := lists.Filter(members, s.Reached)
	silent := lists.Filter(reached, func(name string) bool { return !s.Hosts[name].Health.Etcd && s.Hosts[name].Health.EtcdReason == "" })
	if answered := len(reached) - len(silent); s.API == nil || answered > len(members)/2 {
		return
	}
	for _, name := range silent {
		seen := s.Hosts[name]
		seen.Health.Etcd = seen.Units["etcd.service"].Active || !s.HostEtcd && seen.Health.APIReady
	}
}

// etcdMatters reports whether etcd itself has to be asked: its members may change, or what the API says of it is in doubt.
func (s survey) etcdMatters() bool {
	if s.API == nil || s.Misfit(s.API.Data) != "" {
		return true
	}
	return slices.ContainsFunc(lists.Filter(s.EtcdHosts(), s.Reached), func(name string) bool {
		if s.HostEtcd {
			return slices.Contains(s.Request.Hosts, name)
		}
		return !s.Hosts[name].Health.Etcd || !s.Hosts[name].Joined()
	})
}

func (s survey) readEtcd(ctx context.Context) {
	var members []remote.Runner
	for _, name := range append(s.EtcdHosts(), lists.Except(s.Request.Leaving, s.EtcdHosts())...) {
		if s.Reached(name) && preflight.Untouchable(s.Site, name) == nil {
			members = append(members, s.Runners[name])
		}
	}
	if !s.fleet.Waives(preflight.WrongDataID) {
		probe.MemberData(ctx, s.Site, members)
		// If no etcd member's host was reached, judge the data by what the API serves.
		if len(members) == 0 && s.API != nil && s.Misfit(s.API.Data) != "" {
			s.WrongData[""] = s.Misfit(s.API.Data)
		}
	}
	probe.Etcd(ctx, s.Site, members)
	s.Adoption().NameMembers()
}
