package supply

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/component/addons"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// unfetched is a chart that could not be downloaded, with the error.
type unfetched struct {
	spec.Chart
	err error
}

// AddAddons fetches the add-ons' charts into the store, and adds them and the images that they render.
func (c *Artifacts) AddAddons(ctx context.Context, inv *resolve.Inventory, order Order, store *artifact.Store, emit event.Sink) error {
	wanted, node, err := inv.AddonArtifacts(order.Site, order.Public)
	if err != nil || wanted.Empty() {
		return err
	}
	emit(event.Event{Kind: event.Phase, Text: "Rendering the add-ons' charts"})
	var mutex sync.Mutex
	fetch := addons.Fetcher(store, artifact.OriginOf(node, nil))
	found, err := addons.ListArtifacts(ctx, addons.Subject{Wanted: wanted, Kube: c.To, Fetch: func(ctx context.Context, chart spec.Chart) (spec.Artifact, []byte, error) {
		file, content, err := fetch(ctx, chart)
		if _, fromSource := errors.AsType[*artifact.Failure](err); fromSource {
			mutex.Lock()
			defer mutex.Unlock()
			c.unfetched = append(c.unfetched, unfetched{chart, err})
		}
		return file, content, err
	}})
	slices.SortFunc(c.unfetched, func(a, b unfetched) int { return strings.Compare(a.Name, b.Name) })
	emit.Warn(fail.Join(found.Warnings))
	problems := slices.DeleteFunc(fail.List(err), func(p *fail.Problem) bool {
		_, fromSource := errors.AsType[*artifact.Failure](p)
		return fromSource
	})
	for _, chart := range found.Charts {
		if !chart.Plain {
			chart.Tree = path.Join(bundle.ChartsDir, strings.NewReplacer("/", "-", ":", "-").Replace(chart.Name+"-"+chart.Found.Version)+".tgz")
		}
		// Two sources may have a chart of the same name and version.
		if slices.ContainsFunc(c.charts, func(other addons.Fetched) bool { return other.Tree == chart.Tree }) {
			chart.Tree = strings.TrimSuffix(chart.Tree, ".tgz") + "-" + step.Digest([]byte(chart.Source)) + ".tgz"
		}
		c.charts = append(c.charts, chart)
	}
	for _, image := range addons.Images(found.Images) {
		image.Role = ""
		_, repository, _ := artifact.Locate(image) // it has just been parsed
		for _, arch := range c.Architectures {
			if item := (resolve.Item{Image: image, Arch: arch, Path: repository, For: node}); !slices.ContainsFunc(c.Items, item.Same) {
				c.Items = append(c.Items, item)
			}
		}
	}
	return fail.Join(problems)
}

// chartFiles are the charts of a bundle, with the index that makes their folder a Helm repository.
func (c Artifacts) chartFiles(ctx context.Context, store *artifact.Store) (files []bundle.File, errs error) {
	for _, chart := range c.unfetched {
		errs = errors.Join(errs, chart.err)
	}
	index := artifact.Index{APIVersion: "v1", Entries: map[string][]artifact.IndexEntry{}}
	for _, chart := range c.charts {
		blob, err := store.Blob(ctx, chart.Found)
		errs = errors.Join(errs, err)
		files = append(files, bundle.File{Name: chart.Found.Name, Version: chart.Found.Version, Source: chart.Source, Path: chart.Tree, Checksum: chart.Found.Checksum, Blob: blob})
		if !chart.Plain && err == nil {
			entry := artifact.IndexEntry{Name: chart.Name, Version: chart.Found.Version, Digest: blob.Digest.Encoded(), URLs: []string{path.Base(chart.Tree)}}
			entry.Annotations = map[string]any{artifact.SourceNote: chart.Source}
			index.Entries[chart.Name] = append(index.Entries[chart.Name], entry)
		}
	}
	if len(index.Entries) == 0 || errs != nil {
		return files, errs
	}
	blob, err := store.Keep(ctx, render.YAML(index))
	return append(files, bundle.File{Name: "the charts' index", Path: chartsIndex, Checksum: blob.Digest.String(), Blob: blob}), err
}

// chartRows returns the rows that `mirror check` prints for the charts.
func (c Artifacts) chartRows() (rows []MirrorItem) {
	row := func(chart spec.Chart) MirrorItem {
		source := spec.Artifact{URL: cmp.Or(chart.File.URL, chart.Repository.URL)}.Source()
		return MirrorItem{Kind: "chart", Name: chart.Name + " " + chart.Version, Source: source, State: Present}
	}
	for _, chart := range c.charts {
		rows = append(rows, row(chart.Chart))
	}
	for _, chart := range c.unfetched {
		failed, problem := row(chart.Chart), fail.List(chart.err)[0]
		failed.State, failed.Detail, failed.Next = string(artifact.ReasonOf(chart.err)), problem.Detail, problem.Next+" Its images cannot be checked until the chart is there."
		rows = append(rows, failed)
	}
	return rows
}
