package catalogue

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// containerdLeaps are the upgrades that containerd supports beside those to the next minor: to 2.0, and from one line with long-term support to the next.
var containerdLeaps = map[string][]string{"1.6": {"2.0"}, "1.7": {"2.0", "2.3"}}

// ContainerdFollows reports whether containerd supports an upgrade between two versions.
func ContainerdFollows(from, to spec.Version) bool {
	sameOrNextMinor := from.Major == to.Major && (to.Minor == from.Minor || to.Minor == from.Minor+1)
	return sameOrNextMinor || slices.Contains(containerdLeaps[from.Line()], to.Line())
}

// NextContainerd returns the version on the way to the wanted one that containerd can go to now, or the zero value if the catalogue has none.
func NextContainerd(running, wanted spec.Version) (next spec.Version) {
	if ContainerdFollows(running, wanted) {
		return wanted
	}
	reachable := lists.Filter(builtinVersions(spec.Containerd), func(known spec.Version) bool {
		return ContainerdFollows(running, known) && known.Compare(wanted) < 0
	})
	return slices.MaxFunc(append(reachable, next), spec.Version.Compare)
}
