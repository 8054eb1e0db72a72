package ops

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// MirrorItem is one row of `mirror check`. Its JSON is a contract with scripts.
type MirrorItem struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Source string `json:"source"`
	// State is ok, or an artifact.Reason.
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
	Next   string `json:"next,omitempty"`
}

// Present is the State of an item that the mirror has.
const Present = "ok"

// CheckMirror asks the sources for all of the cargo, from this machine.
func CheckMirror(ctx context.Context, cargo Cargo, emit event.Sink) ([]MirrorItem, error) {
	files, images := cargo.parted()
	names := cargo.names()
	rows := make([]MirrorItem, len(names))
	rows = append(rows, cargo.chartRows()...)
	return rows, inParallel(ctx, emit, names, func(i int) (err error) {
		if i < len(files) {
			rows[i] = MirrorItem{Kind: "file", Name: names[i], Source: files[i].File.Source(), State: Present}
			err = artifact.VantageOf(files[i].For, nil).CheckFile(ctx, files[i].File)
		} else {
			item := images[i-len(files)]
			rows[i] = MirrorItem{Kind: "image", Name: item.Path + ":" + item.Image.Tag, Source: names[i], State: Present}
			err = artifact.VantageOf(item.For, nil).CheckImage(ctx, item.Image, item.archs)
		}
		if _, fromSource := errors.AsType[*artifact.Failure](err); !fromSource {
			return err
		}
		problem := fail.List(err)[0]
		rows[i].State, rows[i].Detail, rows[i].Next = string(artifact.ReasonOf(err)), problem.Detail, problem.Next
		return nil
	})
}

// site reads what decides the cluster's needs. With no host in reach, it knows nothing.
func (s *Session) site(ctx context.Context) (*facts.Site, *resolve.Resolver, resolve.Site, error) {
	site, err := s.survey(ctx, s.Inventory.Names())
	if err != nil {
		return nil, nil, resolve.Site{}, fail.Default(fail.Refused, err)
	}
	resolver, described := s.Inventory.Resolver(site, false), resolve.Site{}
	scope, err := s.scope(site, resolver, s.Inventory.Names())
	for _, t := range scope.TargetHosts() {
		sort := resolve.Sort{Arch: t.Seen.Arch(), Static: resolve.IsStatic(t.Programs.Containerd)}
		if !slices.Contains(described.Sorts, sort) {
			described.Sorts = append(described.Sorts, sort)
		}
	}
	if !site.Founding {
		described.Running = map[string]string{}
		maps.Copy(described.Running, site.Record.Versions)
		described.Running["kube_version"] = site.Version.String()
		if low, _, _ := (upgrade{Session: s}).etcdRange(site); low != (spec.Version{}) {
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
		s.Emit.Warn(fail.Join(unreachable(site, func(string) bool { return false }).Warnings))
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
