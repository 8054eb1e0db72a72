package catalogue

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/semver"

	"github.com/kubejet/kubejet/airgap"
)

// Row is the checksum of one release file, or of one chart.
type Row struct {
	// Name is that of a component such as kubelet, or of an add-on's chart.
	Name string
	// Version is the component's. For a chart, it is that of the application which the chart runs.
	Version string
	// Variant is the processor, "any", or for a chart its own version.
	Variant  string
	Checksum string
}

func (r Row) String() string {
	return strings.Join([]string{r.Name, r.Version, r.Variant, r.Checksum}, "\t")
}

// Checksums is a list of rows. A site's catalogue consists of the rows that it has beyond the built-in ones.
type Checksums []Row

// builtIn has the embedded rows by name, since every host asks for several.
var builtIn = sync.OnceValue(func() map[string]Checksums {
	byName := map[string]Checksums{}
	for line := range strings.Lines(airgap.Checksums + airgap.Charts) {
		if row, valid := parseRow(line); valid {
			byName[row.Name] = append(byName[row.Name], row)
		}
	}
	return byName
})

// find looks among the built-in rows first. An empty variant matches any.
func (c Checksums) find(name, version, variant string) Row {
	for _, rows := range []Checksums{builtIn()[name], c} {
		for _, row := range rows {
			if row.Name == name && row.Version == version && (variant == "" || row.Variant == variant) {
				return row
			}
		}
	}
	return Row{}
}

// Of is the checksum of an official release file, or "" if neither these rows nor the built-in ones have it.
func (c Checksums) Of(component, version, arch string) string {
	return c.find(component, version, arch).Checksum
}

// Chart gives the chart that runs a version of an application, and its checksum. Both are "" if no row has it.
func (c Checksums) Chart(name, appVersion string) (version, checksum string) {
	row := c.find(name, appVersion, "")
	return row.Variant, row.Checksum
}

// Checksum is Of for the built-in rows alone.
func Checksum(component, version, arch string) string {
	return Checksums{}.Of(component, version, arch)
}

// Versions returns the versions of a component, or of a chart's application, that have a built-in row, oldest first.
func Versions(name string) (versions []string) {
	for _, row := range builtIn()[name] {
		versions = append(versions, row.Version)
	}
	return slices.Compact(slices.SortedFunc(slices.Values(versions), CompareVersions))
}

// Predates reports whether a version is older than all that kubejet knows of a component. No update of the catalogue brings such a one.
func Predates(name, version string) bool {
	known := Versions(name)
	return len(known) > 0 && CompareVersions(version, known[0]) < 0
}

// CompareVersions orders versions that are written with no "v".
func CompareVersions(a, b string) int { return semver.Compare("v"+a, "v"+b) }

func compareRows(a, b Row) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), CompareVersions(a.Version, b.Version), cmp.Compare(a.Variant, b.Variant))
}

// otherVariables gives the variable of a row's version where that does not follow from the row's name.
var otherVariables = map[string]string{
	"kubeadm": "kube_version", "kubectl": "kube_version", "kubelet": "kube_version", "cni-plugins": "cni_version", "argo-cd": "argocd_version",
}

var rowVariant = regexp.MustCompile(`-(static|manifest|chart|standard|experimental)$`)

// variableOf is the inventory's variable for a row's version: calico_version for calico-manifest, and so on.
func variableOf(row string) string {
	return cmp.Or(otherVariables[row], strings.ReplaceAll(rowVariant.ReplaceAllString(row, ""), "-", "_")+"_version")
}

// InUse returns the rows for the versions that an inventory uses. versionOf gives the value of a version variable.
func (c Checksums) InUse(versionOf func(variable string) string) (rows Checksums) {
	for _, row := range c {
		if versionOf(variableOf(row.Name)) == row.Version {
			rows = append(rows, row)
		}
	}
	return rows
}

// Title names the row's file in a message. A chart or a manifest is the same for any processor, so none is named for it.
func (r Row) Title() string {
	if r.Variant == "any" {
		return r.Name + " " + r.Version
	}
	return r.Name + " " + r.Version + " for " + r.Variant
}
