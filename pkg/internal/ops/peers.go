package ops

import (
	"context"
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
)

// sources are the members that a node may copy from, control planes first. It visits workers if the survey has none.
func (s *Session) sources(ctx context.Context, scope converge.Scope) (peers []preflight.Peer) {
	site := &facts.Site{Hosts: maps.Clone(scope.Site.Hosts), Unreachable: map[string]error{}}
	works := func(name string) bool {
		seen := site.Hosts[name]
		return seen != nil && seen.Cluster() == facts.Fingerprint(scope.Site.CA) && seen.Joined() && seen.Health.Kubelet || seen != nil && scope.Site.Hosts[name] != nil && seen.Health.Etcd && preflight.Stranger(scope.Site, name) == nil
	}
	if !scope.Site.Foreign() && len(scope.Targets) > 0 && !slices.ContainsFunc(s.Inventory.Names(), func(name string) bool { return works(name) && !slices.Contains(s.core(), name) }) {
		s.visitAll(ctx, site, s.likelyPeers(scope.Site, scope.Targets[0].Name))
	}
	for _, name := range s.Inventory.Names() {
		if works(name) {
			peers = append(peers, preflight.Peer{Machine: s.machines[name], Seen: site.Hosts[name], Host: s.hosts[name]})
		}
	}
	return peers
}
