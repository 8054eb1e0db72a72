package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// scope resolves the targets in full, and of the other hosts of this cluster that were reached only the addresses.
// The scope is usable even with an error, for operations that need few settings.
func (s *Session) scope(site *facts.Site, resolver *resolve.Resolver, targets []string) (converge.Scope, error) {
	cluster, err := resolver.Cluster()
	if s.Store != nil && len(s.Store.Bundles) > 0 {
		cluster.Delivery = spec.Bundled
	}
	if cluster.Delivery != spec.Pulled {
		cluster.Images.Addons = s.addonImages(site)
	}
	scope := converge.Scope{Cluster: cluster, Site: site}
	errs, wanted := []error{err}, map[string]bool{}
	for _, name := range targets {
		wanted[name] = true
	}
	var nodes []*spec.Node
	for _, name := range s.Inventory.Names() {
		t := converge.Target{Seen: site.Hosts[name], Cluster: cluster, Site: site}
		if t.Seen == nil {
			continue
		}
		machine, targets, others := s.machines[name], &scope.Targets, &scope.Others
		if machine.Dedicated() {
			targets, others = &scope.Dedicated, &scope.DedicatedOthers
		}
		switch {
		case wanted[name] && len(cluster.Versions) > 0:
			t.Node, err = resolver.Node(cluster, machine)
			*targets, errs = append(*targets, t), append(errs, err)
		case preflight.Stranger(site, name) == nil:
			// Its API server has to be told when the members of etcd change.
			if t.Node = resolver.Bystander(machine); site.HostEtcd && machine.ControlPlane && !resolver.ForWorkers() && len(cluster.Versions) > 0 {
				t.Node, err = resolver.Node(cluster, machine)
				errs = append(errs, err)
			}
			if site.Founding || !t.Seen.Blank() {
				*others = append(*others, t)
			}
		default:
			continue
		}
		nodes = append(nodes, t.Node)
	}
	if site.Foreign() {
		withPeers(scope, resolver)
	}
	for _, t := range scope.JoiningPlanes() {
		if server := cluster.API.At(t.AccessAddress); !slices.Contains(cluster.API.Servers, server) {
			cluster.API.Servers = slices.SortedFunc(slices.Values(append(cluster.API.Servers, server)), netip.AddrPort.Compare)
		}
	}
	for _, t := range scope.JoiningMembers() {
		if site.HostEtcd && !slices.Contains(cluster.Etcd.Servers, t.Address) {
			cluster.Etcd.Servers = slices.SortedFunc(slices.Values(append(cluster.Etcd.Servers, t.Address)), netip.Addr.Compare)
		}
	}
	return scope, errors.Join(append(errs, s.Inventory.CheckAddresses(nodes))...)
}

// unreachable sorts the hosts that could not be read: the needed ones stop the operation, and the others get a warning.
func unreachable(site *facts.Site, needed func(name string) bool) (findings preflight.Findings) {
	for _, name := range slices.Sorted(maps.Keys(site.Unreachable)) {
		err := site.Unreachable[name]
		if needed(name) {
			findings.Refuse(err)
			continue
		}
		problem := *fail.List(err)[0]
		problem.Host, problem.Cause = name, "left out: "+problem.Cause
		findings.Warnings = append(findings.Warnings, &problem)
	}
	return findings
}

// requireInstalled is the refusal for an operation that needs a cluster of ours, running or not, or nil.
func (s *Session) requireInstalled(site *facts.Site) error {
	planes := s.Inventory.ControlPlanes()
	if problem := preflight.Ownership(site, planes); problem != nil {
		return problem
	}
	if site.Founding {
		var errs []error
		for _, name := range planes {
			errs = append(errs, site.Unreachable[name])
		}
		return fail.Default(fail.Refused, cmp.Or[error](errors.Join(errs...), &fail.Problem{
			ID: "no-cluster", Cause: "there is no cluster on " + strings.Join(planes, ", ") + " yet", Next: "Install it with `kubejet apply`.",
		}))
	}
	return nil
}

// requireCluster is the refusal for an operation that needs a running cluster with its API, or nil.
func (s *Session) requireCluster(site *facts.Site) error {
	if err := s.requireInstalled(site); err != nil {
		return err
	}
	if site.API == nil {
		return s.apiDown(site)
	}
	if problem := preflight.EtcdTrouble(site, s.etcdHosts(site)); problem != nil {
		return problem
	}
	return nil
}

func (s *Session) apiDown(site *facts.Site) *fail.Problem {
	if problem := cmp.Or(expired(site, s.core()), preflight.EtcdTrouble(site, s.etcdHosts(site))); problem != nil {
		return problem
	}
	var states []string
	for _, name := range s.core() {
		switch seen := site.Hosts[name]; {
		case site.Unreachable[name] != nil:
			states = append(states, name+" is unreachable")
		case seen == nil:
		case !seen.Health.Etcd && slices.Contains(s.etcdHosts(site), name):
			states = append(states, fmt.Sprintf("on %s etcd is down or has no quorum", name))
		case !seen.Health.API && s.machines[name].ControlPlane:
			states = append(states, fmt.Sprintf("on %s the API server is down", name))
		}
	}
	return &fail.Problem{
		Kind: fail.Refused, ID: "api-down", Cause: "the cluster's API does not answer", Detail: cmp.Or(strings.Join(states, "\n"), site.APIError.Error()), Next: "Power on the hosts that are off. `kubejet apply` repairs those that are on. If most are gone for good, use `kubejet etcd restore`.",
	}
}

func (s *Session) concernsCore(names []string) bool {
	return slices.ContainsFunc(s.core(), func(name string) bool { return slices.Contains(names, name) })
}

// surveyFor reads what a change to the named hosts concerns. Every host has routes to them with the bridge network, and every
// worker's proxy lists the control planes.
func (s *Session) surveyFor(ctx context.Context, names []string) (*facts.Site, error) {
	if s.Inventory.Plugin() == spec.Bridge || s.concernsCore(names) {
		names = s.Inventory.Names()
	}
	return s.survey(ctx, names)
}
