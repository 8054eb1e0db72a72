package adopt

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
)

// LikelyReferences are two workers that are Ready, those in the host's own groups first. With the API down any two will do.
func LikelyReferences(site *facts.Site, inv *resolve.Inventory, name string) []string {
	const enough, mostConsidered = 2, 50
	var alike, others []string
	groups, core := inv.Likeness(name), inv.Core()
	for _, other := range slices.Backward(inv.Names()) {
		node := site.Node(other)
		unfit := site.API != nil && (node == nil || !node.Ready || node.Unverified())
		switch {
		case other == name || slices.Contains(core, other) || unfit:
		case len(alike)+len(others) >= mostConsidered || len(alike) == enough:
			return append(alike, others...)[:enough]
		case inv.Likeness(other) == groups:
			alike = append(alike, other)
		default:
			others = append(others, other)
		}
	}
	all := slices.Concat(alike, others)
	return all[:min(enough, len(all))]
}

// chooseReferences gives each node the member that is most like it.
func (s Survey) chooseReferences() map[string]string {
	groups := map[string]string{}
	var members []string
	for _, name := range s.Inventory.Names() {
		if s.Hosts[name] == nil || s.Machines[name].Dedicated() {
			continue
		}
		groups[name] = s.Inventory.Likeness(name)
		if s.Hosts[name].Joined() && preflight.Untouchable(s.Site, name) == nil && !slices.Contains(s.Leaving, name) {
			members = append(members, name)
		}
	}
	// Hosts of one kind share a ranking, so that a large cluster costs few sorts.
	references, rankings := map[string]string{}, map[string][]string{}
	for name := range groups {
		kind := groups[name] + " " + s.Hosts[name].Arch() + " " + s.Hosts[name].RuntimeName()
		if rankings[kind] == nil {
			rankings[kind] = slices.SortedStableFunc(slices.Values(members), func(a, b string) int {
				return s.distance(name, a, groups) - s.distance(name, b, groups)
			})
		}
		if best, found := lists.Find(rankings[kind], func(other string) bool { return other != name }); found {
			references[name] = best
		}
	}
	return references
}

// distance is lower the better a member serves as a host's reference. Each trait outweighs all that follow it.
func (s Survey) distance(name, member string, groups map[string]string) (distance int) {
	seen := s.Hosts[member]
	for _, holds := range []bool{
		seen.Kubesprayed() == (s.Builder == facts.Kubespray),
		s.Machines[member].ControlPlane == s.Machines[name].ControlPlane,
		seen.Health.API && seen.Health.Kubelet,
		seen.OnContainerd() == s.Hosts[name].OnContainerd(),
		seen.Arch() == s.Hosts[name].Arch(),
		groups[member] == groups[name],
	} {
		distance *= 2
		if !holds {
			distance++
		}
	}
	return distance
}
