// Package catalogue answers questions about the releases that this build knows.
package catalogue

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/airgap"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// OldestInstall is the oldest Kubernetes for a new cluster. The catalogue reaches further back for existing ones.
var OldestInstall = spec.Version{Major: 1, Minor: 29}

type releaseFile struct {
	Default string                       `json:"default"`
	Minors  map[string]map[string]string `json:"minors"`
	Common  map[string]string            `json:"common"`
}

var releases = sync.OnceValue(func() releaseFile {
	var file releaseFile
	if err := yaml.UnmarshalStrict(airgap.Releases, &file); err != nil {
		panic("the embedded catalogue is malformed: " + err.Error())
	}
	return file
})

var checksums = sync.OnceValue(func() map[[3]string]string {
	table := map[[3]string]string{}
	for line := range strings.Lines(airgap.Checksums) {
		cells := strings.Fields(line)
		table[[3]string(cells[:3])] = cells[3]
	}
	return table
})

// Minors lists the known Kubernetes minors, such as "1.34", oldest first.
func Minors() []string {
	return slices.Sorted(maps.Keys(releases().Minors))
}

// Range is the span of Minors in words.
func Range() string {
	minors := Minors()
	return minors[0] + " to " + minors[len(minors)-1]
}

// DefaultVersion is the Kubernetes that a new cluster gets when the inventory names none.
func DefaultVersion() string {
	return Release(releases().Default)["kube_version"]
}

// Release maps version variables to their defaults for a Kubernetes minor. It is nil for an unknown minor.
func Release(minor string) map[string]string {
	release := maps.Clone(releases().Minors[minor])
	if release != nil {
		maps.Copy(release, releases().Common)
	}
	return release
}

// LatestEtcd is the newest known release of a line such as "3.5", or the zero value.
func LatestEtcd(line string) (latest spec.Version) {
	for key := range checksums() {
		if version, err := spec.ParseVersion(key[1]); key[0] == spec.Etcd && err == nil && version.Line() == line && version.Compare(latest) > 0 {
			latest = version
		}
	}
	return latest
}

// Checksum is that of an official release file, or "" when the catalogue has none.
func Checksum(component, version, arch string) string {
	return checksums()[[3]string{component, version, arch}]
}

// Chart gives the chart that runs a version of an application, and its checksum. Both are "" when the catalogue has none.
func Chart(name, appVersion string) (version, checksum string) {
	for line := range strings.Lines(airgap.Charts) {
		if cells := strings.Fields(line); cells[0] == name && cells[1] == appVersion {
			return cells[2], cells[3]
		}
	}
	return "", ""
}
