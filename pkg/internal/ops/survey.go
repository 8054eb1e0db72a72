package ops

import (
	"context"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// survey reads the control planes, the other hosts named, and the API.
func (s *Session) survey(ctx context.Context, names []string) (*facts.Site, error) {
	if s.hosts == nil {
		s.machines, s.hosts, s.failures = map[string]*spec.Machine{}, map[string]remote.Runner{}, map[string]error{}
	}
	site := &facts.Site{Hosts: map[string]*facts.Host{}, Unreachable: map[string]error{}, WrongData: map[string]string{}}
	s.holders = map[string]string{}
	planes := s.Inventory.ControlPlanes()
	s.visitAll(ctx, site, slices.Concat(planes, except(names, planes)))
	if probe.Cluster(site, planes, s.Inventory.HostEtcd()); site.Founding && s.restoring != nil && s.restoring.Builder != "" {
		site.Builder, site.Record = s.restoring.Builder, *s.restoring
	}
	s.learnPort(site)
	s.unsettled = slices.ContainsFunc(s.joined(site, s.core()), func(name string) bool { return len(site.Hosts[name].Owed) > 0 })
	s.api = s.access(site)
	if !site.Founding {
		site.API, site.APIError = s.readAPI(ctx, site)
	}
	if site.Foreign() {
		s.surveyForeign(ctx, site, names)
	}
	if !site.Founding && s.etcdMatters(site, names) {
		s.readEtcd(ctx, site)
	}
	return site, context.Cause(ctx)
}

// etcdMatters reports whether etcd itself has to be asked: its members may change, or what the API says of it is in doubt.
func (s *Session) etcdMatters(site *facts.Site, names []string) bool {
	if site.API == nil || site.Misfit(site.API.Data) != "" {
		return true
	}
	return slices.ContainsFunc(s.etcdHosts(site), func(name string) bool {
		seen := site.Hosts[name]
		return seen != nil && (site.HostEtcd && slices.Contains(names, name) || !site.HostEtcd && (!seen.Health.Etcd || !seen.Joined()))
	})
}

// surveyInstalled is survey for an operation that needs a cluster, running or not.
func (s *Session) surveyInstalled(ctx context.Context, names []string) (*facts.Site, error) {
	site, err := s.survey(ctx, names)
	if err != nil {
		return nil, err
	}
	return site, s.requireInstalled(site)
}

// surveyCluster is survey for an operation that needs a running cluster with its API.
func (s *Session) surveyCluster(ctx context.Context, names []string) (*facts.Site, error) {
	site, err := s.survey(ctx, names)
	if err != nil {
		return nil, err
	}
	return site, s.requireCluster(site)
}

// readAPI gives little time to servers that have said that they are not ready: without a quorum they take a request and never answer.
func (s *Session) readAPI(ctx context.Context, site *facts.Site) (*facts.API, error) {
	client, err := s.api.Client(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(s.ownControlPlanes(site), func(name string) bool { return site.Hosts[name].Health.API }) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
	}
	api, err := probe.API(ctx, client)
	if err == nil && site.Foreign() {
		err = probe.ForeignAPI(ctx, client, api, site.Version)
	}
	if err != nil {
		return nil, err
	}
	return api, nil
}

func (s *Session) readEtcd(ctx context.Context, site *facts.Site) {
	var hosts []remote.Runner
	for _, name := range append(s.etcdHosts(site), except(s.leaving, s.etcdHosts(site))...) {
		if site.Hosts[name] != nil && preflight.Stranger(site, name) == nil {
			hosts = append(hosts, s.hosts[name])
		}
	}
	if !slices.Contains(s.Waived, preflight.WrongDataID) {
		probe.MemberData(ctx, site, hosts)
		// With no member's host in reach, the API's word has to do.
		if len(hosts) == 0 && site.API != nil && site.Misfit(site.API.Data) != "" {
			site.WrongData[""] = site.Misfit(site.API.Data)
		}
	}
	if probe.Etcd(ctx, site, hosts); site.Foreign() {
		s.nameMembers(site)
	}
}

func (s *Session) visitAll(ctx context.Context, site *facts.Site, names []string) {
	forEach(s.Forks, names, func(_ int, name string) {
		seen, err := s.visit(ctx, name)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if err != nil {
			if site.Unreachable[name] = err; s.hosts[name] == nil {
				s.failures[name] = err
			}
			return
		}
		if site.Hosts[name] = seen; seen.LockHolder != "" {
			s.holders[name] = seen.LockHolder
		}
	})
}

// visitMore adds hosts to a survey.
func (s *Session) visitMore(ctx context.Context, site *facts.Site, names []string) {
	if s.visitAll(ctx, site, names); site.Foreign() {
		s.readForeign(ctx, site)
	}
}

func (s *Session) visit(ctx context.Context, name string) (*facts.Host, error) {
	s.mutex.Lock()
	machine, newKey, err := s.machines[name], s.hostKeys[name], s.failures[name]
	s.mutex.Unlock()
	if err == nil && machine == nil {
		machine, err = s.Inventory.Machine(name)
	}
	if err != nil {
		return nil, err
	}
	login := target(&machine.Login)
	login.NewHostKey = newKey
	host, err := s.Connect(ctx, *login)
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	s.machines[name], s.hosts[name] = machine, host
	s.mutex.Unlock()
	return probe.Host(ctx, host, machine)
}

func target(login *spec.Login) *remote.Target {
	if login == nil {
		return nil
	}
	return &remote.Target{
		Name: login.Name, Address: login.Address, Port: login.Port, User: login.User, Password: login.Password, KeyFile: login.KeyFile,
		SSHArgs: login.SSHArgs, Local: login.Local, BecomePassword: login.BecomePassword, Bastion: target(login.Bastion),
	}
}
