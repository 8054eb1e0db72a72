// Package doctor turns facts into findings, and tells root causes from their symptoms. It does no I/O.
package doctor

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Case is all that the doctor has seen. Its targets are the members that were examined.
type Case struct {
	converge.Scope
	facts.ClusterSymptoms
	Symptoms map[string]*facts.Symptoms
	// Core names the inventory's control planes and hosts of etcd, and Unlisted the Nodes that it lacks.
	Core, Unlisted []string
	// Databases are those of etcd's members that answered, by host.
	Databases map[string]facts.EtcdDatabase
	// LastBackup is when the newest backup that the hosts know of was taken.
	LastBackup time.Time
}

// Severity is Fault or Warning.
type Severity string

// A fault harms the cluster now, and a warning is a weak spot.
const (
	Fault   Severity = "fault"
	Warning Severity = "warning"
)

// Finding is one thing that is wrong. Its JSON is a contract with scripts.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Host     string   `json:"host,omitempty"`
	Cause    string   `json:"cause"`
	Evidence string   `json:"evidence"`
	Meaning  string   `json:"meaning"`
	Next     string   `json:"next"`
	// Fixable says that --fix tries to repair it.
	Fixable bool `json:"fixable"`
	// Symptoms are the findings that follow from this one.
	Symptoms []Finding `json:"symptoms,omitempty"`

	// involved are the other hosts on which its cause may lie.
	involved []string
}

// patient is one examined host.
type patient struct {
	converge.Target
	*facts.Symptoms
}

func (p patient) found(id, cause string, evidence ...string) []Finding {
	return []Finding{finding(id, p.Name, cause, evidence...)}
}

func finding(id, host, cause string, evidence ...string) Finding {
	kind := kindOf(id)
	if kind.OpenFirewall != "" && slices.ContainsFunc(evidence, func(line string) bool { return strings.HasPrefix(line, firewallSeen) }) {
		kind.Next = kind.OpenFirewall
	}
	return Finding{
		ID: id, Severity: kind.Severity, Host: host, Cause: cause, Meaning: kind.Meaning, Next: strings.ReplaceAll(kind.Next, "HOST", host),
		Evidence: Scrub(strings.Join(lists.NonZero(slices.Clone(evidence)), "\n")),
		Fixable:  len(kind.MendedBy) > 0,
	}
}

func warning(found []Finding) []Finding {
	found[0].Severity, found[0].Fixable = Warning, false
	return found
}

// manual marks a finding as one that --fix cannot repair, and sets the advice for the user.
func manual(found []Finding, next string) []Finding {
	found[0].Fixable, found[0].Next = false, next
	return found
}

func (c Case) patients() (all []patient) {
	for _, t := range c.TargetHosts() {
		if symptoms := c.Symptoms[t.Name]; symptoms != nil {
			all = append(all, patient{t, symptoms})
		}
	}
	return all
}

// nodes are the patients that are Kubernetes nodes.
func (c Case) nodes() []patient {
	return slices.DeleteFunc(c.patients(), func(p patient) bool { return p.Dedicated() })
}

func (c Case) nodeNames() []string {
	if c.Site.API == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(c.Site.API.Nodes))
}

// Diagnose returns the faults, lowest layer first and each with its symptoms, and then the warnings.
func Diagnose(c Case) []Finding {
	found := unreachable(c)
	if c.Site.Founding {
		return found
	}
	for _, p := range c.patients() {
		found = slices.Concat(found, address(p), disks(p), certificates(p), timers(p))
	}
	for _, p := range c.nodes() {
		found = slices.Concat(found, kernel(p), daemons(p), controlPlane(p), wayToAPI(c, p), kubeProxy(c, p), cni(p), routes(p), linkMTU(p), resolvers(p), staticPods(p))
	}
	found = slices.Concat(found, clocks(c), etcd(c), filling(c), backups(c), rotation(c), api(c), tiedEndpoint(c), podPaths(c), dns(c), pods(c), podTrials(c), nodeStates(c))
	return rank(lists.Reject(found, c.isExpected))
}

// isExpected reports whether a finding concerns only nodes that are in maintenance.
func (c Case) isExpected(f Finding) bool {
	return c.Site.InMaintenance(f.Host) || len(f.involved) > 0 && len(lists.Reject(f.involved, c.Site.InMaintenance)) == 0
}

func rank(found []Finding) []Finding {
	warnings := func(f Finding) int { return map[Severity]int{Warning: 1}[f.Severity] }
	slices.SortStableFunc(found, func(a, b Finding) int {
		return cmp.Or(warnings(a)-warnings(b), depth(a.ID)-depth(b.ID), cmp.Compare(a.Host, b.Host))
	})
	roots := []Finding{}
	for _, each := range found {
		i := slices.IndexFunc(roots, func(root Finding) bool {
			return root.explains(each) || slices.ContainsFunc(root.Symptoms, func(symptom Finding) bool { return symptom.explains(each) })
		})
		if i < 0 {
			roots = append(roots, each)
		} else {
			roots[i].Symptoms = append(roots[i].Symptoms, each)
		}
	}
	return roots
}

func (f Finding) explains(other Finding) bool {
	related := f.Host == "" || f.Host == other.Host || slices.Contains(other.involved, f.Host)
	return related && f.Severity == Fault && slices.Contains(kindOf(f.ID).Explains, other.ID)
}

// StopsPods reports whether one of the faults is a reason why pods do not start on the node.
func StopsPods(found []Finding, node string) bool {
	return slices.ContainsFunc(found, func(f Finding) bool {
		return f.Host == node && f.explains(Finding{ID: "pods-do-not-start", Host: node})
	})
}

// Faults counts the findings that are more than a weak spot.
func Faults(found []Finding) int {
	return len(lists.Reject(found, func(f Finding) bool { return f.Severity != Fault }))
}

// Repairs maps each host to the conditions that --fix should restore there. The conditions of the cluster's own objects are under "".
type Repairs map[string][]step.Condition

// RepairsOf returns the repairs for the findings. It skips the symptoms of a cause that cannot be fixed.
func RepairsOf(found []Finding) Repairs {
	repairs := Repairs{}
	for _, root := range found {
		if !root.Fixable {
			continue
		}
		for _, each := range append([]Finding{root}, root.Symptoms...) {
			for _, condition := range kindOf(each.ID).MendedBy {
				if !slices.Contains(ofCluster, condition) {
					repairs[each.Host] = append(repairs[each.Host], condition)
				} else if each.ID == root.ID {
					repairs[""] = append(repairs[""], condition)
				}
			}
		}
	}
	return repairs
}
