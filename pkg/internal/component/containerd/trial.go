package containerd

import (
	"context"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// PlanTrial runs one real container on a new host with mandatory access controls before it joins, since their denials show only when a container
// starts.
func (Runtime) PlanTrial(t converge.Target) step.Plan {
	if !t.Fresh() || len(t.Seen.Controls()) == 0 {
		return nil
	}
	return step.Plan{{
		Name: "trial-container", Host: t.Name, Title: "start a trial container", Requires: t.Conditions(step.RuntimeUp, step.ImagesPulled), Provides: t.Conditions(step.ContainersRun),
		Run: func(ctx context.Context, job *step.Job) error {
			return job.DoScript(ctx, "trial-container", nil, t.BinDir, artifact.FullName(t.Cluster.Images.CoreDNS))
		},
	}}
}
