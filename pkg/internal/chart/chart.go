// Package chart loads Helm charts and renders them into plain objects, with no release.
package chart

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

// Chart is a chart's files. Helm changes a chart that it works with, so each use loads them anew.
type Chart struct {
	Name, Version string
	files         []*archive.BufferedFile
}

// FromPath reads a folder or an archive.
func FromPath(path string) (*Chart, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	return from(loader.Load(path))
}

// FromArchive reads a packaged chart.
func FromArchive(content []byte) (*Chart, error) {
	return from(loader.LoadArchive(bytes.NewReader(content)))
}

// FromManifest makes a chart that installs the manifest as it is.
func FromManifest(name, version string, manifest []byte) (*Chart, error) {
	return from(loader.LoadFiles([]*archive.BufferedFile{
		{Name: "Chart.yaml", Data: render.YAML(helmchart.Metadata{APIVersion: helmchart.APIVersionV2, Name: name, Version: version})},
		{Name: "objects.yaml", Data: manifest},
		{Name: "templates/objects.yaml", Data: []byte(`{{ .Files.Get "objects.yaml" }}`)},
	}))
}

func from(loaded *helmchart.Chart, err error) (*Chart, error) {
	if err != nil {
		return nil, err
	}
	if loaded.Metadata.Type == "library" {
		return nil, fmt.Errorf("%s is a library chart, which installs nothing", loaded.Name())
	}
	for _, needed := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(held *helmchart.Chart) bool { return held.Name() == needed.Name }) {
			return nil, fmt.Errorf("its charts folder lacks %s; run `helm dependency build` on a machine with internet", needed.Name)
		}
	}
	chart := &Chart{Name: loaded.Name(), Version: loaded.Metadata.Version}
	for _, file := range loaded.Raw {
		chart.files = append(chart.files, &archive.BufferedFile{Name: file.Name, Data: file.Data, ModTime: file.ModTime})
	}
	return chart, nil
}

// Load returns a fresh copy of the chart, which Helm may change.
func (c *Chart) Load() (*helmchart.Chart, error) { return loader.LoadFiles(c.files) }

// Digest returns a hash of the chart's file names and contents. Windows line endings do not change it.
func (c *Chart) Digest() string {
	var sums []string
	for _, file := range c.files {
		sums = append(sums, fmt.Sprintf("%s %x", file.Name, sha256.Sum256(bytes.ReplaceAll(file.Data, []byte("\r\n"), []byte("\n")))))
	}
	slices.Sort(sums)
	sum := sha256.Sum256(render.JSON(sums))
	return hex.EncodeToString(sum[:])
}

var (
	clusterQuestion = regexp.MustCompile(`\blookup\b|\.Capabilities\.APIVersions`)
	remoteSchema    = regexp.MustCompile(`"\$ref"\s*:\s*"https?:`)
)

func anyPart(chart *helmchart.Chart, test func(*helmchart.Chart) bool) bool {
	return test(chart) || slices.ContainsFunc(chart.Dependencies(), func(part *helmchart.Chart) bool { return anyPart(part, test) })
}

// AsksCluster reports whether what the chart renders may depend on what the cluster holds.
func (c *Chart) AsksCluster() bool {
	loaded, err := c.Load()
	return err == nil && anyPart(loaded, func(part *helmchart.Chart) bool {
		return slices.ContainsFunc(part.Templates, func(file *common.File) bool { return clusterQuestion.Match(file.Data) })
	})
}

// SchemaNeedsInternet reports whether Helm would download something in order to check the values.
func SchemaNeedsInternet(loaded *helmchart.Chart) bool {
	return anyPart(loaded, func(part *helmchart.Chart) bool { return remoteSchema.Match(part.Schema) })
}
