package kubelet

import (
	"context"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const additionsFile = UnitFile + ".d/20-kubejet.conf"

func unitAdditions(t converge.Target) converge.Part {
	part := converge.Part{
		Name: "kubelet-unit", Title: "set the addresses that the kubelet may talk to, and the units that it wants", Prune: true, Unchecked: true,
		// systemd applies a new list of addresses to the running kubelet.
		Activate: func(ctx context.Context, job *step.Job) error { return job.Do(ctx, "systemctl daemon-reload") },
	}
	if t.Fresh() {
		part.Provides = t.Conditions(step.KernelReady)
	}
	wanted := t.KubeletUnit
	// Kubespray has them in the unit itself.
	hasThem := len(lists.Except(wanted.Allowed, unitWords(t, "IPAddressAllow")))+len(lists.Except(wanted.Wants, unitWords(t, "Wants"))) == 0
	if !hasThem {
		part.Files = []converge.File{{Path: additionsFile, Content: render.Template("kubelet-additions.conf", wanted)}}
	}
	// Shutting addresses out can cut a node off, so one node goes first and is checked.
	if wanted.Allowed != nil && t.Working() && t.Seen.Text(additionsFile) == "" {
		part.Gradual, part.Unchecked = true, false
	}
	return part
}

// unitWords are the values of a setting in the kubelet's own unit file.
func unitWords(t converge.Target, setting string) (words []string) {
	for line := range strings.Lines(t.Seen.Text(UnitFile)) {
		if value, isSetting := strings.CutPrefix(line, setting+"="); isSetting {
			words = append(words, strings.Fields(value)...)
		}
	}
	return words
}

// PlanUnits is the steps for the targets' additions to the kubelet's unit, and those that tell the other hardened kubelets of the nodes that join.
func PlanUnits(s converge.Scope) step.Plan {
	joins := slices.ContainsFunc(s.Targets, converge.Target.Fresh)
	tell := func(t converge.Target) step.Plan {
		hardened := t.KubeletUnit.Allowed != nil && (t.Seen.Text(additionsFile) != "" || len(unitWords(t, "IPAddressAllow")) > 0)
		if !joins || !hardened || t.Fresh() {
			return nil
		}
		part := unitAdditions(t)
		part.Gradual, part.Unchecked = false, true
		return part.Plan(t)
	}
	own := converge.EachOf(s.Targets, func(t converge.Target) step.Plan {
		if !t.Fresh() && !t.Cluster.Run.AllSettings {
			return tell(t)
		}
		return unitAdditions(t).Plan(t)
	})
	return append(own, converge.EachOf(s.Others, tell)...)
}
