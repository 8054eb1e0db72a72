package ops

import (
	"context"
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// site reads what decides the cluster's needs. With no host in reach, it knows nothing.
func (s *Session) site(ctx context.Context) (*facts.Site, *resolve.Resolver, resolve.Site, error) {
	site, err := s.survey(ctx, s.Inventory.Names())
	if err != nil {
		return nil, nil, resolve.Site{}, fail.Default(fail.Refused, err)
	}
	resolver, described := s.Inventory.Resolver(site, false), resolve.Site{}
	scope, err := s.scope(site, resolver, s.Inventory.Names())
	for _, t := range scope.TargetHosts() {
		if sort := resolve.SortOf(t.Node, t.Seen); !slices.Contains(described.Sorts, sort) {
			described.Sorts = append(described.Sorts, sort)
		}
	}
	if !site.Founding {
		described.Running = map[string]string{}
		maps.Copy(described.Running, site.Record.Versions)
		described.Running["kube_version"] = site.Version.String()
		if low, _, _ := s.etcdRange(site); low != (spec.Version{}) {
			described.Running["etcd_version"] = low.String()
		}
	}
	if site.API != nil {
		described.OldestNode = oldestNode(site).String()
	}
	return site, resolver, described, fail.Default(fail.Usage, err)
}

// Running is what `mirror check` needs to know of the cluster for an upgrade.
func (s *Session) Running(ctx context.Context) (resolve.Site, error) {
	site, _, described, err := s.site(ctx)
	if site != nil {
		s.Emit.Warn(fail.Join(leftOut(site)))
	}
	return described, err
}

// Describe gives the site's description, for someone outside to make a bundle from.
func (s *Session) Describe(ctx context.Context) ([]byte, error) {
	_, resolver, described, err := s.site(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := resolver.Cluster()
	if err != nil {
		return nil, fail.Default(fail.Usage, err)
	}
	description, warnings := resolver.Describe(cluster, described)
	s.Emit.Warn(fail.Join(warnings))
	return description, nil
}
