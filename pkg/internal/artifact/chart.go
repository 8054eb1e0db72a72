package artifact

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"go.yaml.in/yaml/v3"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file finds a chart in a Helm repository, a registry or a bundle.

// chartLayers are the types of a chart's layer. Helm wrote the second before 3.7.
var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// SourceNote is the annotation by which the index of a bundle's charts says where each comes from.
const SourceNote = "kubejet.io/source"

// Index is what kubejet reads and writes of a Helm repository's index.yaml.
type Index struct {
	APIVersion string                  `json:"apiVersion" yaml:"apiVersion"`
	Entries    map[string][]IndexEntry `json:"entries"`
}

// IndexEntry is one version of a chart.
type IndexEntry struct {
	Name        string         `json:"name"`
	Version     string         `json:"version"`
	Digest      string         `json:"digest"`
	URLs        []string       `json:"urls"`
	Annotations map[string]any `json:"annotations,omitempty"`
}

// ExactVersion reports whether a chart's version names one release, which is taken never to change.
func ExactVersion(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil || strings.HasPrefix(version, "sha256:")
}

// choose returns the wanted version if it is known, and otherwise treats it as a range and returns the newest known version in that range.
func choose(wanted string, known []string) (string, error) {
	if slices.Contains(known, wanted) {
		return wanted, nil
	}
	var best *semver.Version
	allowed, err := semver.NewConstraint(wanted)
	for _, each := range known {
		if version, unfit := semver.NewVersion(each); err == nil && unfit == nil && allowed.Check(version) && (best == nil || version.GreaterThan(best)) {
			best = version
		}
	}
	if best != nil {
		return best.Original(), nil
	} else if len(known) == 0 {
		return "", &Failure{Missing, "it has no chart of that name"}
	}
	return "", &Failure{Missing, "it has no such version; among those that it has are " + strings.Join(known[:min(len(known), 5)], ", ")}
}

// Chart fetches a chart, so that ReadFile will work for the result.
func (s *Store) Chart(ctx context.Context, chart spec.Chart, via Origin) (file spec.Artifact, err error) {
	if file = chart.File; file.URL != "" {
		return file, s.Fetch(ctx, file, via)
	}
	if len(s.Bundles) > 0 {
		return s.bundledChart(chart)
	}
	// No node has to pull a chart, so this machine's own logins may serve.
	via = via.with(chart.Repository)
	via.DockerLogins = true
	err = hereOrThere(ctx, via, func(o Origin) (err error) {
		if _, inRegistry := chart.Repository.OCI(); inRegistry {
			file, err = s.registryChart(ctx, chart, o)
		} else {
			file, err = s.indexedChart(ctx, chart, o)
		}
		return err
	})
	if !fromSource(err) || ctx.Err() != nil {
		return file, cmp.Or(context.Cause(ctx), err)
	}
	problem := &fail.Problem{
		ID: "chart-unavailable", Cause: fmt.Sprintf("cannot get the chart %s %s from %s", chart.Name, chart.Version, spec.Artifact{URL: chart.Repository.URL}.Source()),
		Detail: cmp.Or(fail.List(err)[0].Detail, err.Error()), Err: err,
		Next: cmp.Or(adviceOn(err), "Put the chart on the mirror, name the site's chart repository in kubejet_charts_url, or give --bundle."),
	}
	if ReasonOf(err) == WrongChecksum {
		problem.Next = "Replace the chart on the mirror, or have its index made anew. If the site packs a built-in chart itself, give its checksum in kubejet_chart_checksums."
	}
	return file, problem
}

func chartFile(chart spec.Chart, version, checksum string) spec.Artifact {
	return spec.Artifact{Name: bundle.ChartPrefix + chart.Name, Version: version, Checksum: cmp.Or(chart.Checksum, checksum)}
}

