package converge

import (
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Runtime is a node's container runtime, as the planner and the operations use it.
type Runtime interface {
	// Plan is the steps that install and configure it, with its tools.
	Plan(t Target) step.Plan
	// PlanTrial is the step that starts a container on a new node, before the node joins.
	PlanTrial(t Target) step.Plan
	// PlanPulls brings the node those of the images that it lacks, and keeps the kubelet from deleting them.
	PlanPulls(t Target, images []spec.Image) step.Plan
	// PlanUnpin lets the kubelet delete the images that an upgrade has left behind.
	PlanUnpin(t Target) step.Plan
	// AwaitsImages reports whether the runtime itself needs PlanPulls in this run, as it does for a new pause image.
	AwaitsImages(t Target) bool
	// Found reads the settings that others depend on from a host's files.
	Found(seen *facts.Host) RuntimeSettings
}

// RuntimeSettings are the runtime's folder for data and its pause image. Each is "" if the host's files do not say.
type RuntimeSettings struct{ Root, Pause string }

// LeavesRuntime reports whether the member runs Docker or CRI-O, and the inventory asks for containerd.
func (t Target) LeavesRuntime() bool {
	return !t.Seen.OnContainerd() && t.ContainerManager == spec.Containerd
}

// ReturnsToRuntime reports whether the inventory asks for the runtime from which kubejet has moved the member, and its old files still fit its kubelet.
func (t Target) ReturnsToRuntime() bool {
	former := t.Seen.FormerRuntime()
	kubelet, _ := spec.ParseVersion(t.Seen.Programs["kubelet"].Version) // one that is unknown fits no files
	return former.Name != "" && former.Name == t.ContainerManager && former.Line == kubelet.Line()
}

// ChangesRuntime reports whether an upgrade has to change the member's runtime, or to finish doing so.
func (t Target) ChangesRuntime() bool {
	return !t.Fresh() && (t.LeavesRuntime() || t.ReturnsToRuntime() || t.Seen.BetweenRuntimes())
}

// EtcdLeavesDocker reports whether the host's member runs in Docker, and the inventory asks for a plain service.
func (t Target) EtcdLeavesDocker() bool { return t.Seen.EtcdInDocker() && t.EtcdDeployment == "host" }
