package op

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// describeSite reads what decides the cluster's needs. With no host in reach, it knows nothing.
func describeSite(ctx context.Context, c engine.Command) (*observe.Snapshot, resolve.Site, error) {
	var described resolve.Site
	seen, err := c.Survey(ctx, observe.Request{Hosts: c.Inventory.Names()})
	if err != nil {
		return seen, described, fail.Default(fail.Refused, err)
	}
	options := optionsOf(c)
	options.InMaintenance = true
	scope, err := planner.Resolve(seen, c.Inventory.Resolver(seen.Site, false), c.Inventory.Names(), options)
	for _, t := range scope.TargetHosts() {
		if sort := resolve.SortOf(t.Node, t.Seen); !slices.Contains(described.Sorts, sort) {
			described.Sorts = append(described.Sorts, sort)
		}
	}
	if !seen.Founding {
		described.Running = map[string]string{}
		maps.Copy(described.Running, seen.Record.Versions)
		described.Running["kube_version"] = seen.Version.String()
		if low := seen.EtcdVersions().Low; low != (spec.Version{}) {
			described.Running["etcd_version"] = low.String()
		}
	}
	if seen.API != nil {
		described.OldestNode = seen.OldestNode().String()
	}
	return seen, described, fail.Default(fail.Usage, err)
}

// Running is what `mirror check` needs to know of the cluster for an upgrade.
func Running(ctx context.Context, c engine.Command) (resolve.Site, error) {
	seen, described, err := describeSite(ctx, c)
	c.Warn(seen.LeftOut())
	return described, err
}

// Sorts are those of the hosts that could be asked. The error is for the others.
func Sorts(ctx context.Context, c engine.Command) ([]resolve.Sort, error) {
	seen, described, err := describeSite(ctx, c)
	return described.Sorts, errors.Join(fail.Join(seen.LeftOut()), err)
}

// Describe gives the site's description, for someone outside to make a bundle from.
func Describe(ctx context.Context, c engine.Command) ([]byte, error) {
	seen, described, err := describeSite(ctx, c)
	if err != nil {
		return nil, err
	}
	resolver := c.Inventory.Resolver(seen.Site, false)
	cluster, err := resolver.Cluster()
	if err != nil {
		return nil, fail.Default(fail.Usage, err)
	}
	description, warnings := resolver.Describe(cluster, described)
	c.Warn(warnings)
	return description, nil
}
