package resolve

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file holds the advice on variables: misspellings for every command, and the rest for `inventory check`.

const (
	ownPrefix = "kubejet_"
	// Names shorter than this, such as vip, often resemble a known name by chance, so they get no spelling warning.
	shortestMisspelling = 6
)

// Misspellings warns of the variables of these hosts, and of the control planes, whose names are close to known ones.
// It is for the commands that check no values, since few settings concern them.
func (inv *Inventory) Misspellings(names []string) []*fail.Problem {
	a := &audit{inv: inv, settled: map[setting]bool{}}
	for _, name := range append(inv.ControlPlanes(), lists.Filter(names, inv.Has)...) {
		host := inv.source.Host(name)
		for _, variable := range host.Names() {
			if rule, family := spec.Variables().Find(variable); rule == nil || family != "" {
				a.checkSpelling(host, variable, family)
			}
		}
	}
	return a.warnings
}

// checkSpelling warns of a name that the table does not spell out, if it is close to one that it does.
func (a *audit) checkSpelling(host *inventory.Host, name, family string) {
	once := setting{name: name}
	if a.settled[once] {
		return
	}
	a.settled[once] = true
	near := nearestVariable(name, family)
	switch {
	case near != "":
		a.warn("variable-misspelt", settingOf(host, name), name+" means nothing to kubejet", fmt.Sprintf("Did you mean %s?", near))
	case strings.HasPrefix(name, ownPrefix):
		own := lists.Filter(spec.Variables().Names, func(known string) bool { return strings.HasPrefix(known, ownPrefix) })
		a.warn("variable-unknown", settingOf(host, name), name+" is not a setting of this kubejet", "Its own are "+strings.Join(own, ", ")+".")
	}
}

// nearestVariable returns the known variable closest to name, or "". A name in a family (a common prefix) is compared only with the family's
// names that affect kubejet, since the table does not list the others.
func nearestVariable(name, family string) string {
	if len(name) < shortestMisspelling {
		return ""
	}
	table := spec.Variables()
	if family == "" {
		return fail.Nearest(name, table.Names)
	}
	var endings []string
	for _, known := range table.Names {
		if ending, related := strings.CutPrefix(known, family); related {
			if rule, _ := table.Find(known); rule.Class != spec.NoBearing {
				endings = append(endings, ending)
			}
		}
	}
	if near := fail.Nearest(name[len(family):], endings); near != "" {
		return family + near
	}
	return ""
}

// checkOwn warns of a variable of the user's own that cannot be evaluated. Where a setting uses it, that is refused too.
func (a *audit) checkOwn(host *inventory.Host, name string) {
	s := settingOf(host, name)
	if a.settled[s] {
		return
	}
	a.settled[s] = true
	if _, _, err := host.Get(name); err != nil && !fail.Is(err, "inventory-needs-facts") {
		a.warnings = append(a.warnings, fail.List(err)...)
	}
}

func (a *audit) listDifferences() {
	if a.purpose != Reviewing || len(a.different) == 0 {
		return
	}
	a.warnings = append(a.warnings, &fail.Problem{
		ID: "variable-different", Cause: "kubejet deliberately does not follow " + strings.Join(slices.Sorted(maps.Keys(a.different)), ", "),
		Next: "Nothing needs to change. The manual's page on variables says what it does instead.",
	})
}
