package addons

import (
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// PlanHelm puts the helm command on a control plane.
func PlanHelm(t converge.Target) step.Plan {
	if t.Programs.Helm.Checksum == "" {
		return nil
	}
	return converge.Part{
		Name: "helm", Title: "install helm", Unchecked: true,
		Programs: []converge.Program{{Artifact: t.Programs.Helm, Shape: converge.BinArchive, Target: t.BinDir}},
	}.Plan(t)
}
