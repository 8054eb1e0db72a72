// Package route works out the versions that an upgrade passes through. `upgrade` follows the route, and a bundle holds all that it needs.
package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Step is one version of Kubernetes on the way.
type Step struct {
	Version spec.Version
	// ControlPlanes is set if their pods have yet to get to the version.
	ControlPlanes bool
	// Nodes is set if the kubelets and all else are brought there too.
	// That is so at the end, and where the kubelets would otherwise fall too far behind.
	Nodes bool
}

// NewestServer is the last minor of the API servers that may serve a kubelet or a kube-proxy of this version.
func NewestServer(node spec.Version) uint {
	if node.AtLeast(1, 25) {
		return node.Minor + 3
	}
	return node.Minor + 2
}

// Plan leads from the control planes' version to the goal, through every minor. Oldest is that of the oldest kubelet or kube-proxy.
func Plan(start Step, oldest, goal spec.Version, waypoints []spec.Version) []Step {
	steps := []Step{start}
	for at := start.Version; at != goal; {
		next := goal
		if at.Minor+1 < goal.Minor {
			next = Waypoint(spec.Version{Major: at.Major, Minor: at.Minor + 1}.Line(), waypoints)
		}
		if next.Minor > NewestServer(oldest) {
			steps[len(steps)-1].Nodes, oldest = true, at
		}
		steps, at = append(steps, Step{Version: next, ControlPlanes: true}), next
	}
	steps[len(steps)-1].Nodes = true
	return steps
}

// Waypoint is the release that stands for a minor: the one that is named, or else the catalogue's.
func Waypoint(line string, named []spec.Version) spec.Version {
	if version, found := lists.Find(named, func(v spec.Version) bool { return v.Line() == line }); found {
		return version
	}
	known, _ := spec.ParseVersion(catalogue.Release(line)["kube_version"]) // the zero value stands for an unknown minor
	return known
}

// Release reads a flag that names a version or a minor. Unset is the version for an empty flag, and for its own minor.
func Release(flag, written string, unset spec.Version, waypoints []spec.Version) (spec.Version, error) {
	line := strings.TrimPrefix(written, "v")
	if written == "" || line == unset.Line() {
		return unset, nil
	}
	parsed, _ := spec.ParseVersion(written) // a minor alone is no version
	if version := cmp.Or(parsed, Waypoint(line, waypoints)); catalogue.Release(version.Line()) != nil {
		return version, nil
	}
	return unset, &fail.Problem{
		Kind: fail.Usage, ID: "usage", Cause: fmt.Sprintf("%s is %q, and this kubejet knows Kubernetes %s", flag, written, catalogue.Range()),
		Next: "Write it like 1.33 or 1.33.4.",
	}
}

// Goal is the inventory's version, or the one that --to names on the way there.
func Goal(running, wanted spec.Version, to string, waypoints []spec.Version) (spec.Version, error) {
	goal, err := Release("--to", to, wanted, append([]spec.Version{running}, waypoints...))
	switch {
	case err != nil:
		return goal, err
	case goal.Compare(running) < 0:
		return goal, &fail.Problem{
			ID: "downgrade", Cause: fmt.Sprintf("the cluster runs Kubernetes %s, and cannot go back to %s", running, goal),
			Next: "Ask for " + running.String() + " or later. Only `kubejet etcd restore` leads back, to the state of a backup.",
		}
	case goal.Compare(wanted) > 0:
		return goal, &fail.Problem{
			Kind: fail.Usage, ID: "usage", Cause: fmt.Sprintf("--to %s is beyond kube_version, which is %s", goal, wanted),
			Next: "Set kube_version in the inventory first.",
		}
	}
	return goal, nil
}

// Versions are those of all components once the nodes are at this version of Kubernetes, for the ones that the inventory does not name.
// They are the catalogue's, unless the cluster has newer ones. A cluster whose nodes are there already keeps what it has.
func Versions(site *facts.Site, kube, etcd spec.Version) map[string]string {
	versions := map[string]string{}
	maps.Copy(versions, site.Record.Versions)
	if etcd != (spec.Version{}) {
		versions["etcd_version"] = etcd.String()
	}
	if site.Record.Versions["kube_version"] == kube.String() {
		return versions
	}
	for name, known := range catalogue.Release(kube.Line()) {
		// A new version of anything else might not take the settings that another tool wrote for it.
		if !site.Manages(facts.UnsetSettings) && name != "kube_version" && name != "etcd_version" {
			continue
		}
		if has, err := version.ParseGeneric(versions[name]); err != nil || has.LessThan(version.MustParseGeneric(known)) {
			versions[name] = known
		}
	}
	return versions
}

// etcdGates are the patch releases that every member needs before any goes to the next minor.
var etcdGates = map[string]uint{"3.5": 32, "3.6": 11}

// Etcd leads from the members' lowest version to the wanted one. It is empty if all are there.
func Etcd(low, high, wanted spec.Version) (moves []spec.Version) {
	for at := low; at.Minor < wanted.Minor; at = (spec.Version{Major: at.Major, Minor: at.Minor + 1}) {
		if at.Patch < etcdGates[at.Line()] && high.Minor <= at.Minor {
			moves = append(moves, slices.MaxFunc([]spec.Version{catalogue.LatestEtcd(at.Line()), high}, spec.Version.Compare))
		}
	}
	if low != wanted {
		moves = append(moves, wanted)
	}
	return moves
}

// Pin gives the variables that hold Kubernetes and etcd at these versions, whatever the inventory says.
// etcd is written as its image's tag or its release, and may be "".
func Pin(kube spec.Version, etcd string, hostEtcd bool) map[string]string {
	pinned := map[string]string{"kube_version": kube.String()}
	if parsed, err := spec.ParseVersion(etcd); err == nil {
		pinned["etcd_version"] = parsed.String()
	}
	if !hostEtcd && etcd != "" {
		pinned["etcd_image_tag"] = etcd
	}
	return pinned
}
