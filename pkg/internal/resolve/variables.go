package resolve

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Purpose is the operation for which variables are checked. Settings that do not affect the operation do not block it.
type Purpose int

// Reviewing is `inventory check`, Applying is for a whole cluster, Joining for new workers alone, and Growing for new control planes too.
const (
	Reviewing Purpose = iota
	Applying
	Joining
	Growing
)

// CheckVariables refuses the settings of these hosts that kubejet cannot honour.
func (inv *Inventory) CheckVariables(names []string, purpose Purpose) (warnings []*fail.Problem, err error) {
	return inv.CheckVariablesOn(&facts.Site{}, names, purpose)
}

// CheckVariablesOn is CheckVariables for a site that was seen. It accepts settings that an adopted cluster already has, and that its new nodes
// get from their reference nodes.
func (inv *Inventory) CheckVariablesOn(site *facts.Site, names []string, purpose Purpose) (warnings []*fail.Problem, err error) {
	a := &audit{inv: inv, purpose: purpose, adopted: site.Adopted(), settled: map[setting]bool{}}
	hosts := names
	if purpose != Joining {
		// The cluster's settings come from the control planes, whichever hosts a run is limited to.
		hosts = append(inv.ControlPlanes(), lists.Reject(names, func(name string) bool { return inv.controlPlanes[name] })...)
	}
	for _, name := range hosts {
		host := inv.source.Host(name)
		if a.adopted {
			joins := site.API != nil && site.Node(name) == nil && slices.Contains(names, name)
			a.checkRouters(host, joins && site.API.Adopted.CalicoPool == nil)
			a.checkCloud(host, joins)
		} else if a.checkEtcdKind(host); inv.controlPlanes[name] || inv.workers[name] {
			a.checkPlugin(host)
		}
		for _, variable := range host.Names() {
			a.check(host, variable)
		}
	}
	a.checkMembers(names)
	a.checkAPIPath()
	return fail.Distinct(a.warnings), fail.Join(fail.Distinct(a.problems))
}

// audit is one run of CheckVariables.
type audit struct {
	inv                *Inventory
	purpose            Purpose
	adopted            bool
	problems, warnings []*fail.Problem
	// settled holds the settings that were already handled, so that other hosts which share them are skipped.
	settled map[setting]bool
}

// setting is one definition of a variable, which many hosts may share.
type setting struct {
	name string
	at   inventory.Position
}

func settingOf(host *inventory.Host, name string) setting {
	at, _ := host.Origin(name)
	return setting{name, at}
}

func (a *audit) check(host *inventory.Host, name string) {
	rule, family := spec.Variables().Find(name)
	switch {
	// Resolving reports a fault in an honoured variable, on the hosts and under the settings where it is used.
	case rule != nil && rule.Class != spec.NoBearing && rule.Class != spec.Honoured:
		if a.concerns(host, rule) {
			a.checkValue(host, name, rule)
		}
	case rule == nil || family != "":
		a.checkSpelling(host, name, family)
	}
	if rule == nil && a.purpose == Reviewing {
		a.checkOwn(host, name)
	}
}

// concerns reports whether the rule has a bearing on this host in this operation.
func (a *audit) concerns(host *inventory.Host, rule *spec.VariableRule) bool {
	inCore := a.inv.controlPlanes[host.Name()] || a.inv.etcd[host.Name()]
	switch {
	case rule.Class == spec.Different && a.purpose != Reviewing:
	case a.adopted && rule.Class == spec.Refused && rule.Adopted == "":
	case !rule.Workers && rule.Class != spec.Different && (a.purpose == Joining || !inCore):
	case rule.Addon && a.purpose == Growing:
	default:
		return applies(host, rule)
	}
	return false
}

func (a *audit) checkValue(host *inventory.Host, name string, rule *spec.VariableRule) {
	class, s := rule.Class, settingOf(host, name)
	if a.adopted && class == spec.Refused {
		class = rule.Adopted
	}
	value, found, err := host.Get(name)
	if !found || a.settled[s] || err == nil && isAmong(host, value, rule.Accepted(name)) {
		return
	}
	a.settled[s] = true
	cause := fmt.Sprintf("%s is %s, but %s", name, shown(host, name, value), rule.Why)
	switch {
	case class == spec.Different:
		a.warn("variable-different", s, cause, cmp.Or(rule.Next, "Nothing needs to change."))
	case class == spec.Warned:
		a.warn("variable-unsupported", s, cause, rule.Next)
	// Host facts are not known here, so a value that depends on one cannot be shown to be harmless.
	case err != nil && !fail.Is(err, "inventory-needs-facts") && !a.waived(name):
		a.problems = append(a.problems, fail.List(fail.Default(fail.Usage, err))...)
	default:
		a.refuse(s, cause, rule.Next)
	}
}

// applies reports whether the rule's When condition holds for the host. A condition that cannot be evaluated counts as met, so that the rule is
// still checked.
func applies(host *inventory.Host, rule *spec.VariableRule) bool {
	name, want, conditional := strings.Cut(rule.When, "=")
	if !conditional {
		return true
	}
	value, _, err := host.Get(name)
	return err != nil || canonical(value) == canonical(want)
}

var plainValue = regexp.MustCompile(`^[\w./:-]{1,60}$`)

// shown is a value for a message, unless it is long or may hold a secret.
func shown(host *inventory.Host, name string, value any) string {
	written := fmt.Sprint(value)
	_, isFlag := value.(bool)
	if !isFlag && (!plainValue.MatchString(written) || secretName.MatchString(name) || host.Vaulted(name)) {
		return "set"
	}
	return written
}

func (a *audit) waived(name string) bool {
	return slices.Contains(a.inv.options.IgnoredVariables, name)
}

func (a *audit) warn(id string, s setting, cause, next string) {
	a.warnings = append(a.warnings, &fail.Problem{ID: id, Where: s.at.String(), Cause: cause, Next: next})
}

func (a *audit) refuse(s setting, cause, next string) {
	if a.waived(s.name) {
		a.warn("variable-ignored", s, cause, fmt.Sprintf("Going on without it, as --ignore-var %s asks.", s.name))
		return
	}
	a.refuseOutright(s, cause, fmt.Sprintf("%s To go on without it, add --ignore-var %s.", next, s.name))
}

func (a *audit) refuseOutright(s setting, cause, next string) {
	a.problems = append(a.problems, &fail.Problem{Kind: fail.Usage, ID: "variable-refused", Where: s.at.String(), Cause: cause, Next: next})
}
