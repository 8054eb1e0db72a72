package observe

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
)

// This file says whether a snapshot shows enough of a cluster for an operation to go on.

// RequireOwnership refuses control planes that do not all belong to the same cluster, and a cluster that kubejet could not change safely.
func (s *Snapshot) RequireOwnership() error {
	controlPlanes := s.Inventory.ControlPlanes()
	if problem := cmp.Or(preflight.Ownership(s.Site, controlPlanes), adopt.Unfit(s.Site, controlPlanes)); problem != nil {
		return problem
	}
	return nil
}

// RequireInstalled returns a refusal unless a cluster is installed. The cluster need not be running.
func (s *Snapshot) RequireInstalled() error {
	if err := s.RequireOwnership(); err != nil || !s.Founding {
		return err
	}
	controlPlanes := s.Inventory.ControlPlanes()
	// A control plane that cannot be reached may be the one that has the cluster.
	if errs := errors.Join(lists.Map(controlPlanes, func(name string) error { return s.Unreachable[name] })...); errs != nil {
		return fail.Default(fail.Refused, errs)
	}
	return &fail.Problem{
		Kind: fail.Refused, ID: "no-cluster", Cause: "there is no cluster on " + strings.Join(controlPlanes, ", ") + " yet", Next: "Install it with `kubejet apply`.",
	}
}

// RequireRunning returns a refusal unless a cluster is installed, its API answers and its etcd is sound.
func (s *Snapshot) RequireRunning() error {
	if err := s.RequireInstalled(); err != nil {
		return err
	}
	if s.API == nil {
		return s.APIDown()
	}
	if problem := preflight.EtcdTrouble(s.Site, lists.Except(s.EtcdHosts(), s.Request.Leaving)); problem != nil {
		return problem
	}
	return nil
}

// RequireMendableEtcd refuses an etcd that no repair can help. A lost quorum passes, since a repair may bring it back.
func (s *Snapshot) RequireMendableEtcd() error {
	if problem := preflight.EtcdTrouble(s.Site, s.EtcdHosts()); problem != nil && problem.ID != "quorum-lost" {
		return problem
	}
	return nil
}

// APIDown explains why the API does not answer, as far as the hosts show it.
func (s *Snapshot) APIDown() *fail.Problem {
	if problem := cmp.Or(preflight.Expired(s.Site, s.Inventory.Core()), preflight.EtcdTrouble(s.Site, s.EtcdHosts())); problem != nil {
		return problem
	}
	var states []string
	for _, name := range s.Inventory.Core() {
		switch seen := s.Hosts[name]; {
		case s.Unreachable[name] != nil:
			states = append(states, name+" is unreachable")
		case seen == nil:
		case !seen.Health.Etcd && slices.Contains(s.EtcdHosts(), name):
			states = append(states, fmt.Sprintf("on %s etcd is down or has no quorum", name))
		case !seen.Health.API && s.Machines[name].ControlPlane:
			states = append(states, fmt.Sprintf("on %s the API server is down", name))
		}
	}
	return &fail.Problem{
		Kind: fail.Refused, ID: "api-down", Cause: "the cluster's API does not answer",
		Detail: cmp.Or(strings.Join(states, "\n"), s.APIError.Error()),
		Next: "Power on the hosts that are off. `kubejet apply` repairs those that are on. " +
			"If most are gone for good, use `kubejet etcd restore`.",
	}
}

// RequireReached refuses each needed host that could not be read, and warns of any other that is in service. Advice is added to each refusal.
func (s *Snapshot) RequireReached(needed func(name string) bool, advice ...string) (findings preflight.Findings) {
	for _, name := range slices.Sorted(maps.Keys(s.Unreachable)) {
		problems := fail.List(s.Unreachable[name])
		if away := s.Maintenance(name); away != nil {
			if needed(name) {
				findings.Refuse(&fail.Problem{
					ID: "in-maintenance", Host: name, Detail: problems[0].Cause,
					Cause: strings.TrimSuffix("this command needs it, and it is in maintenance: "+away.Reason, ": "),
					Next:  strings.TrimSpace("Switch it on, and run the same command again. If it has a new address, put that into the inventory first. " + strings.Join(advice, " ")),
				})
			}
			continue
		}
		if !needed(name) {
			warning := *problems[0]
			warning.Host, warning.Cause = name, "left out: "+warning.Cause
			findings.Warnings = append(findings.Warnings, &warning)
			continue
		}
		for _, problem := range problems {
			advised := *problem
			advised.Next = strings.TrimSpace(advised.Next + " " + strings.Join(advice, " "))
			findings.Refuse(&advised)
		}
	}
	return findings
}

// LeftOut returns a warning for each host that could not be read. It is for operations that can do without any given host.
func (s *Snapshot) LeftOut() []*fail.Problem {
	return s.RequireReached(func(string) bool { return false }).Warnings
}

// NotReached is the error to end with when some of the hosts that a command was for could not be read, or nil.
func (s *Snapshot) NotReached(names []string, next string) (errs error) {
	for _, name := range names {
		if s.Unreachable[name] != nil {
			errs = errors.Join(errs, &fail.Problem{
				Kind: fail.Pending, ID: "host-left-out", Host: name, Cause: "it could not be reached, so nothing was done there", Next: next,
			})
		}
	}
	return errs
}
