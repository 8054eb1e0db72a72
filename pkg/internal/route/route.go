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
	// ControlPlanes is set if the control planes' static pods still have to be upgraded to this version.
	ControlPlanes bool
	// Nodes is set if the kubelets and all other components are upgraded to this version too.
	// That happens at the last step, and wherever the kubelets would otherwise fall too far behind the API servers.
	Nodes bool
	// Network is set if the pod network is upgraded without the nodes, since it does not support this version.
	Network bool
	// Last is set at the goal.
	Last bool
}

// NewestServer is the last minor of the API servers that may serve a kubelet or a kube-proxy of this version.
func NewestServer(node spec.Version) uint {
	if node.AtLeast(1, 25) {
		return node.Minor + 3
	}
	return node.Minor + 2
}

// Plan returns the steps from the control planes' version to the goal, through every minor.
// oldest is the version of the oldest kubelet or kube-proxy.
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
	steps[len(steps)-1].Nodes, steps[len(steps)-1].Last = true, true
	return steps
}

// WithCalico marks the steps at which Calico has to catch up. Running are the versions on record, which have none of Calico for another network.
func WithCalico(steps []Step, running map[string]string) []Step {
	calico, err := spec.ParseVersion(running["calico_version"])
	for i := 0; i < len(steps) && err == nil; i++ {
		to := &steps[i]
		newest := catalogue.NewestKubernetes("calico_version", calico)
		to.Network = !to.Nodes && to.Version.String() != running["kube_version"] && spec.IsNewer(to.Version.Line()+".0", newest+".0")
		if usual, _ := spec.ParseVersion(catalogue.Release(to.Version.Line())["calico_version"]); (to.Network || to.Nodes) && usual.Compare(calico) > 0 {
			calico = usual
		}
	}
	return steps
}

// Waypoint returns the patch release to use for a minor such as "1.33": the one in named if there is one, or else the catalogue's.
func Waypoint(line string, named []spec.Version) spec.Version {
	if version, found := lists.Find(named, func(v spec.Version) bool { return v.Line() == line }); found {
		return version
	}
	known, _ := spec.ParseVersion(catalogue.Release(line)["kube_version"]) // the zero value stands for an unknown minor
	return known
}

// Release parses the value of a flag that names a version or a minor. It returns unset if the value is empty or names the minor of unset.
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
		Next: "Name a version in that range, written like 1.33 or 1.33.4.",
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
			Kind: fail.Usage, ID: "usage", Cause: fmt.Sprintf("--to %s is newer than kube_version, which is %s", goal, wanted),
			Next: "Set kube_version in the inventory first.",
		}
	}
	return goal, nil
}

// Versions returns the default versions of all components for nodes at this step; versions in the inventory override them.
// They are the catalogue's, unless the cluster runs newer ones. A cluster that is already at this Kubernetes version keeps its versions.
func Versions(site *facts.Site, to Step, etcd spec.Version) map[string]string {
	kube, versions := to.Version, map[string]string{}
	maps.Copy(versions, site.Record.Versions)
	if etcd != (spec.Version{}) {
		versions["etcd_version"] = etcd.String()
	}
	if site.Record.Versions["kube_version"] == kube.String() {
		return versions
	}
	for name, known := range catalogue.Release(kube.Line()) {
		if !site.Manages(facts.UnsetSettings) && !goesUp(name, versions) {
			continue
		}
		if has, err := version.ParseGeneric(versions[name]); err != nil || has.LessThan(version.MustParseGeneric(known)) {
			versions[name] = known
		}
	}
	// containerd moves once in a run, and only as far as it supports. Each stage then wants the same, whichever have run before it.
	const containerd = "containerd_version"
	if running, err := spec.ParseVersion(site.Record.Versions[containerd]); err == nil {
		wanted, _ := spec.ParseVersion(versions[containerd]) // it is the running one or the catalogue's
		versions[containerd] = site.Record.Versions[containerd]
		if next := catalogue.NextContainerd(running, wanted); to.Last && next.Compare(running) > 0 {
			versions[containerd] = next.String()
		}
	}
	return versions
}

// goesUp reports whether a component of an adopted cluster gets a newer default with Kubernetes.
// Others, such as containerd, might reject the settings that another tool wrote. One whose running version is not known may be newer already.
func goesUp(variable string, running map[string]string) bool {
	known := []string{"coredns_version", "nodelocaldns_version", "calico_version", "flannel_version", "flannel_cni_version"}
	return variable == "kube_version" || variable == "etcd_version" || running[variable] != "" && slices.Contains(known, variable)
}

// etcdGates are the patch releases that every member needs before any goes to the next minor.
var etcdGates = map[string]uint{"3.5": 32, "3.6": 11}

// Etcd returns the versions that etcd passes through, from the members' lowest version to the wanted one. It is empty if all members run that.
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
// The etcd argument is an image tag or a release version, and may be "".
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
