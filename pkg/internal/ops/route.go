package ops

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file works out the way of an upgrade from the versions that run. It does no I/O.

// leg is one version on the way.
type leg struct {
	version spec.Version
	// hop is set if the control planes have yet to get there.
	hop bool
	// landing is set if all else is brought there too: at the end, and where the kubelets would otherwise fall too far behind.
	landing bool
}

// skew is by how many minors the API servers may be ahead of a kubelet or kube-proxy.
func skew(node spec.Version) uint {
	if node.AtLeast(1, 25) {
		return 3
	}
	return 2
}

// route leads from the control planes' version to the goal, through every minor. Oldest is that of the oldest kubelet or kube-proxy.
func route(start leg, oldest, goal spec.Version, waypoints []spec.Version) []leg {
	legs := []leg{start}
	for at := start.version; at != goal; {
		next := goal
		if at.Minor+1 < goal.Minor {
			next = waypoint(spec.Version{Major: at.Major, Minor: at.Minor + 1}.Line(), waypoints)
		}
		if next.Minor > oldest.Minor+skew(oldest) {
			legs[len(legs)-1].landing, oldest = true, at
		}
		legs, at = append(legs, leg{version: next, hop: true}), next
	}
	legs[len(legs)-1].landing = true
	return legs
}

// waypoint is the release that stands for a minor.
func waypoint(line string, named []spec.Version) spec.Version {
	if i := slices.IndexFunc(named, func(v spec.Version) bool { return v.Line() == line }); i >= 0 {
		return named[i]
	}
	known, _ := spec.ParseVersion(catalogue.Release(line)["kube_version"]) // the zero value stands for an unknown minor
	return known
}

var proxyImage = regexp.MustCompile(`/kube-proxy:(\S+)`)

// oldestNode is the version of the oldest kubelet or kube-proxy.
func oldestNode(site *facts.Site) spec.Version {
	written := proxyImage.FindStringSubmatch(site.API.Parts["kube-proxy"].Inputs)
	for _, node := range site.API.Nodes {
		written = append(written, node.Version)
	}
	oldest := site.Version
	for _, text := range written {
		if parsed, err := spec.ParseVersion(text); err == nil && parsed.Compare(oldest) < 0 {
			oldest = parsed
		}
	}
	return oldest
}

// etcdGates are the patch releases that every member needs before any goes to the next minor.
var etcdGates = map[string]uint{"3.5": 32, "3.6": 11}

// etcdRoute leads from the members' lowest version to the wanted one. It is empty if all are there.
func etcdRoute(low, high, wanted spec.Version) (moves []spec.Version) {
	for at := low; at.Minor < wanted.Minor; at = (spec.Version{Major: at.Major, Minor: at.Minor + 1}) {
		if latest := catalogue.LatestEtcd(at.Line()); at.Patch < etcdGates[at.Line()] && high.Minor <= at.Minor {
			moves = append(moves, slices.MaxFunc([]spec.Version{latest, high}, spec.Version.Compare))
		}
	}
	if low != wanted {
		moves = append(moves, wanted)
	}
	return moves
}

// etcdAt forces a version of etcd, given as its image's tag or its release.
func etcdAt(site *facts.Site, written string) map[string]string {
	forced := map[string]string{}
	if parsed, err := spec.ParseVersion(written); err == nil {
		forced["etcd_version"] = parsed.String()
	}
	if !site.HostEtcd && written != "" {
		forced["etcd_image_tag"] = written
	}
	return forced
}

// landed are the versions that go with a landing where the inventory names none: the catalogue's, unless the cluster has newer ones.
// A cluster that has landed there keeps what it has.
func landed(record facts.Record, kube, etcd spec.Version) map[string]string {
	versions := map[string]string{}
	maps.Copy(versions, record.Versions)
	if etcd != (spec.Version{}) {
		versions["etcd_version"] = etcd.String()
	}
	if record.Versions["kube_version"] == kube.String() {
		return versions
	}
	for name, known := range catalogue.Release(kube.Line()) {
		// A foreign cluster keeps the versions of all else, whose settings kubejet did not write.
		if record.Builder != "" && name != "kube_version" && name != "etcd_version" {
			continue
		}
		has, err := version.ParseGeneric(versions[name])
		if err != nil || has.LessThan(version.MustParseGeneric(known)) {
			versions[name] = known
		}
	}
	return versions
}

// goal is the inventory's version, or the one of --to on the way there.
func goal(running, wanted spec.Version, to string, waypoints []spec.Version) (spec.Version, error) {
	stop := wanted
	if line := strings.TrimPrefix(to, "v"); to != "" && line != wanted.Line() {
		parsed, _ := spec.ParseVersion(to) // a minor alone is no version
		stop = cmp.Or(parsed, waypoint(line, append([]spec.Version{running}, waypoints...)))
	}
	switch {
	case catalogue.Release(stop.Line()) == nil:
		return stop, unknownRelease("--to", to)
	case stop.Compare(running) < 0:
		return stop, &fail.Problem{
			ID: "downgrade", Cause: fmt.Sprintf("the cluster runs Kubernetes %s, and cannot go back to %s", running, stop),
			Next: "Ask for " + running.String() + " or later. Only `kubejet etcd restore` leads back, to the state of a backup.",
		}
	case stop.Compare(wanted) > 0:
		return stop, &fail.Problem{
			Kind: fail.Usage, ID: "usage", Cause: fmt.Sprintf("--to %s is beyond kube_version, which is %s", stop, wanted), Next: "Set kube_version in the inventory first.",
		}
	}
	return stop, nil
}

func unknownRelease(flag, written string) error {
	return &fail.Problem{
		Kind: fail.Usage, ID: "usage", Cause: fmt.Sprintf("%s is %q, and this kubejet knows Kubernetes %s", flag, written, catalogue.Range()), Next: "Write it like 1.33 or 1.33.4.",
	}
}
