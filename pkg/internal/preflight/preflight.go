// Package preflight finds, before anything changes, every reason why an operation would fail or do harm.
package preflight

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/addons"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/component/netcheck"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// Findings are the results of checks. A refusal stops the operation.
type Findings struct {
	Refusals, Warnings []*fail.Problem
}

// Add takes over other findings.
func (f *Findings) Add(other Findings) {
	f.Refusals, f.Warnings = append(f.Refusals, other.Refusals...), append(f.Warnings, other.Warnings...)
}

// Refuse adds each problem in err as a refusal.
func (f *Findings) Refuse(err error) {
	f.Refusals = append(f.Refusals, fail.List(fail.Default(fail.Refused, err))...)
}

// Waive adds each problem in err as a refusal or, if its id is among these, as a warning.
func (f *Findings) Waive(err error, waived []string) {
	for _, problem := range fail.List(err) {
		if slices.Contains(waived, problem.ID) {
			f.Warnings = append(f.Warnings, problem)
		} else {
			f.Refuse(problem)
		}
	}
}

// Err is the refusals as one error, or nil.
func (f *Findings) Err() error { return fail.Join(fail.Distinct(f.Refusals)) }

func refusal(id, host, cause, next string) *fail.Problem {
	return &fail.Problem{Kind: fail.Refused, ID: id, Host: host, Cause: cause, Next: next}
}

// finding is what a check says when it fails.
type finding struct{ cause, next string }

// report adds a finding, if there is one, as a refusal or, if its check is waived, as a warning.
func (f *Findings) report(id, host string, found *finding, waived []string) {
	if found != nil {
		f.Waive(refusal(id, host, found.cause, found.next), waived)
	}
}

// warn adds a finding that stops nothing, if there is one.
func (f *Findings) warn(id, host string, found *finding) { f.report(id, host, found, []string{id}) }

// check is one named test of a host.
type check struct {
	id string
	// members is set for a check that also applies to nodes that have joined.
	members bool
	// subject, if set, limits the check to clusters in which kubejet manages that subject.
	subject facts.Subject
	test    func(converge.Target) *finding
}

// Waivable lists the ids that --ignore-check takes.
func Waivable() []string {
	ids := []string{
		dockerInUseID, registriesID, oldCRIOID, removedAPIID, oldNetworkID, cloneID, portID, oldVersionID, "firewalld-unsaved",
		addons.ImagesCheck, WrongDataID, RemakeID, upkeep.WorkloadsUnready, netcheck.ID, converge.HandEditID, kubelet.OverriddenID,
	}
	for _, check := range hostChecks() {
		ids = append(ids, check.id)
	}
	return ids
}

func hostChecks() []check { return slices.Concat(systemChecks, controlChecks, networkChecks) }

// dedicatedChecks are those that concern a host which only runs etcd.
var dedicatedChecks = []string{"platform", "missing-tools", "clock", "time-service", "node-address", "address-ambiguous", "port-in-use"}

func (c check) concerns(t converge.Target) bool {
	if !t.Site.Manages(c.subject) || t.Dedicated() && (!t.EtcdFresh() || !slices.Contains(dedicatedChecks, c.id)) {
		return false
	}
	byHand := t.Seen.JoinedByHand() && t.Seen.Format == 0 && (c.id == "other-nginx" || c.id == "other-runtime")
	mayGetProxy := t.Keeps(facts.Manifests) && c.id == "other-nginx" && !t.Seen.Health.API
	return t.Fresh() || c.members || byHand || mayGetProxy
}

// Hosts checks that the targets are fit for their roles. A waived check gives a warning instead.
func Hosts(s converge.Scope, waived []string) Findings {
	var findings Findings
	checks, twins := hostChecks(), newTwins(s)
	for _, t := range s.TargetHosts() {
		for _, check := range checks {
			if check.concerns(t) {
				findings.report(check.id, t.Name, check.test(t), waived)
			}
		}
		findings.warn("clock", t.Name, drifted(t))
		findings.warn("kernel-version", t.Name, oldKernel(t))
		findings.warn("apparmor", t.Name, unconfined(t))
		findings.report(cloneID, t.Name, twins.of(t), waived)
	}
	return findings
}

// Warn adds problems that stop nothing.
func (f *Findings) Warn(problems ...*fail.Problem) { f.Warnings = append(f.Warnings, problems...) }