func (s *Store) bundledChart(chart spec.Chart) (spec.Artifact, error) {
	checksums, others := map[string]string{}, []string{}
	for _, each := range slices.Backward(s.Bundles) {
		for _, file := range each.Files {
			switch {
			case file.Name != bundle.ChartPrefix+chart.Name:
			// A bundle of an earlier kubejet names no sources.
			case file.Source == chart.Source || file.Source == "":
				checksums[file.Version] = file.Checksum
			default:
				others = append(others, file.Source)
			}
		}
	}
	version, err := choose(chart.Version, slices.Sorted(maps.Keys(checksums)))
	if len(checksums) == 0 && len(others) > 0 {
		err = fmt.Errorf("its chart of that name is from %s, and this one is from %s", others[0], chart.Source)
	}
	if err != nil {
		return spec.Artifact{}, &fail.Problem{
			ID: "bundle-lacks", Cause: fmt.Sprintf("the bundle lacks the chart %s %s", chart.Name, chart.Version), Detail: err.Error(),
			Next: "Have a bundle made with the same add-ons.",
		}
	}
	file := chartFile(chart, version, checksums[version])
	_, err = s.Bundles.File(file)
	return file, err
}

// maxIndex is several times the size of the largest public repositories' index.
const maxIndex = 128 << 20

// index fetches a Helm repository's index.yaml. The result is cached for the command, separately for this machine and for each host that asks.
func (s *Store) index(ctx context.Context, root *url.URL, o Origin) (Index, error) {
	read, _ := s.indexes.LoadOrStore([2]string{root.String(), o.hostName()}, sync.OnceValues(func() (index Index, err error) {
		content, _, err := o.stream(ctx, o.withLogin(root.JoinPath("index.yaml").String(), spec.Mirror{}), 0)
		if err != nil {
			return index, err
		}
		defer content.Close()
		text, err := io.ReadAll(io.LimitReader(content, maxIndex))
		if err != nil {
			return index, asFailure(err)
		}
		if yaml.Unmarshal(text, &index) != nil || index.APIVersion == "" {
			return index, &Failure{WebPage, "its index.yaml is a web page, or else no index of charts"}
		}
		return index, nil
	}))
	return read.(func() (Index, error))()
}

func (s *Store) indexedChart(ctx context.Context, chart spec.Chart, o Origin) (file spec.Artifact, err error) {
	root, err := url.Parse(strings.TrimRight(chart.Repository.URL, "/") + "/")
	if err != nil {
		return file, err
	}
	index, err := s.index(ctx, root, o)
	if err != nil {
		return file, err
	}
	entries, err := entriesOf(index, chart)
	if err != nil {
		return file, err
	}
	versions := lists.Map(entries, func(entry IndexEntry) string { return entry.Version })
	version, err := choose(chart.Version, versions)
	if err != nil {
		return file, err
	}
	entry := entries[slices.Index(versions, version)]
	file = chartFile(chart, version, "sha256:"+strings.TrimPrefix(strings.ToLower(entry.Digest), "sha256:"))
	location, err := root.Parse(cmp.Or(entry.URLs...))
	unverified := entry.Digest == "" && chart.Checksum == ""
	if err != nil || len(entry.URLs) == 0 || !unverified && digest.Digest(file.Checksum).Validate() != nil {
		return file, &Failure{WrongChecksum, "its index gives no URL or no valid digest for " + version}
	}
	fetch := func(location *url.URL) (err error) {
		if file.URL = location.String(); unverified {
			file.Checksum, err = s.keepUnverified(ctx, o, file.URL)
			return err
		}
		return s.save(ctx, digest.Digest(file.Checksum), o.file(file))
	}
	// An index that was copied to a mirror still names the public address, so first try a file of the same name next to the index.
	if location.Host == root.Host {
		location.User = root.User
	} else if fetch(root.JoinPath(path.Base(location.Path))) == nil {
		return file, nil
	}
	err = fetch(location)
	return file, err
}

