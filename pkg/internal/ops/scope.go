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
	scope := converge.Scope{Cluster: cluster, Site: site}
	errs, wanted := []error{err}, map[string]bool{}
	for _, name := range targets {
		wanted[name] = true
	}
	var nodes []*spec.Node
	for _, name := range s.Inventory.Names() {
		t := converge.Target{Seen: site.Hosts[name], Cluster: cluster, Site: site}
		switch {
		case t.Seen == nil:
			continue
		case wanted[name] && len(cluster.Versions) > 0:
			t.Node, err = resolver.Node(cluster, s.machines[name])
			scope.Targets, errs = append(scope.Targets, t), append(errs, err)
		case preflight.Stranger(site, name) == nil:
			t.Node = resolver.Bystander(s.machines[name])
			if site.Founding || !t.Seen.Blank() {
				scope.Others = append(scope.Others, t)
			}
		default:
			continue
		}
		nodes = append(nodes, t.Node)
	}
	for _, t := range scope.JoiningPlanes() {
		if server := cluster.API.At(t.AccessAddress); !slices.Contains(cluster.API.Servers, server) {
			cluster.API.Servers = slices.SortedFunc(slices.Values(append(cluster.API.Servers, server)), netip.AddrPort.Compare)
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

// requireCluster is the refusal for an operation that needs a running cluster with its API, or nil.
func (s *Session) requireCluster(site *facts.Site) error {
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
	if site.API == nil {
		return s.apiDown(site)
	}
	return nil
}

func (s *Session) apiDown(site *facts.Site) *fail.Problem {
	var states []string
	for _, name := range s.Inventory.ControlPlanes() {
		switch seen := site.Hosts[name]; {
		case seen == nil:
			states = append(states, name+" is unreachable")
		case !seen.Health.Etcd:
			states = append(states, fmt.Sprintf("on %s etcd is down or has no quorum", name))
		case !seen.Health.API:
			states = append(states, fmt.Sprintf("on %s the API server is down", name))
		}
	}
	return &fail.Problem{
		Kind: fail.Refused, ID: "api-down", Cause: "the cluster's API does not answer", Detail: cmp.Or(strings.Join(states, "\n"), site.APIError.Error()),
		Next: "Power on the control planes that are off. `kubejet apply` repairs those that are on.",
	}
}

// surveyFor reads what a change to the named hosts concerns. Every host has routes to them with the bridge network, and every
// worker's proxy lists the control planes.
func (s *Session) surveyFor(ctx context.Context, names []string) (*facts.Site, error) {
	if s.Inventory.Plugin() == spec.Bridge || slices.ContainsFunc(s.Inventory.ControlPlanes(), func(name string) bool { return slices.Contains(names, name) }) {
		names = s.Inventory.Names()
	}
	return s.survey(ctx, names)
}
