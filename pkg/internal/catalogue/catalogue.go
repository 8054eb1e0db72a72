// Package catalogue answers questions about the releases that this build knows.
package catalogue

import (
	"maps"
	"slices"
	"sync"
	"time"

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
	// EndOfLife has a date for each release line, by the variable that holds the project's version.
	EndOfLife map[string]map[string]string `json:"end_of_life"`
	// NewestKubernetes has a minor for each release line of a pod network, by the variable that holds its version.
	NewestKubernetes map[string]map[string]string `json:"newest_kubernetes"`
}

var releases = sync.OnceValue(func() releaseFile {
	var file releaseFile
	if err := yaml.UnmarshalStrict(airgap.Releases, &file); err != nil {
		panic("the embedded catalogue is malformed: " + err.Error())
	}
	return file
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

// TooOld reports whether the version is older than all of Minors, so that no newer kubejet would know it either.
func TooOld(version spec.Version) bool {
	oldest, _ := spec.ParseVersion(Minors()[0] + ".0") // the embedded catalogue is well formed
	return version.Compare(oldest) < 0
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

// NewestKubernetes is the last minor that a pod network's version supports, or "" if no limit is known.
// A version that is older than all in the table has the limit of the oldest.
func NewestKubernetes(variable string, version spec.Version) string {
	limits := releases().NewestKubernetes[variable]
	for _, line := range slices.Sorted(maps.Keys(limits)) {
		if !spec.IsNewer(version.Line()+".0", line+".0") {
			return limits[line]
		}
	}
	return ""
}

// builtinVersions returns the releases of a program whose checksums are built in.
func builtinVersions(program string) (known []spec.Version) {
	for _, written := range Versions(program) {
		if version, err := spec.ParseVersion(written); err == nil {
			known = append(known, version)
		}
	}
	return known
}

// LatestEtcd is the newest built-in release of a line such as "3.5", or the zero value.
func LatestEtcd(line string) (latest spec.Version) {
	for _, version := range builtinVersions(spec.Etcd) {
		if version.Line() == line && version.Compare(latest) > 0 {
			latest = version
		}
	}
	return latest
}

// EndOfLife returns the day on which a project's support for a version's release line ends, or the zero value if that is not known.
func EndOfLife(variable string, version spec.Version) time.Time {
	day, _ := time.Parse(time.DateOnly, releases().EndOfLife[variable][version.Line()])
	return day
}
