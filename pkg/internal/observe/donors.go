package observe

import (
	"context"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
)

// Donors are the working members from which a new node can copy the programs and images that the mirror lacks, control planes first.
// If the snapshot has no working worker, it also reads two members that resemble the host named by like.
func (f *Fleet) Donors(ctx context.Context, seen *Snapshot, like string) (donors []preflight.Donor) {
	isWorkingNode := func(host *facts.Host) bool {
		return host.Cluster() == facts.Fingerprint(seen.CA) && host.Joined() && host.Health.Kubelet
	}
	for _, name := range lists.Filter(f.Inventory.Names(), seen.Reached) {
		host := seen.Hosts[name]
		if isWorkingNode(host) || host.Health.Etcd && preflight.Untouchable(seen.Site, name) == nil {
			donors = append(donors, preflight.Donor{Machine: seen.Machines[name], Seen: host, Host: seen.Runners[name]})
		}
	}
	core := f.Inventory.Core()
	if like == "" || slices.ContainsFunc(donors, func(donor preflight.Donor) bool { return !slices.Contains(core, donor.Name) }) {
		return donors
	}
	for _, visit := range f.visitListed(ctx, lists.Reject(adopt.LikelyReferences(seen.Site, f.Inventory, like), seen.Reached)) {
		if visit.Err == nil && isWorkingNode(visit.Seen) {
			donors = append(donors, preflight.Donor{Machine: visit.Machine, Seen: visit.Seen, Host: visit.Runner})
		}
	}
	return donors
}
