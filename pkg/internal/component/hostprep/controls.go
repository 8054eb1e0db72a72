package hostprep

import (
	"context"
	"fmt"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file holds what kubejet changes of a host's own protection, each only when the inventory asks for it.

func selinux(t converge.Target) converge.Part {
	part := converge.Part{Name: "selinux", Title: "set SELinux's mode", Gradual: t.Working()}
	if t.Fresh() {
		part.Provides = t.Conditions(step.KernelReady)
	}
	// Leave a host with SELinux disabled alone: enabling it needs a relabelling and a reboot, which are up to the host's admin.
	if t.SELinuxMode == "" || t.Seen.SELinux == "" || t.Seen.SELinuxAtBoot == "" {
		return part
	}
	if t.Seen.SELinuxAtBoot != t.SELinuxMode || (t.Seen.SELinux == "enforcing") != (t.SELinuxMode == "enforcing") {
		part.Faults = []step.Change{{Action: step.Update, What: fmt.Sprintf("SELinux to %s, now %s and %s at boot", t.SELinuxMode, t.Seen.SELinux, t.Seen.SELinuxAtBoot)}}
	}
	part.Activate = func(ctx context.Context, job *step.Job) error {
		return job.DoScript(ctx, "selinux-mode", nil, t.SELinuxMode)
	}
	return part
}
