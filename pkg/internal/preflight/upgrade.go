package preflight

import (
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Versions refuses version changes and unfinished upgrades, which only `upgrade` may handle.
func Versions(s converge.Scope) (findings Findings) {
	const finish = "Run `kubejet upgrade`."
	site := s.Site
	if site.Founding && !slices.ContainsFunc(s.ControlPlanes(), started) {
		return findings
	}
	if site.Version != s.Cluster.Version && site.Version != (spec.Version{}) {
		next := fmt.Sprintf("Set kube_version back to %s.", site.Version)
		if s.Cluster.Version.Compare(site.Version) > 0 && !site.Founding {
			next = fmt.Sprintf("%s Or set kube_version back to %s.", finish, site.Version)
		}
		findings.Refuse(refusal("version-changed", "",
			fmt.Sprintf("the cluster runs Kubernetes %s and kube_version is %s, and apply never changes the version", site.Version, s.Cluster.Version), next))
		return findings
	}
	for _, t := range s.ControlPlanes() {
		if version := t.Seen.PodVersion(spec.APIServer); !t.Fresh() && version != site.Version && version != (spec.Version{}) {
			findings.Refuse(refusal("upgrade-unfinished", t.Name, fmt.Sprintf("an upgrade is not finished: its API server is %s, and another is %s already", version, site.Version), finish))
		}
	}
	for _, t := range s.Targets {
		if t.Object() == nil || t.Fresh() {
			continue
		}
		if version, err := spec.ParseVersion(t.Object().Version); err == nil && version.Line() != t.Cluster.Version.Line() {
			findings.Refuse(refusal("kubelet-version", t.Name,
				fmt.Sprintf("its kubelet is %s and the cluster is %s, and apply does not upgrade a kubelet to another minor version", version, t.Cluster.Version), finish))
		}
	}
	for _, t := range s.EtcdHosts() {
		if version := t.Seen.EtcdVersion(); len(s.EtcdTargets()) > 0 && !t.EtcdFresh() && version != s.Cluster.Etcd.Version && version != (spec.Version{}) {
			findings.Refuse(refusal("version-changed", t.Name,
				fmt.Sprintf("it runs etcd %s and the inventory asks for %s, and apply never changes the version", version, s.Cluster.Etcd.Version),
				fmt.Sprintf("%s Or set etcd_version back to %s.", finish, version)))
		}
	}
	return findings
}

// NodeUpgrade checks that members can run the cluster's version. It repeats checks that otherwise concern only new hosts.
func NodeUpgrade(s converge.Scope, waived []string) (findings Findings) {
	for _, t := range s.Targets {
		findings.report("cgroup-v1", t.Name, cgroups(t), waived)
		if findings.Add(runtimeFits(t, waived)); !t.Seen.OnContainerd() && !t.LeavesRuntime() {
			continue
		}
		if t.Cluster.Version.AtLeast(1, 26) && !t.Runtime.Version.AtLeast(1, 6) {
			findings.Refuse(refusal("runtime-too-old", t.Name, fmt.Sprintf("containerd_version is %s, and Kubernetes 1.26 and later need 1.6", t.Runtime.Version),
				"Set it to a newer version. On a cluster that kubejet built, it can also be left out."))
		}
		if crictl, _ := spec.ParseVersion(t.Programs.Crictl.Version); !t.Site.Manages(facts.UnsetSettings) && t.Runtime.Version.AtLeast(2, 0) && !crictl.AtLeast(1, 24) {
			findings.Refuse(refusal("runtime-too-old", t.Name, fmt.Sprintf("its crictl is %s, which cannot talk to containerd 2", crictl), "Set crictl_version to 1.26.0 or later."))
		}
	}
	return findings
}

// containerdStep refuses a version that containerd supports no upgrade to. The way back stays open, for a restore.
func containerdStep(t converge.Target) *finding {
	running, err := spec.ParseVersion(t.Seen.Programs[spec.Containerd].Version)
	wanted := t.Runtime.Version
	if err != nil || t.Fresh() || !t.Seen.OnContainerd() || catalogue.ContainerdFollows(running, wanted) || wanted.Compare(running) < 0 {
		return nil
	}
	next := "Set containerd_version back to " + running.String() + "."
	if between := catalogue.NextContainerd(running, wanted); between.Compare(running) > 0 {
		next = "Set containerd_version to " + between.String() + " first, for the nodes that have this version, and go on from there."
	}
	return &finding{fmt.Sprintf("it runs containerd %s, whose project supports no upgrade to %s in one step", running, wanted), next}
}

// networkStep refuses to take a pod network up by more minors than it can go at a time.
func networkStep(s converge.Scope) *fail.Problem {
	network := s.Cluster.Network
	running, _ := spec.ParseVersion(s.Site.Record.Versions[network.SingleSteps]) // zero where none is on record
	wanted, _ := spec.ParseVersion(network.Manifest.Version)                     // package resolve has validated it
	if s.Site.Founding || !s.Site.Manages(facts.PodNetwork) || running == (spec.Version{}) || wanted.Minor <= running.Minor+1 {
		return nil
	}
	return refusal(network.Plugin+"-step", "", fmt.Sprintf("the cluster runs %s %s, which cannot go to %s in one step", network.Plugin, running, wanted),
		fmt.Sprintf("Set %s to a release of %d.%d and run `kubejet apply`, and so on for each minor.", network.SingleSteps, running.Major, running.Minor+1))
}

// Room checks that a host can take the files and images that a plan stages on it, by a generous guess at their size.
func Room(t converge.Target, plan step.Plan, waived []string) (findings Findings) {
	const fileMB, imageMB, spareMB = 100, 200, 1024
	needed := spareMB
	for _, each := range plan {
		needed += len(each.Downloads)*fileMB + len(each.Pulls)*imageMB
	}
	if len(plan) > 0 && t.Seen.DiskFreeMB < needed {
		findings.report("host-size", t.Name, &finding{
			fmt.Sprintf("it has %d MB free in %s, and the upgrade may need %d", t.Seen.DiskFreeMB, t.Seen.FullestDir, needed), "Make room, or go in shorter steps with --to.",
		}, waived)
	}
	return findings
}

// CanSpare checks that etcd's quorum and the API survive while the host is out of service. If the cluster is too small for that even when
// healthy, it only warns, and only if stops says that the host will really go down.
func CanSpare(s converge.Scope, t converge.Target, stops bool) (findings Findings) {
	healthy := s.HealthyMembers()
	stopsEtcd, stopsAPI := slices.Contains(s.NeededMembers(), t.Name), s.LastAPIServer() == t.Name
	switch {
	case stopsEtcd && len(healthy) < s.EtcdSize():
		findings.Refuse(refusal("etcd-quorum", t.Name, fmt.Sprintf("the cluster would stop without it: only %d of %d etcd members are healthy", len(healthy), s.EtcdSize()),
			"Bring the others back first."))
	case stopsAPI && len(s.Cluster.API.Servers) > 1:
		findings.Refuse(refusal("last-api-server", t.Name, "it has the only API server that answers", "Bring the other control planes back first."))
	case stops && (stopsEtcd || stopsAPI):
		findings.Warnings = append(findings.Warnings, &fail.Problem{
			ID: "api-outage", Host: t.Name, Cause: "the cluster cannot do without it, so the API is down while it restarts; running pods go on",
		})
	}
	return findings
}

// CanLeave is CanSpare for a host that stays off. An outage that is short for a restart would then last for as long as it is away.
func CanLeave(s converge.Scope, t converge.Target) (findings Findings) {
	findings = CanSpare(s, t, true)
	if len(findings.Warnings) > 0 {
		findings.Warnings = nil
		findings.Refuse(refusal("cannot-spare", t.Name, "the cluster cannot do without it: the API would be down for as long as it is off",
			"Add control planes until there are three. For a short stop, use `kubejet node reboot "+t.Name+"`."))
	}
	return findings
}
