package op

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file says in plain words what `status` has seen.

// fullDiskMB is the room below which a disk counts as full, whatever its size.
const fullDiskMB = 200

// clusterTroubles goes by the scope for what the cluster should run. That is empty if the inventory could not be resolved.
func clusterTroubles(seen *observe.Snapshot, scope converge.Scope, essentials facts.Essentials) []string {
	troubles := []string{}
	if !seen.Founding && seen.API == nil {
		troubles = append(troubles, "the API does not answer")
	}
	if scope.Cluster == nil || scope.NetworkPending() {
		return troubles
	}
	if essentials.NoDNS && scope.Cluster.DNS.Managed {
		troubles = append(troubles, "no DNS pod is ready")
	}
	if essentials.NoKubeProxy && !scope.Cluster.KubeProxy.Removed {
		troubles = append(troubles, "kube-proxy runs nowhere")
	}
	return troubles
}

// nodeTroubles names causes where the snapshot shows one, and the symptom only where it does not.
func nodeTroubles(seen *observe.Snapshot, status NodeStatus) []string {
	troubles := []string{}
	if host := seen.Hosts[status.Name]; status.State == "NotJoined" && host != nil && host.Joined() && !seen.Machines[status.Name].Dedicated() {
		return []string{"its Node has been deleted from the cluster"}
	}
	if status.State == "NotJoined" || status.Maintenance != nil {
		return troubles
	}
	add := func(holds bool, words string) {
		if holds {
			troubles = append(troubles, words)
		}
	}
	host, node := seen.Hosts[status.Name], seen.Node(status.Name)
	add(status.InInventory && !status.Reachable, "no SSH connection")
	add(node != nil && node.DiskPressure || host != nil && host.FullestDir != "" && host.DiskFreeMB < fullDiskMB, "the disk is full")
	add(status.Etcd == "down", "etcd is down")
	if host != nil && host.Joined() && !seen.Machines[status.Name].Dedicated() {
		add(!host.RuntimeActive(), host.RuntimeName()+" is not running")
		add(host.RuntimeActive() && !host.Health.Kubelet, "the kubelet is not running")
		add(host.Sysctls["net/ipv4/ip_forward"] == "0", "IP forwarding is off, so its pods are cut off")
		add(len(missingPods(seen, status.Name)) > 0, "no manifest for "+strings.Join(missingPods(seen, status.Name), ", "))
		add(len(troubles) == 0 && !host.Health.API && seen.Machines[status.Name].ControlPlane, "the API server is down")
		add(len(troubles) == 0 && !host.Health.API && seen.API != nil, "it does not reach the API")
	}
	add(len(troubles) == 0 && status.State == "NotReady", "Kubernetes reports it as NotReady")
	add(len(troubles) == 0 && status.State == "Unverified", "it has not passed its network check")
	add(host != nil && len(host.FailedTimers) > 0, "a timer for backups or certificates has failed")
	return troubles
}

// missingPods are those of Kubernetes' own that a control plane no longer has.
func missingPods(seen *observe.Snapshot, name string) []string {
	return lists.Filter(spec.KubePods, func(pod string) bool {
		return seen.Machines[name].ControlPlane && seen.Hosts[name].StaticPod(pod) == ""
	})
}

// unfinished is work that has begun, and what to do about it.
type unfinished struct{ what, next string }

// ongoingWork lists it by urgency. wanted is nil if the inventory could not be resolved.
func ongoingWork(seen *observe.Snapshot, wanted *spec.Cluster) (all []unfinished) {
	if locked := seen.Locked(); locked != nil {
		all = append(all, unfinished{"another run of kubejet is working on the cluster", "Wait until that run has ended."})
	}
	if seen.API == nil {
		return all
	}
	if what := upgradeProgress(seen, wanted); what != "" {
		all = append(all, unfinished{what, "`kubejet upgrade` goes on with the upgrade."})
	}
	awaitingReboot := lists.Filter(slices.Sorted(maps.Keys(seen.API.Nodes)), func(name string) bool { return seen.Node(name).Annotations[spec.RebootNote] != "" })
	if len(awaitingReboot) > 0 {
		all = append(all, unfinished{"a reboot is not finished (" + lists.Brief(awaitingReboot, "nodes") + ")", "Run the same `kubejet node reboot` again."})
	}
	if preflight.Rotating(seen.Site) != nil {
		all = append(all, unfinished{"a rotation of the CAs is not finished", "`kubejet certs rotate-ca` goes on with the rotation."})
	}
	return all
}

// upgradeProgress is "" unless an upgrade has begun. The versions that run and the staged files are its only traces.
func upgradeProgress(seen *observe.Snapshot, wanted *spec.Cluster) string {
	goal := seen.Version
	staged := slices.ContainsFunc(seen.Joined(seen.Inventory.Names()), func(name string) bool { return len(seen.Hosts[name].Staged) > 0 })
	if staged && wanted != nil && wanted.Version.Compare(goal) > 0 {
		goal = wanted.Version
	}
	nodes := lists.Reject(slices.Collect(maps.Values(seen.API.Nodes)), func(node *facts.Node) bool { return seen.InMaintenance(node.Name) })
	upgraded := lists.Filter(nodes, func(node *facts.Node) bool {
		version, _ := spec.ParseVersion(node.Version) // one that is unknown is behind
		return version.Compare(goal) >= 0 && node.Annotations[spec.UpkeepNote] != upgradeCommand
	})
	controlPlanes := seen.Joined(seen.ControlPlanes())
	moved := lists.Filter(controlPlanes, func(name string) bool { return seen.Hosts[name].PodVersion(spec.APIServer) == goal })
	if len(upgraded) == len(nodes) && len(moved) == len(controlPlanes) {
		return ""
	}
	return fmt.Sprintf("an upgrade to %s is not finished: it has reached %d of %d API servers and %d of %d nodes", goal, len(moved), len(controlPlanes), len(upgraded), len(nodes))
}

// advise chooses the one thing to do next.
func (s *Status) advise(seen *observe.Snapshot, ongoing []unfinished) {
	var advice []string
	add := func(holds bool, words string) {
		if holds {
			advice = append(advice, words)
		}
	}
	add(!s.Installed, "`kubejet apply` installs the cluster.")
	add(!s.Healthy && seen.Locked() == nil, "`kubejet doctor` finds the cause, and says what to do.")
	for _, each := range ongoing {
		s.Ongoing, advice = append(s.Ongoing, each.what), append(advice, each.next)
	}
	add(len(preflight.Expiring(seen.Site)) > 0, "`kubejet certs check` shows the certificates that need renewal.")
	for _, node := range s.Nodes {
		add(node.State == "NotJoined", "If you have removed "+node.Name+", take it out of the inventory. If it is new, `kubejet node add "+node.Name+"` joins it.")
	}
	add(len(s.Mending) > 0 && s.ApplyRefused, "`kubejet apply` would refuse. The warnings above say what to do.")
	add(len(s.Mending) > 0, "`kubejet plan` shows what differs, and `kubejet apply` mends it.")
	add(time.Since(s.LastBackup) > doctor.RecentBackup, "`kubejet etcd backup FILE` takes a backup.")
	for _, name := range seen.Away() {
		add(true, "Once "+name+" is back, run `kubejet node return "+name+"`.")
	}
	s.Next = cmp.Or(advice...)
}
