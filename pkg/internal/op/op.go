// Package op holds kubejet's operations.
//
// One that changes something is a type with a method Propose, which looks at the hosts and gives a plan and the stages that follow it.
// Package engine runs those. One that only reads is a function.
package op

import (
	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/netcheck"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// optionsOf are those of any command that is not meant to undo hand edits.
func optionsOf(c engine.Command) planner.Options {
	return planner.Options{
		Bundled: len(c.Store.Bundles) > 0,
		RunOptions: spec.RunOptions{
			KeepEdits:        !c.Waives(converge.HandEditID),
			SkipNetworkCheck: c.Waives(netcheck.ID),
			SkipWorkloads:    c.Waives(upkeep.WorkloadsUnready),
		},
	}
}

// asRunning resolves the cluster at the version that it runs, and no host in full. Few settings matter then, so a caller may pass over the error.
func asRunning(c engine.Command, seen *observe.Snapshot) (converge.Scope, error) {
	return planner.Resolve(seen, c.Inventory.Resolver(seen.Site, true), nil, optionsOf(c))
}

// membersAsRunning resolves in full those of the hosts that belong to the cluster, at the version that it runs.
func membersAsRunning(c engine.Command, seen *observe.Snapshot, names []string) (converge.Scope, error) {
	scope, err := planner.Resolve(seen, c.Inventory.Resolver(seen.Site, true).WithControlPlanes(), seen.Joined(names), optionsOf(c))
	return scope, fail.Default(fail.Usage, err)
}

// everyMemberAsRunning is membersAsRunning for all hosts, those in maintenance too. It is for work that none can do without.
func everyMemberAsRunning(c engine.Command, seen *observe.Snapshot) (converge.Scope, error) {
	options := optionsOf(c)
	options.InMaintenance = true
	scope, err := planner.Resolve(seen, c.Inventory.Resolver(seen.Site, true).WithControlPlanes(), seen.Joined(c.Inventory.Names()), options)
	return scope, fail.Default(fail.Usage, err)
}

// bareTarget is a host with none of its settings, for the steps that only take things off it.
func bareTarget(seen *observe.Snapshot, cluster *spec.Cluster, name string) converge.Target {
	return converge.Target{Node: &spec.Node{Machine: seen.Machines[name]}, Seen: seen.Hosts[name], Cluster: cluster, Site: seen.Site, CRI: adopt.For(seen.Site).Runtime}
}

// coreHosts are the control planes, and the hosts of etcd if the cluster has it as a service of theirs.
func coreHosts(seen *observe.Snapshot) []string {
	if seen.HostEtcd {
		return seen.Inventory.Core()
	}
	return seen.Inventory.ControlPlanes()
}
