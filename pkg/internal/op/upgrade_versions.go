package op

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/route"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file works out which versions an upgrade passes through, and resolves the inventory for each.

// betweenVersions reports whether an earlier run has left a control plane midway.
func betweenVersions(seen *observe.Snapshot) bool {
	for _, name := range seen.Joined(seen.Inventory.ControlPlanes()) {
		host := seen.Hosts[name]
		behind := func(pod string) bool { return host.Pending[pod] || host.PodVersion(pod) != seen.Version }
		if slices.ContainsFunc(spec.KubePods, behind) || seen.API == nil && host.Pending[spec.Etcd] {
			return true
		}
	}
	// kubeadm's stored config moves last.
	return seen.API != nil && seen.API.SharedConfig().KubernetesVersion != seen.Version.Tag()
}

func (u Upgrade) route(seen *observe.Snapshot) ([]route.Step, error) {
	cluster, err := seen.Inventory.Resolver(seen.Site, false).Cluster()
	waypoints, waypointsErr := seen.Inventory.Waypoints()
	if err = errors.Join(err, waypointsErr); err != nil {
		return nil, fail.Default(fail.Usage, err)
	}
	goal, err := route.Goal(seen.Version, cluster.Version, u.To, waypoints)
	if err != nil {
		return nil, err
	}
	if catalogue.Release(seen.Version.Line()) == nil {
		return nil, &fail.Problem{
			ID: "version-too-old", Cause: fmt.Sprintf("the cluster runs Kubernetes %s, and this kubejet knows %s", seen.Version, catalogue.Range()),
		}
	}
	start := route.Step{Version: seen.Version, ControlPlanes: betweenVersions(seen)}
	for _, node := range seen.API.Nodes {
		start.Nodes = start.Nodes || node.Annotations[spec.UpkeepNote] == upgradeCommand
	}
	steps := route.Plan(start, seen.OldestNode(), goal, waypoints)
	// The Calico that kubejet installs by default lasts until the nodes' next turn.
	if seen.Manages(facts.PodNetwork) {
		return steps, nil
	}
	return route.WithCalico(steps, seen.Record.Versions), nil
}

// resolverAt resolves the inventory for one step, and one version of etcd. With an empty etcd, it keeps the one that runs.
func resolverAt(seen *observe.Snapshot, to route.Step, etcd string) *resolve.Resolver {
	running, defaults := seen.EtcdVersions(), seen.Record.Versions
	if to.Nodes || to.Network {
		defaults = route.Versions(seen.Site, to, running.High)
	}
	return seen.Inventory.ResolverAt(seen.Site, defaults, route.Pin(to.Version, cmp.Or(etcd, running.Written), seen.HostEtcd))
}

// resolveAt makes targets of those of the hosts that belong to the cluster.
func resolveAt(c engine.Command, seen *observe.Snapshot, to route.Step, etcd string, names []string) (converge.Scope, error) {
	scope, err := planner.Resolve(seen, resolverAt(seen, to, etcd), seen.Joined(names), optionsOf(c))
	return scope, fail.Default(fail.Usage, err)
}

// etcdMoves are the versions that etcd goes through before the nodes get to this version of Kubernetes.
func etcdMoves(seen *observe.Snapshot, to route.Step, from observe.EtcdVersions) ([]observe.EtcdVersions, error) {
	kube := to.Version
	cluster, err := seen.Inventory.ResolverAt(seen.Site, route.Versions(seen.Site, to, from.High), route.Pin(kube, "", seen.HostEtcd)).Cluster()
	if err != nil {
		return nil, fail.Default(fail.Usage, err)
	}
	wanted := cluster.Etcd.Version
	usual, _ := spec.ParseVersion(catalogue.Release(kube.Line())["etcd_version"]) // the catalogue's own
	switch {
	case wanted == (spec.Version{}) || from.Low == (spec.Version{}):
		return nil, nil
	case !to.Last && (wanted.Minor > usual.Minor || wanted.Compare(from.High) < 0):
		// The inventory's etcd_version is for the final version of Kubernetes, so etcd stays as it is at this one.
		return nil, nil
	case wanted.Compare(from.High) < 0:
		return nil, &fail.Problem{
			ID: "downgrade", Cause: fmt.Sprintf("the cluster runs etcd %s, and cannot go back to %s", from.High, wanted),
			Next: "Set etcd_version to " + from.High.String() + " or later, or remove it.",
		}
	}

	versions := route.Etcd(from.Low, from.High, wanted)
	interrupted := slices.ContainsFunc(seen.Joined(seen.EtcdHosts()), func(name string) bool { return seen.Hosts[name].Pending[spec.Etcd] })
	if len(versions) == 0 && interrupted {
		versions = []spec.Version{wanted}
	}
	moves := lists.Map(versions, func(v spec.Version) observe.EtcdVersions {
		return observe.EtcdVersions{Low: v, High: v, Written: v.Tag()}
	})
	if len(moves) > 0 && !seen.HostEtcd {
		moves[len(moves)-1].Written = cluster.Images.Etcd.Tag
	}
	return moves, nil
}
