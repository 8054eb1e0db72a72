// Package ops holds the operations, one to a file. Each looks, plans and checks, and hands the plan to Change.
package ops

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Session is one command's connections.
type Session struct {
	Inventory *resolve.Inventory
	Pool      *remote.Pool
	Store     *artifact.Store
	Emit      event.Sink
	Forks     int
	// Limit is the --limit pattern, and Waived the ids of --ignore-check.
	Limit  string
	Waived []string
	// Holder tells another run who has the lock.
	Holder string
	// Ask returns once the user has pressed Enter. It is nil with no terminal.
	Ask func(ctx context.Context, question string) error

	mutex    sync.Mutex
	machines map[string]*spec.Machine
	hosts    map[string]*remote.Host
	// failures are remembered, so that a host that has never answered costs its timeout once a command.
	failures map[string]error
	// holders are the runs that the last survey found holding a lock, by host.
	holders map[string]string
	// unsettled is set if it found a control plane or a host of etcd that a run has changed and not seen work.
	unsettled bool
	api       *kube.Access
	// leaving are the nodes that this command removes, through which it must not reach the API.
	leaving []string
	// restoring is the record in the backup that this command restores, which blank hosts could not tell.
	restoring *facts.Record
	// hostKeys are the new keys that the user has confirmed, by host.
	hostKeys map[string]string
	warned   []*fail.Problem
	// studiedImages are those of the add-ons that this command installs.
	studiedImages []string
}

func (s *Session) env() step.Env {
	return step.Env{Hosts: s.hosts, API: s.api, Store: s.Store, Emit: s.Emit, Ask: s.Ask}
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

// survey reads the control planes, the other hosts named, and the API.
func (s *Session) survey(ctx context.Context, names []string) (*facts.Site, error) {
	if s.hosts == nil {
		s.machines, s.hosts, s.failures = map[string]*spec.Machine{}, map[string]*remote.Host{}, map[string]error{}
	}
	site := &facts.Site{Hosts: map[string]*facts.Host{}, Unreachable: map[string]error{}}
	s.holders = map[string]string{}
	planes := s.Inventory.ControlPlanes()
	others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(planes, name) })
	s.visitAll(ctx, site, slices.Concat(planes, others))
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
	if !site.Founding && slices.ContainsFunc(s.etcdHosts(site), func(name string) bool {
		seen := site.Hosts[name]
		return seen != nil && (site.HostEtcd && slices.Contains(names, name) || !site.HostEtcd && (!seen.Health.Etcd || !seen.Joined()))
	}) {
		s.readEtcd(ctx, site)
	}
	return site, context.Cause(ctx)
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

func (s *Session) etcdHosts(site *facts.Site) []string { return s.Inventory.EtcdHosts(site.HostEtcd) }

// core are the control planes and the hosts of etcd, of whichever kind it turns out to be.
func (s *Session) core() []string {
	planes, members := s.Inventory.ControlPlanes(), s.Inventory.EtcdHosts(true)
	return append(planes, slices.DeleteFunc(members, func(name string) bool { return slices.Contains(planes, name) })...)
}

// withCore is the named hosts and the core, each once.
func (s *Session) withCore(names []string) []string {
	core := s.core()
	return append(slices.Clone(core), slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(core, name) })...)
}

func (s *Session) readEtcd(ctx context.Context, site *facts.Site) {
	var hosts []*remote.Host
	for _, name := range slices.Concat(s.etcdHosts(site), s.leaving) {
		if site.Hosts[name] != nil && preflight.Stranger(site, name) == nil {
			hosts = append(hosts, s.hosts[name])
		}
	}
	if probe.Etcd(ctx, site, hosts); site.Foreign() {
		s.nameMembers(site)
	}
}

func (s *Session) visitAll(ctx context.Context, site *facts.Site, names []string) {
	var group errgroup.Group
	group.SetLimit(s.Forks)
	for _, name := range names {
		group.Go(func() error {
			seen, err := s.visit(ctx, name)
			s.mutex.Lock()
			defer s.mutex.Unlock()
			if err != nil {
				if site.Unreachable[name] = err; s.hosts[name] == nil {
					s.failures[name] = err
				}
				return nil
			}
			if site.Hosts[name] = seen; seen.LockHolder != "" {
				s.holders[name] = seen.LockHolder
			}
			return nil
		})
	}
	_ = group.Wait() // failures are in the site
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
	host, err := s.Pool.Connect(ctx, *login)
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	s.machines[name], s.hosts[name] = machine, host
	s.mutex.Unlock()
	return probe.Host(ctx, host, machine)
}

// ownControlPlanes are those that were reached and are no strangers, the ones whose API server answers first.
func (s *Session) ownControlPlanes(site *facts.Site) []string {
	var healthy, others []string
	planes := s.Inventory.ControlPlanes()
	for _, name := range s.leaving {
		if !s.Inventory.Has(name) && s.isControlPlane(site, name) {
			planes = append(planes, name)
		}
	}
	for _, name := range planes {
		switch seen := site.Hosts[name]; {
		case seen == nil || seen.Cluster() != "" && seen.Cluster() != facts.Fingerprint(site.CA):
		case seen.Health.API && !slices.Contains(s.leaving, name):
			healthy = append(healthy, name)
		default:
			others = append(others, name)
		}
	}
	return append(healthy, others...)
}

// access reaches the API through whichever control plane takes the connection, so that none is special.
func (s *Session) access(site *facts.Site) *kube.Access {
	planes := s.ownControlPlanes(site)
	return &kube.Access{
		Dial: func(ctx context.Context) (net.Conn, error) {
			errs := errors.New("no API server takes connections")
			for _, name := range planes {
				connection, err := s.hosts[name].Dial(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(s.machines[name].APIPort)))
				if err == nil {
					return connection, nil
				}
				errs = fmt.Errorf("%w\n%s", errs, fail.List(err)[0].Error())
			}
			return nil, errs
		},
		Kubeconfig: func(ctx context.Context) ([]byte, error) { return s.adminConf(ctx, site, planes) },
	}
}

// adminConf reads the file again where the survey did not find it, since this run may have made it.
func (s *Session) adminConf(ctx context.Context, site *facts.Site, planes []string) ([]byte, error) {
	usable := func(content string) bool {
		_, err := kube.Credentials([]byte(content))
		return err == nil
	}
	for _, name := range planes {
		if content := site.Hosts[name].Text(spec.AdminConf); usable(content) {
			return []byte(content), nil
		}
	}
	for _, name := range planes {
		content, _ := s.hosts[name].Run(ctx, remote.Command{Name: "read admin.conf", Script: `cat "$1"`, Args: []string{spec.AdminConf}, Secret: true})
		if usable(content) {
			return []byte(content), nil
		}
	}
	return nil, errors.New("no control plane has a usable " + spec.AdminConf)
}
