package inventory

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory/jinja"
	"github.com/kubejet/kubejet/pkg/internal/inventory/pyre"
)

var (
	colonSeparated = regexp.MustCompile(`(?:[^\s:\[\]]|\[[^\]]*\])+`)
	subscript      = regexp.MustCompile(`^(.+)\[(?:(-?[0-9]+)|([0-9]+)[:-]([0-9]*))\]$`)
	limitFlag      = Position{File: "--limit"}
)

// Match gives the hosts that a --limit pattern selects, in the order of Hosts. The empty pattern selects all.
// It is an error if no host is left, or if a name matches nothing: a misspelt exclusion would widen the selection.
func (inv *Inventory) Match(pattern string) ([]*Host, error) {
	if pattern == "" {
		return inv.Hosts(), nil
	}
	var terms []string
	for _, term := range splitPattern(pattern) {
		if file, found := strings.CutPrefix(term, "@"); found {
			doc, p := inv.readDocument(jinja.ExpandHome(file))
			if p != nil {
				return nil, p
			}
			terms = append(terms, strings.Fields(doc.text)...)
		} else {
			terms = append(terms, term)
		}
	}
	hosts, p := inv.selectHosts(terms)
	if p != nil {
		return nil, p
	}
	if len(hosts) == 0 {
		return nil, problem("no-match", limitFlag, "See the groups with kubejet inventory show.", "%q selects no host", pattern)
	}
	return hosts, nil
}

func splitPattern(pattern string) []string {
	var terms []string
	for part := range strings.SplitSeq(pattern, ",") {
		part = strings.TrimSpace(part)
		if name, _ := splitPort(part); isAddress(name) {
			terms = append(terms, part)
		} else {
			terms = append(terms, colonSeparated.FindAllString(part, -1)...)
		}
	}
	return terms
}

// selectHosts takes the union of plain terms, then narrows it by those with & and !, wherever they stand.
func (inv *Inventory) selectHosts(terms []string) ([]*Host, *fail.Problem) {
	included, excluded, required := map[*Host]bool{}, map[*Host]bool{}, map[*Host]int{}
	unions, intersections := 0, 0
	for _, term := range terms {
		name := term
		if term[0] == '!' || term[0] == '&' {
			name = term[1:]
		}
		hosts, p := inv.matchTerm(name)
		if p != nil {
			return nil, p
		}
		switch term[0] {
		case '!':
			maps.Copy(excluded, hostSet(hosts))
		case '&':
			intersections++
			for host := range hostSet(hosts) {
				required[host]++
			}
		default:
			unions++
			maps.Copy(included, hostSet(hosts))
		}
	}
	return slices.DeleteFunc(inv.Hosts(), func(host *Host) bool {
		return len(terms) == 0 || unions > 0 && !included[host] || excluded[host] || required[host] < intersections
	}), nil
}

func hostSet(hosts []*Host) map[*Host]bool {
	set := make(map[*Host]bool, len(hosts))
	for _, host := range hosts {
		set[host] = true
	}
	return set
}

func (inv *Inventory) matchTerm(term string) ([]*Host, *fail.Problem) {
	if host := inv.Host(term); host != nil && inv.members[term] == nil {
		return []*Host{host}, nil
	}
	parts := subscript.FindStringSubmatch(term)
	if parts == nil || term[0] == '~' {
		return inv.matchName(term)
	}
	hosts, p := inv.matchName(parts[1])
	first, _ := strconv.Atoi(parts[2] + parts[3]) // Too large a number is clamped, and so out of range.
	last := first
	switch {
	case first < 0:
		first += len(hosts)
		last = first
	case parts[3] != "" && parts[4] == "":
		last = len(hosts)
	case parts[3] != "":
		last, _ = strconv.Atoi(parts[4])
	}
	if last = min(last, len(hosts)-1); p != nil || first < 0 || first > last {
		return nil, p
	}
	return hosts[first : last+1], nil
}

func (inv *Inventory) matchName(name string) ([]*Host, *fail.Problem) {
	matches, err := nameMatcher(name)
	if err != nil {
		return nil, problem("syntax", limitFlag, "Correct the pattern.", "cannot read %q: %v", name, err)
	}
	var hosts []*Host
	groupMatched := false
	for _, g := range inv.tree.groupOrder {
		if matches(g.name) {
			groupMatched = true
			hosts = append(hosts, inv.members[g.name]...)
		}
	}
	if !groupMatched || name[0] == '~' || strings.ContainsAny(name, ".?*[") {
		for _, host := range inv.tree.hostOrder {
			if matches(host.name) {
				hosts = append(hosts, host)
			}
		}
	}
	if !groupMatched && len(hosts) == 0 && name != "localhost" && !strings.ContainsAny(name, "~?*[") {
		known := append(inv.GroupNames(), hostNames(inv.tree.hostOrder)...)
		return nil, problem("no-match", limitFlag, suggest(name, known, "See the hosts and groups with kubejet inventory show."), "no host or group is named %q", name)
	}
	return hosts, nil
}

func nameMatcher(name string) (func(string) bool, error) {
	if expression, found := strings.CutPrefix(name, "~"); found {
		re, err := pyre.Compile(expression, pyre.AtStart)
		return func(text string) bool {
			match, err := re.Find(text)
			return err == nil && match != nil
		}, err
	}
	glob := strings.ReplaceAll(name, "[!", "[^")
	_, err := path.Match(glob, "")
	return func(text string) bool {
		matched, _ := path.Match(glob, text) // The pattern was checked above.
		return matched
	}, err
}

func hostNames(hosts []*Host) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.name
	}
	return names
}
