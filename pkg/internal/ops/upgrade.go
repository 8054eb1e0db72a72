package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const upgradeCommand = "upgrade"

// Upgrade is what that command was asked for.
type Upgrade struct {
	// To is a version or a minor, or "" for the inventory's.
	To string
	// Prepare only checks and stages.
	Prepare bool
	// BackupDir is where the operator's machine keeps the backup from before the upgrade. Without it, the control planes do.
	BackupDir string
}

// upgrade is a list of stages, each planned afresh. The versions that run are its only state.
type upgrade struct {
	*Session
	Upgrade
	// names are the hosts of --limit.
	names []string
}

// stage is one part of an upgrade, as far as it can be told at the start.
type stage struct {
	outlook string
	plan    link
}

// link gives a stage's operation, with the one that follows it.
type link func(next Operation) Operation

// UpgradeCluster proposes to check and prepare all of an upgrade, and then to go through its stages.
func (s *Session) UpgradeCluster(ctx context.Context, request Upgrade) (*Proposal, error) {
	names, err := s.Inventory.Limit(s.Limit)
	if err != nil {
		return nil, err
	}
	u := upgrade{s, request, names}
	site, err := s.surveyInstalled(ctx, s.withCore(names))
	if err != nil {
		return nil, err
	}
	if site.API == nil && u.interrupted(site) && !request.Prepare {
		// The only API server or etcd member may have been restarting when the last run was cut off.
		return u.hop(leg{version: site.Version})(func(ctx context.Context) (*Proposal, error) { return s.UpgradeCluster(ctx, request) })(ctx)
	}
	if err := s.requireCluster(site); err != nil {
		return nil, err
	}
	legs, err := u.legs(site)
	if err != nil {
		return nil, err
	}
	return u.prepare(ctx, site, legs)
}

// interrupted reports whether a control plane is between two versions.
func (u upgrade) interrupted(site *facts.Site) bool {
	for _, name := range u.joined(site, u.Inventory.ControlPlanes()) {
		seen := site.Hosts[name]
		if slices.ContainsFunc(spec.KubePods, func(pod string) bool { return seen.Owed[pod] || seen.PodVersion(pod) != site.Version }) || site.API == nil && seen.Owed[spec.Etcd] {
			return true
		}
	}
	return site.API != nil && !strings.Contains(site.API.Parts["kubeadm-config"].Inputs, "kubernetesVersion: "+site.Version.Tag()+"\n")
}

func (u upgrade) legs(site *facts.Site) ([]leg, error) {
	cluster, err := u.Inventory.Resolver(site, false).Cluster()
	waypoints, waypointsErr := u.Inventory.Waypoints()
	if err = errors.Join(err, waypointsErr); err != nil {
		return nil, fail.Default(fail.Usage, err)
	}
	end, err := goal(site.Version, cluster.Version, u.To, waypoints)
	if err != nil {
		return nil, err
	}
	if catalogue.Release(site.Version.Line()) == nil {
		return nil, &fail.Problem{ID: "version-too-old", Cause: fmt.Sprintf("the cluster runs Kubernetes %s, and this kubejet knows %s", site.Version, catalogue.Range())}
	}
	start := leg{version: site.Version, hop: u.interrupted(site)}
	for _, node := range site.API.Nodes {
		start.landing = start.landing || node.Annotations[spec.UpkeepNote] == upgradeCommand
	}
	return route(start, oldestNode(site), end, waypoints), nil
}

// etcdRange gives the members' lowest and highest version, and the highest as it is written.
func (s *Session) etcdRange(site *facts.Site) (low, high spec.Version, written string) {
	for i, name := range s.joined(site, s.etcdHosts(site)) {
		seen := site.Hosts[name]
		version := seen.EtcdVersion()
		if i == 0 || version.Compare(low) < 0 {
			low = version
		}
		if i == 0 || version.Compare(high) > 0 {
			if high, written = version, seen.PodTag(spec.Etcd); site.HostEtcd {
				written = version.String()
			}
		}
	}
	if written == "" {
		low, _ = spec.ParseVersion(site.Record.Versions["etcd_version"]) // no member's host was looked at
		high = low
	}
	return low, high, written
}

// at resolves the hosts for one version of Kubernetes and one of etcd. With an empty etcd, it keeps the one that runs.
func (u upgrade) at(site *facts.Site, to leg, etcd string, names []string) (converge.Scope, *resolve.Resolver, error) {
	_, high, running := u.etcdRange(site)
	unsaid, forced := site.Record.Versions, etcdAt(site, running)
	if to.landing {
		unsaid = landed(site.Record, to.version, high)
	}
	if etcd != "" {
		forced = etcdAt(site, etcd)
	}
	forced["kube_version"] = to.version.String()
	resolver := u.Inventory.ResolverAt(site, unsaid, forced)
	scope, err := u.scope(site, resolver, u.joined(site, names))
	return scope, resolver, fail.Default(fail.Usage, err)
}

// etcdMoves are the versions, as they are written, that etcd goes through from low and high for a landing.
func (u upgrade) etcdMoves(site *facts.Site, to leg, last bool, low, high spec.Version) ([]string, error) {
	cluster, err := u.Inventory.ResolverAt(site, landed(site.Record, to.version, high), map[string]string{"kube_version": to.version.String()}).Cluster()
	if err != nil {
		return nil, fail.Default(fail.Usage, err)
	}
	wanted := cluster.Etcd.Version
	usual, _ := spec.ParseVersion(catalogue.Release(to.version.Line())["etcd_version"]) // the catalogue's own
	switch {
	case wanted == (spec.Version{}) || low == (spec.Version{}) || !last && (wanted.Minor > usual.Minor || wanted.Compare(high) < 0):
		return nil, nil
	case wanted.Compare(high) < 0:
		return nil, &fail.Problem{
			ID: "downgrade", Cause: fmt.Sprintf("the cluster runs etcd %s, and cannot go back to %s", high, wanted), Next: "Set etcd_version to " + high.String() + " or later, or remove it.",
		}
	}
	owed := slices.ContainsFunc(u.joined(site, u.etcdHosts(site)), func(name string) bool { return site.Hosts[name].Owed[spec.Etcd] })
	var moves []string
	for _, move := range etcdRoute(low, high, wanted) {
		moves = append(moves, move.Tag())
	}
	if len(moves) == 0 && owed {
		moves = []string{wanted.Tag()}
	}
	if len(moves) > 0 && !site.HostEtcd {
		moves[len(moves)-1] = cluster.Images.Etcd.Tag
	}
	return moves, nil
}

// takesNewEtcd is false for the API servers with etcd's client 3.5.0. It sends a malformed host name, which recent builds of etcd refuse.
func takesNewEtcd(kube spec.Version) bool { return kube.AtLeast(1, 24) }
