package ops

import (
	"context"
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
)

// sources are the members that a node may copy from, control planes first. It visits workers if the survey has none.
func (s *Session) sources(ctx context.Context, scope converge.Scope) (peers []preflight.Peer) {
	site := &facts.Site{Hosts: maps.Clone(scope.Site.Hosts), Unreachable: map[string]error{}}
	works := func(name string) bool {
		seen := site.Hosts[name]
		return seen != nil && seen.Cluster() == facts.Fingerprint(scope.Site.CA) && seen.Joined() && seen.Health.Kubelet || seen != nil && scope.Site.Hosts[name] != nil && seen.Health.Etcd && preflight.Stranger(scope.Site, name) == nil
	}
	// The trial of the ports reads the session's maps meanwhile, so these visits go into copies.
	scout := &Session{
		Inventory: s.Inventory, Connect: s.Connect, Forks: s.Forks, hostKeys: s.hostKeys,
		machines: maps.Clone(s.machines), hosts: maps.Clone(s.hosts), failures: maps.Clone(s.failures), holders: map[string]string{},
	}
	if !scope.Site.Foreign() && len(scope.Targets) > 0 && !slices.ContainsFunc(s.Inventory.Names(), func(name string) bool { return works(name) && !slices.Contains(s.core(), name) }) {
		scout.visitAll(ctx, site, s.likelyPeers(scope.Site, scope.Targets[0].Name))
	}
	for _, name := range s.Inventory.Names() {
		if works(name) {
			peers = append(peers, preflight.Peer{Machine: scout.machines[name], Seen: site.Hosts[name], Host: scout.hosts[name]})
		}
	}
	return peers
}

// likelyPeers are two workers that the cluster has Ready, those in the host's own groups first. With the API down any will do.
func (s *Session) likelyPeers(site *facts.Site, name string) []string {
	const enough, considered = 2, 50
	var alike, others []string
	likeness := s.Inventory.Likeness(name)
	for _, other := range slices.Backward(s.Inventory.Names()) {
		node := site.Node(other)
		switch {
		case other == name || slices.Contains(s.core(), other) || site.API != nil && (node == nil || !node.Ready || node.Unverified()):
		case len(alike)+len(others) >= considered || len(alike) == enough:
			return append(alike, others...)[:enough]
		case s.Inventory.Likeness(other) == likeness:
			alike = append(alike, other)
		default:
			others = append(others, other)
		}
	}
	all := slices.Concat(alike, others)
	return all[:min(enough, len(all))]
}

// choosePeers gives each node the member that is most like it: of its role, in the cluster's own layout, working, and in its groups.
func (s *Session) choosePeers(site *facts.Site) {
	likeness := map[string]string{}
	var members []string
	for _, name := range s.Inventory.Names() {
		if seen := site.Hosts[name]; seen != nil && !s.machines[name].Dedicated() {
			if likeness[name] = s.Inventory.Likeness(name); seen.Joined() && preflight.Stranger(site, name) == nil && !slices.Contains(s.leaving, name) {
				members = append(members, name)
			}
		}
	}
	site.Peers = map[string]string{}
	ranked := map[string][]string{}
	for name, like := range likeness {
		kind := like + " " + site.Hosts[name].Arch()
		if ranked[kind] == nil {
			unlikeness := func(other string) (points int) {
				seen := site.Hosts[other]
				for _, holds := range []bool{
					seen.Kubesprayed() == (site.Builder == facts.Kubespray), s.machines[other].ControlPlane == s.machines[name].ControlPlane,
					seen.Health.API && seen.Health.Kubelet, seen.Arch() == site.Hosts[name].Arch(), likeness[other] == like,
				} {
					points = points*2 + map[bool]int{false: 1}[holds]
				}
				return points
			}
			ranked[kind] = slices.SortedStableFunc(slices.Values(members), func(a, b string) int { return unlikeness(a) - unlikeness(b) })
		}
		if i := slices.IndexFunc(ranked[kind], func(other string) bool { return other != name }); i >= 0 {
			site.Peers[name] = ranked[kind][i]
		}
	}
}

// withPeers gives the hosts of a scope their peers. That of a new host is resolved in full, so that its own settings can be told from the cluster's.
func withPeers(scope converge.Scope, resolver *resolve.Resolver) {
	byName := map[string]converge.Target{}
	for _, t := range scope.All() {
		byName[t.Name] = t
	}
	for _, list := range [][]converge.Target{scope.Targets, scope.Others} {
		for i, t := range list {
			peer, has := byName[scope.Site.Peers[t.Name]]
			if has && t.Fresh() && len(scope.Cluster.Versions) > 0 {
				peer.Node, _ = resolver.Node(scope.Cluster, peer.Machine) // its faults are not this host's
			}
			if has {
				list[i].Peer = &peer
			}
		}
	}
}
