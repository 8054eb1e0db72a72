package resolve

import (
	"fmt"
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
	// A name that a template uses is the user's own.
	case near != "" && a.inv.source.Mentions(name):
	case near != "":
		a.warn("variable-misspelt", settingOf(host, name), name+" means nothing to kubejet", fmt.Sprintf("Did you mean %s?", near))
	case strings.HasPrefix(name, ownPrefix):
		own := lists.Filter(spec.Variables().Names, func(known string) bool { return strings.HasPrefix(known, ownPrefix) })
		a.warn("variable-unknown", settingOf(host, name), name+" is not a setting of this kubejet", "The settings of kubejet are "+strings.Join(own, ", ")+".")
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
		return nearestSlip(name, table.Names)
	}
	var endings []string
	for _, known := range table.Names {
		if ending, related := strings.CutPrefix(known, family); related {
			if rule, _ := table.Find(known); rule.Class != spec.NoBearing {
				endings = append(endings, ending)
			}
		}
	}
	if near := nearestSlip(name[len(family):], endings); near != "" {
		return family + near
	}
	return ""
}

// nearestSlip is the nearest of the known names, if the words in which the two differ are close too.
// sftp_enabled is near ntp_enabled only by the word that they share.
func nearestSlip(name string, known []string) string {
	near := fail.Nearest(name, known)
	words, nearWords := strings.Split(name, "_"), strings.Split(near, "_")
	if len(words) != len(nearWords) {
		return near
	}
	for i, word := range words {
		// Another first letter makes another abbreviation, as ecr is beside gcr.
		otherWord := len(word) <= 3 && len(word) == len(nearWords[i]) && word != "" && !strings.Contains(nearWords[i], word[:1])
		if word != nearWords[i] && (otherWord || fail.Nearest(word, nearWords[i:i+1]) == "") {
			return ""
		}
	}
	return near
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
