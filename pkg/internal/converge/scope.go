// Package converge compares wanted with seen for files on a host and for objects in the cluster,
// and turns each difference into a step. Components describe their parts in its terms.
package converge

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Scope is all that planning may look at.
type Scope struct {
	Cluster *spec.Cluster
	Site    *facts.Site
	// Targets are the nodes to bring into line. Others were reached too, and are left as they are.
	Targets, Others []Target
	// Dedicated and DedicatedOthers correspond to Targets and Others, for hosts that run etcd and are not Kubernetes nodes.
	Dedicated, DedicatedOthers []Target
}

// Target is one node, wanted and seen.
type Target struct {
	*spec.Node
	Seen    *facts.Host
	Cluster *spec.Cluster
	Site    *facts.Site
	// CRI is the node's container runtime, in the cluster's layout.
	CRI Runtime
	// Reference is the member whose files a host of an adopted cluster takes, or nil.
	Reference *Target
}

// Fresh reports whether the node has yet to become a member, so that there is nothing on it to disturb.
func (t Target) Fresh() bool { return !t.Seen.Joined() }

// Object is the target's Node in the API, or nil.
func (t Target) Object() *facts.Node { return t.Site.Node(t.Name) }

// Unchecked reports whether the node has changed since its last network check.
func (t Target) Unchecked() bool { return t.Seen.Pending[spec.CheckPending] || t.Cluster.Run.CheckAll }

// Working reports whether the node is a member that runs pods now.
func (t Target) Working() bool {
	return !t.Fresh() && t.Object() != nil && t.Object().Ready && t.Seen.Health.Kubelet && t.Seen.Health.API && t.Seen.RuntimeActive()
}

// RunsPods reports whether a restart could harm the node's pods. A healthy kubelet or a Ready Node is enough, so that one failed probe does not
// make the node look idle.
func (t Target) RunsPods() bool {
	return !t.Fresh() && (t.Seen.Health.Kubelet || t.Object() != nil && t.Object().Ready)
}

// RunsOldKubelet reports whether the kubelet that runs is another version than the one that is wanted.
func (t Target) RunsOldKubelet() bool {
	if t.Fresh() || t.Object() == nil || !t.Object().Ready {
		return false
	}
	running, err := spec.ParseVersion(t.Object().Version)
	return err == nil && running != t.Cluster.Version
}

// Now is the time by the host's clock.
func (t Target) Now() time.Time { return time.Now().Add(t.Seen.ClockOffset) }

// Bin is the path of a program on the node.
func (t Target) Bin(program string) string { return t.BinDir + "/" + program }

// Conditions are these conditions for this node alone.
func (t Target) Conditions(states ...step.Condition) []step.Condition {
	conditions := make([]step.Condition, len(states))
	for i, state := range states {
		conditions[i] = state.On(t.Name)
	}
	return conditions
}

// ReadyToStart are the conditions that a fresh host has all that kubeadm needs.
func (t Target) ReadyToStart() []step.Condition {
	return t.Conditions(step.KubeadmReady, step.KubeletInstalled, step.KernelReady, step.RuntimeUp, step.ImagesPulled, step.ContainersRun)
}

// Origin is the node's view of the mirror.
func (t Target) Origin(env step.Env) artifact.Origin {
	return artifact.OriginOf(t.Node, env.Hosts[t.Name])
}

// All are the nodes that were reached.
func (s Scope) All() []Target { return slices.Concat(s.Targets, s.Others) }

// ControlPlanes are the control planes that were reached.
func (s Scope) ControlPlanes() []Target {
	return slices.DeleteFunc(s.All(), func(t Target) bool { return !t.ControlPlane })
}

// NetworkPending reports whether the pod network is the user's to install, and no node shows that it is there.
func (s Scope) NetworkPending() bool {
	return !s.Cluster.Network.Managed() && !slices.ContainsFunc(s.All(), func(t Target) bool { return t.Object() != nil && t.Object().Ready })
}

// SentLive reports whether kubejet sends the node its images, and the node is a member whose runtime runs and can import them before any
// other change.
func (t Target) SentLive() bool {
	return t.Cluster.Delivery != spec.Pulled && !t.Fresh() && t.Seen.RuntimeActive()
}

// Unserved returns the Ready nodes that cannot pull images and, not being targets, are sent none. A pod with a new image would not start there.
func (s Scope) Unserved() (names []string) {
	if s.Cluster.Delivery == spec.Pulled || s.Site.API == nil {
		return nil
	}
	served := map[string]bool{}
	for _, t := range s.Targets {
		served[t.Name] = true
	}
	for name, node := range s.Site.API.Nodes {
		if node.Ready && !served[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Leader is a control plane to run cluster-wide commands on: any whose API server answers.
func (s Scope) Leader() Target {
	controlPlanes := s.ControlPlanes()
	return controlPlanes[max(0, slices.IndexFunc(controlPlanes, func(t Target) bool { return t.Seen.Health.API && !t.JoinsAsControlPlane() }))]
}

// TargetsControlPlane reports whether a control plane is among the targets.
func (s Scope) TargetsControlPlane() bool {
	return slices.ContainsFunc(s.Targets, func(t Target) bool { return t.ControlPlane })
}

// Names returns the names of the targets.
func Names(targets []Target) []string {
	return lists.Map(targets, func(t Target) string { return t.Name })
}

// Named gives a test for being one of these hosts.
func Named(names ...string) func(Target) bool {
	return func(t Target) bool { return slices.Contains(names, t.Name) }
}

// EachOf is the steps that plan gives for each of the targets.
func EachOf(targets []Target, plan func(Target) step.Plan) step.Plan {
	return slices.Concat(lists.Map(targets, plan)...)
}

// Keeps reports whether the host is a member and kubejet does not manage the subject in this cluster, so that the host's existing setup stays.
func (t Target) Keeps(subject facts.Subject) bool { return !t.Fresh() && !t.Site.Manages(subject) }

// KubeletSettings are the fields of the kubelet's config that kubejet answers for: all, or only those that the inventory sets explicitly.
func (t Target) KubeletSettings() json.RawMessage {
	if t.Site.Manages(facts.UnsetSettings) {
		return configfile.Kubelet(t.Cluster, t.Kubelet)
	}
	return configfile.Explicit(t.Kubelet.Settings)
}

// KubeletInstall names the part that gives a new node its kubelet.
const KubeletInstall = "kubelet-install"

// Added reports whether it was kubejet that gave the host its kubelet.
func (t Target) Added() bool { return t.Seen.Owned[KubeletInstall] != nil }
