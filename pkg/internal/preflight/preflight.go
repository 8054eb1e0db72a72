// Package preflight finds, before anything changes, every reason why an operation would fail or do harm.
package preflight

import (
	"cmp"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/addons"
	"github.com/kubejet/kubejet/pkg/internal/converge"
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

// finding is what a check says when it fails.
type finding struct{ cause, next string }

// report adds a finding, if there is one. That of a waived check is a warning.
func (f *Findings) report(id, host string, found *finding, waived []string) {
	if found == nil {
		return
	}
	problem := &fail.Problem{Kind: fail.Refused, ID: id, Host: host, Cause: found.cause, Next: found.next}
	if slices.Contains(waived, id) {
		f.Warnings = append(f.Warnings, problem)
	} else {
		f.Refusals = append(f.Refusals, problem)
	}
}

// check is one named test of a host.
type check struct {
	id string
	// members is set for a check that also applies to nodes that have joined.
	members bool
	// own is set for one that concerns what kubejet leaves alone in a foreign cluster.
	own  bool
	test func(converge.Target) *finding
}

// Waivable lists the ids that --ignore-check takes.
func Waivable() []string {
	ids := []string{cloneID, portID, oldVersionID, "firewalld-unsaved", addons.ImagesCheck}
	for _, check := range hostChecks() {
		ids = append(ids, check.id)
	}
	return ids
}

func hostChecks() []check { return slices.Concat(systemChecks, controlChecks, networkChecks) }

// dedicatedChecks are those that concern a host which only runs etcd.
var dedicatedChecks = []string{"platform", "missing-tools", "clock", "time-service", "node-address", "address-ambiguous", "port-in-use"}

// Hosts checks that the targets are fit for their roles. A waived check gives a warning instead.
func Hosts(s converge.Scope, waived []string) Findings {
	var findings Findings
	checks, twins := hostChecks(), newTwins(s)
	for _, t := range s.TargetHosts() {
		for _, check := range checks {
			byHand := t.Seen.JoinedByHand() && t.Seen.Format == 0 && (check.id == "other-nginx" || check.id == "other-runtime")
			byHand = byHand || t.Kept() && check.id == "other-nginx" && !t.Seen.Health.API
			if check.own && t.Site.Foreign() {
				continue
			}
			if !t.Fresh() && !check.members && !byHand || t.Dedicated() && (!t.EtcdFresh() || !slices.Contains(dedicatedChecks, check.id)) {
				continue
			}
			findings.report(check.id, t.Name, check.test(t), waived)
		}
		findings.report("clock", t.Name, drifted(t), []string{"clock"})
		findings.report(cloneID, t.Name, twins.of(t), waived)
	}
	return findings
}

const cloneID = "cloned-host"

// twins maps the identifiers that a cloned virtual machine shares to the hosts that have them.
type twins map[string][]string

func newTwins(s converge.Scope) twins {
	owners := twins{}
	for _, t := range s.Hosts() {
		for _, id := range identifiers(t) {
			owners[id] = append(owners[id], t.Name)
		}
	}
	if s.Site.API != nil {
		for name, node := range s.Site.API.Nodes {
			for _, id := range []string{"machine-id " + node.MachineID, "address " + node.Address.String()} {
				owners[id] = append(owners[id], name)
			}
		}
	}
	return owners
}

func identifiers(t converge.Target) (ids []string) {
	if t.Seen.MachineID != "" {
		ids = append(ids, "machine-id "+t.Seen.MachineID)
	}
	if t.Seen.ProductUUID != "" {
		ids = append(ids, "product UUID "+t.Seen.ProductUUID)
	}
	if link, has := t.Seen.LinkOf(t.Address); has && link.MAC != "" {
		ids = append(ids, "MAC address "+link.MAC)
	}
	if t.Address.IsValid() {
		ids = append(ids, "address "+t.Address.String())
	}
	return ids
}

func (w twins) of(t converge.Target) *finding {
	if !t.Fresh() || t.Dedicated() && !t.EtcdFresh() {
		return nil
	}
	for _, id := range identifiers(t) {
		others := slices.DeleteFunc(slices.Clone(w[id]), func(name string) bool { return name == t.Name })
		if len(others) > 0 {
			return &finding{
				"it has the same " + id + " as " + slices.MinFunc(others, cmp.Compare) + ", so one is a clone of the other, or they are one host",
				"Check ansible_host. On a clone, run `rm /etc/machine-id && systemd-machine-id-setup && reboot`, and give the VM a UUID and addresses of its own.",
			}
		}
	}
	return nil
}
