package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

const (
	groupAll       = "all"
	groupUngrouped = "ungrouped"

	maxHosts = 200_000
)

type group struct {
	name              string
	position          Position
	hosts             []*Host
	parents, children []*group
	depth, priority   int
	vars              variables
}

// tree holds groups and hosts in the order in which they were met, on which Ansible's order of hosts depends.
type tree struct {
	groups     map[string]*group
	groupOrder []*group
	hosts      map[string]*Host
	hostOrder  []*Host
}

func newTree() *tree {
	t := &tree{groups: map[string]*group{}, hosts: map[string]*Host{}}
	t.group(groupAll, Position{}).adopt(t.group(groupUngrouped, Position{}))
	return t
}

// group gives the group of that name, which it makes if need be.
func (t *tree) group(name string, at Position) *group {
	g := t.groups[name]
	if g == nil {
		g = &group{name: name, priority: 1, vars: variables{}}
		t.groups[name] = g
		t.groupOrder = append(t.groupOrder, g)
	}
	if g.position.File == "" {
		g.position = at
	}
	return g
}

// addHost puts a host into g. Only the first mention of a host sets its port.
func (t *tree) addHost(name string, port int, g *group, at Position) *fail.Problem {
	host := t.hosts[name]
	if host == nil {
		if len(t.hosts) == maxHosts {
			return problem("limit", at, "Check the host ranges.", "the inventory has more than %d hosts", maxHosts)
		}
		host = &Host{record: &record{name: name, position: at, vars: variables{}}}
		t.hosts[name] = host
		t.hostOrder = append(t.hostOrder, host)
		if port != 0 {
			host.vars["ansible_port"] = define("ansible_port", port, at, false)
		}
	}
	g.add(host)
	return nil
}

// setHostVar follows a quirk of Ansible: where a group has the host's name, as "bastion" often does, the group gets the variable.
func (t *tree) setHostVar(host string, variable *definition) {
	if g := t.groups[host]; g != nil {
		g.vars[variable.name] = variable
		return
	}
	t.hosts[host].vars[variable.name] = variable
}

func (g *group) add(host *Host) {
	if !slices.Contains(host.direct, g) {
		host.direct = append(host.direct, g)
		g.hosts = append(g.hosts, host)
	}
}

func (g *group) set(variable *definition) *fail.Problem {
	if variable.name != "ansible_group_priority" {
		g.vars[variable.name] = variable
		return nil
	}
	priority, err := strconv.Atoi(strings.TrimSpace(py.Str(variable.raw)))
	if err != nil {
		return problem("syntax", variable.position, "Give it a whole number, such as 10.", "ansible_group_priority of %s is not a number", g.name)
	}
	g.priority = priority
	return nil
}

func (g *group) addChild(child *group, at Position) *fail.Problem {
	if child.name == groupAll || slices.Contains(reach([]*group{g}, parentsOf), child) {
		return problem("group-loop", at, fmt.Sprintf("Take %s out of the children of %s.", child.name, g.name), "the group %s would contain itself", child.name)
	}
	if g.adopt(child) > py.MaxDepth {
		return problem("limit", at, "Flatten the groups.", "groups nest more than %d deep", py.MaxDepth)
	}
	return nil
}

// adopt links a child, and gives the greatest depth that results.
func (g *group) adopt(child *group) int {
	if !slices.Contains(child.parents, g) {
		child.parents = append(child.parents, g)
		g.children = append(g.children, child)
	}
	return child.deepen(g.depth + 1)
}

func (g *group) deepen(depth int) int {
	deepest := depth
	if depth > g.depth {
		g.depth = depth
		for _, child := range g.children {
			deepest = max(deepest, child.deepen(depth+1))
		}
	}
	return deepest
}

func parentsOf(g *group) []*group  { return g.parents }
func childrenOf(g *group) []*group { return g.children }

// reach gives the groups of start and all that follow from them, breadth first.
func reach(start []*group, next func(*group) []*group) []*group {
	var found []*group
	seen := map[*group]bool{}
	visit := func(groups []*group) {
		for _, g := range groups {
			if !seen[g] {
				seen[g] = true
				found = append(found, g)
			}
		}
	}
	visit(start)
	for i := 0; i < len(found); i++ {
		visit(next(found[i]))
	}
	return found
}

func (g *group) members() []*Host {
	var hosts []*Host
	seen := map[*Host]bool{}
	for _, each := range reach([]*group{g}, childrenOf) {
		for _, host := range each.hosts {
			if !seen[host] {
				seen[host] = true
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// reconcile hangs groups with no parent under "all", and leaves in "ungrouped" exactly the hosts with no other group.
func (t *tree) reconcile() {
	all, ungrouped := t.groups[groupAll], t.groups[groupUngrouped]
	for _, g := range t.groupOrder {
		if g != all && len(g.parents) == 0 {
			all.adopt(g)
		}
	}
	for _, host := range t.hostOrder {
		if slices.ContainsFunc(host.direct, func(g *group) bool { return g != all && g != ungrouped }) {
			host.direct = slices.DeleteFunc(host.direct, func(g *group) bool { return g == ungrouped })
		} else {
			ungrouped.add(host)
		}
	}
	ungrouped.hosts = slices.DeleteFunc(ungrouped.hosts, func(host *Host) bool { return !slices.Contains(host.direct, ungrouped) })
}

func (t *tree) imply(implied ImpliedGroup) {
	wanted := map[*Host]bool{}
	for _, name := range implied.From {
		if g := t.groups[name]; g != nil {
			for _, host := range g.members() {
				wanted[host] = true
			}
		}
	}
	if len(wanted) == 0 {
		return
	}
	all := t.groups[groupAll]
	hosts := all.members()
	target := t.group(implied.Name, Position{})
	all.adopt(target)
	for _, host := range target.members() {
		delete(wanted, host)
	}
	for _, host := range hosts {
		if wanted[host] {
			target.add(host)
		}
	}
	t.reconcile()
}

// ranked gives a host's groups without "all", weakest first.
func (r *record) ranked() []*group {
	groups := slices.DeleteFunc(reach(r.direct, parentsOf), func(g *group) bool { return g.name == groupAll })
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name))
	})
	return groups
}