// entriesOf are the versions of a chart that an index has from the chart's own source.
func entriesOf(index Index, chart spec.Chart) ([]IndexEntry, error) {
	named := func(entry IndexEntry) bool { return entry.Annotations[SourceNote] != nil }
	entries := index.Entries[chart.Name]
	if own := lists.Filter(entries, func(entry IndexEntry) bool { return entry.Annotations[SourceNote] == chart.Source }); len(own) > 0 {
		return own, nil
	}
	// A HelmRepository may name the pushed folder itself, which is then its source.
	if chart.Source == chart.Repository.Source() {
		return entries, nil
	}
	return lists.Reject(entries, named), requireDistinct(chart)
}

// requireDistinct refuses to let a range choose among the charts of several sources, where the mirror does not tell them apart.
func requireDistinct(chart spec.Chart) error {
	if !chart.Ambiguous || ExactVersion(chart.Version) {
		return nil
	}
	return &Failure{Missing, "another add-on has a chart of this name from another source, and the mirror does not tell them apart; give each its exact version"}
}

// keepUnverified takes a chart whose index gives no digest, as Helm and Flux do. It returns the checksum of what came.
func (s *Store) keepUnverified(ctx context.Context, o Origin, location string) (string, error) {
	body, _, err := o.stream(ctx, o.withLogin(location, spec.Mirror{}), 0)
	if err != nil {
		return "", err
	}
	defer body.Close()
	content, err := io.ReadAll(io.LimitReader(body, maxIndex))
	if err != nil {
		return "", asFailure(err)
	} else if http.DetectContentType(content) != "application/x-gzip" {
		return "", &Failure{WebPage, "the file that came back is not a packed chart"}
	}
	blob, err := s.Keep(ctx, content)
	return blob.Digest.String(), err
}

func (s *Store) registryChart(ctx context.Context, chart spec.Chart, o Origin) (spec.Artifact, error) {
	if err := requireDistinct(chart); err != nil {
		return spec.Artifact{}, err
	}
	folder, _ := chart.Repository.OCI()
	repository := folder + "/" + chart.Name
	_, noRange := semver.NewConstraint(chart.Version)
	var missing error
	if noRange != nil || ExactVersion(chart.Version) {
		file, err := s.taggedChart(ctx, chart, o, repository, chart.Version)
		// A version also stands for its tag with or without a v.
		if missing = err; noRange != nil || err == nil || ReasonOf(err) != Missing {
			return file, err
		}
	}
	tags, err := o.tags(ctx, spec.Image{Repo: repository, Tag: "any"})
	version := ""
	if err == nil {
		version, err = choose(chart.Version, lists.Filter(tags, regexp.MustCompile(chart.TagFilter).MatchString))
	}
	if err != nil {
		return spec.Artifact{}, cmp.Or(missing, err)
	}
	return s.taggedChart(ctx, chart, o, repository, version)
}

func (s *Store) taggedChart(ctx context.Context, chart spec.Chart, o Origin, name, version string) (file spec.Artifact, err error) {
	// A tag cannot hold a +.
	image := spec.Image{Repo: name, Tag: strings.ReplaceAll(version, "+", "_")}
	if strings.HasPrefix(version, "sha256:") {
		image.Tag = "any@" + version
	}
	err = o.firstPlace(ctx, image, func(place *repository, root document) error {
		i := slices.IndexFunc(root.Layers, func(layer oci.Descriptor) bool {
			return slices.Contains(chartLayers, layer.MediaType) && layer.Digest.Validate() == nil
		})
		if i < 0 {
			return &Failure{Missing, "what it has under that name is no Helm chart"}
		}
		file = chartFile(chart, version, root.Layers[i].Digest.String())
		file.URL = place.url("blobs", root.Layers[i].Digest.String())
		return s.save(ctx, digest.Digest(file.Checksum), place.blob(root.Layers[i].Digest))
	})
	return file, err
}
