package addons

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Row is one add-on of `addon list`. Its JSON is a contract with scripts.
type Row struct {
	Name string `json:"name"`
	// Source is its file, or the variable that turns it on.
	Source string `json:"source,omitempty"`
	State  State  `json:"state"`
	// The rest is what Helm has in the cluster.
	Release      string `json:"release,omitempty"`
	Namespace    string `json:"target_namespace,omitempty"`
	Chart        string `json:"chart,omitempty"`
	ChartVersion string `json:"chart_version,omitempty"`
	Revision     int    `json:"revision,omitempty"`
	// Plain is set for a file of plain manifests, which Helm knows nothing of.
	Plain bool `json:"-"`
}

func newRow(id spec.AddonID, source string, state State, release string, last helm.Stored) Row {
	row := Row{id.String(), source, state, release, last.Namespace, last.Chart, last.ChartVersion, last.Revision, false}
	if last.Revision == 0 {
		row.Release = ""
	}
	return row
}

// Rows lists the add-ons of the inventory, and those that are only in the cluster.
func (f *Findings) Rows() (rows []Row, errs error) {
	rows = []Row{}
	for _, r := range f.releases {
		source := r.Where
		if r.Builtin != nil {
			source = r.Builtin.Switch
		}
		rows = append(rows, newRow(r.AddonID, source, r.state, r.Release.Name, r.history.Last))
	}
	rows = append(rows, f.plainRows()...)
	for _, name := range f.Wanted.Unmanaged {
		rows = append(rows, Row{Name: strings.TrimSuffix(name, "_enabled"), Source: name, State: Unowned})
	}
	for _, record := range f.unlisted() {
		history, err := helm.Release{Client: f.Client, Name: record.Release, Storage: cmp.Or(record.Storage, record.Namespace)}.History()
		rows, errs = append(rows, newRow(record.AddonID, "", Unlisted, record.Release, history.Last)), errors.Join(errs, err)
	}
	return rows, errs
}

var lineNumber = regexp.MustCompile(`:\d+$`)

// plainRows has a row for each file of plain manifests. A file whose objects are in different states has changed, unless one is invalid.
func (f *Findings) plainRows() (rows []Row) {
	if f.compareLate != nil {
		f.compareLate()
	}
	for _, object := range f.plain {
		file, state := lineNumber.ReplaceAllString(f.where[object], ""), f.plainStates[object]
		switch i := slices.IndexFunc(rows, func(row Row) bool { return row.Source == file }); {
		case i < 0:
			rows = append(rows, Row{Name: filepath.Base(cmp.Or(file, "manifests")), Source: file, State: state, Plain: true})
		case state == Invalid:
			rows[i].State = Invalid
		case rows[i].State != state && rows[i].State != Invalid:
			rows[i].State = Changed
		}
	}
	return rows
}

// Artifacts are what add-ons need from outside a site.
type Artifacts struct {
	// Charts has each remote chart, with the file that was fetched for it.
	Charts   []Fetched
	Images   []string
	Warnings []*fail.Problem
}

// Fetched is a chart and its file.
type Fetched struct {
	spec.Chart
	Found spec.Artifact
}

// ListArtifacts fetches and renders the charts with no cluster. With an error it still returns what it has found.
func ListArtifacts(ctx context.Context, subject Subject) (artifacts Artifacts, err error) {
	f, err := begin(ctx, subject)
	if err != nil {
		return artifacts, err
	}
	f.listing, artifacts.Warnings = true, f.Warnings
	err = errors.Join(CheckOrder(subject.Wanted), f.studyReleases(ctx))
	for _, r := range f.releases {
		if r.file.Checksum != "" && !slices.ContainsFunc(artifacts.Charts, func(other Fetched) bool {
			return other.Found.Checksum == r.file.Checksum && other.Source == r.Chart.Source
		}) {
			artifacts.Charts = append(artifacts.Charts, Fetched{r.Chart, r.file})
		}
		if r.unrendered != nil {
			artifacts.Warnings = append(artifacts.Warnings, r.invalid("addon-images-unknown", "needs its cluster to be rendered in full, so some of its images may be missing here",
				r.unrendered.Error(), "List them in kubejet_extra_images."))
		}
	}
	artifacts.Images = lists.Unique(f.Images())
	return artifacts, errors.Join(err, f.checkImageNames(append(f.units(), &unit{objects: f.plain})))
}
