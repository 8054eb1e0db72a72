package ops

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
)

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

// leftOut warns of each host that could not be read, for an operation that needs none in particular.
func leftOut(site *facts.Site) []*fail.Problem {
	return unreachable(site, func(string) bool { return false }).Warnings
}

// withAdvice copies the problems, and adds to what each says to do next.
func withAdvice(problems []*fail.Problem, advice string) (advised []*fail.Problem) {
	for _, problem := range problems {
		problem = new(*problem)
		problem.Next = strings.TrimSpace(problem.Next + " " + advice)
		advised = append(advised, problem)
	}
	return advised
}

func (s *Session) requireListed(names []string) (errs error) {
	for _, name := range names {
		if !s.Inventory.Has(name) {
			errs = errors.Join(errs, s.Inventory.Unknown(name))
		}
	}
	return errs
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
	if problem := preflight.EtcdTrouble(site, except(s.etcdHosts(site), s.leaving)); problem != nil {
		return problem
	}
	return nil
}

// requireMendableEtcd lets a lost quorum pass, since a repair may bring it back.
func (s *Session) requireMendableEtcd(site *facts.Site) error {
	if problem := preflight.EtcdTrouble(site, s.etcdHosts(site)); problem != nil && problem.ID != "quorum-lost" {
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

// notReached is the error to end with when some of the hosts that a command was for could not be read, or nil.
func notReached(site *facts.Site, names []string, next string) (errs error) {
	for _, name := range names {
		if site.Unreachable[name] != nil {
			errs = errors.Join(errs, &fail.Problem{Kind: fail.Pending, ID: "host-left-out", Host: name, Cause: "it could not be reached, so nothing was done there", Next: next})
		}
	}
	return errs
}
