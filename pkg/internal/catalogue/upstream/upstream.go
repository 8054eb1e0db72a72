// Package upstream reads the checksums of new releases from their projects' own servers.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/semver"
	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
)

// parallelReleases bounds the requests for one project.
const parallelReleases = 4

// update is one reading of all projects.
type update struct {
	client *http.Client
	known  catalogue.Checksums
	// tagsOf asks each repository once, however many components it has.
	tagsOf map[string]func() ([]string, error)
}

// Missing gives the rows of each published release that neither the known rows nor the built-in ones have.
// A project that gives a bad answer adds no row at all, and is named in the error. The others' rows are returned all the same.
func Missing(ctx context.Context, client *http.Client, known catalogue.Checksums) (catalogue.Checksums, error) {
	u := &update{client: client, known: known, tagsOf: map[string]func() ([]string, error){}}
	for _, p := range projects {
		u.tagsOf[p.repository] = sync.OnceValues(func() ([]string, error) { return u.tags(ctx, p.repository) })
	}
	rows := make([]catalogue.Checksums, len(projects)+len(chartSources))
	errs := make([]error, len(rows))
	var reads sync.WaitGroup
	read := func(i int, component string, rowsOf func() (catalogue.Checksums, error)) {
		reads.Go(func() {
			if found, err := rowsOf(); err != nil {
				errs[i] = fmt.Errorf("%s: %w", component, err)
			} else {
				rows[i] = found
			}
		})
	}
	for i, p := range projects {
		read(i, p.component, func() (catalogue.Checksums, error) { return u.files(ctx, p) })
	}
	for i, source := range chartSources {
		read(len(projects)+i, source.component, func() (catalogue.Checksums, error) { return u.chartRows(ctx, source) })
	}
	reads.Wait()
	return slices.Concat(rows...), errors.Join(errs...)
}

func (u *update) files(ctx context.Context, p project) (catalogue.Checksums, error) {
	versions, err := u.tagsOf[p.repository]()
	if err != nil {
		return nil, err
	}
	rows := make([]catalogue.Checksums, len(versions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReleases)
	for i, version := range versions {
		// A new minor of Kubernetes needs more than checksums.
		unknownMinor := p.repository == kubernetesRepository && catalogue.Release(semver.MajorMinor("v" + version)[1:]) == nil
		if !catalogue.Predates(p.component, version) && !unknownMinor {
			group.Go(func() (err error) {
				rows[i], err = u.release(ctx, p, version)
				return err
			})
		}
	}
	err = group.Wait()
	return slices.Concat(rows...), err
}

// release gives the rows that one version lacks, a processor each.
func (u *update) release(ctx context.Context, p project, version string) (rows catalogue.Checksums, err error) {
	architectures := []string{"any"}
	if strings.Contains(p.file, "{arch}") {
		architectures = []string{"amd64", "arm64"}
	}
	for _, arch := range architectures {
		if u.known.Of(p.component, version, arch) != "" {
			continue
		}
		sum, err := u.checksum(ctx, p, version, arch)
		if errors.Is(err, errAbsent) {
			continue
		} else if err != nil {
			return nil, err
		}
		rows = append(rows, catalogue.Row{Name: p.component, Version: version, Variant: arch, Checksum: sum})
	}
	return rows, nil
}

// chartRows takes the newest chart of each version that has no row yet.
func (u *update) chartRows(ctx context.Context, source chartSource) (rows catalogue.Checksums, err error) {
	charts, err := u.charts(ctx, source.index, source.chart)
	slices.SortFunc(charts, func(a, b chart) int { return catalogue.CompareVersions(b.Version, a.Version) })
	for _, each := range charts {
		row := catalogue.Row{Name: source.component, Version: each.Version, Variant: "any", Checksum: "sha256:" + each.Digest}
		if source.byApplication {
			row.Version, row.Variant = each.AppVersion, each.Version
		}
		if _, has := slices.Concat(u.known, rows).Chart(row.Name, row.Version); has == "" && !catalogue.Predates(row.Name, row.Version) {
			rows = append(rows, row)
		}
	}
	return rows, err
}
