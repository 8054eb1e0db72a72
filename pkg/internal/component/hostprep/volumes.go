package hostprep

import (
	"context"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// PlanVolumeFolders comes before the join, after which the node no longer counts as new. A folder that is there keeps its mode.
func PlanVolumeFolders(t converge.Target) step.Plan {
	if !t.Fresh() || len(t.Extras.VolumeFolders) == 0 {
		return nil
	}
	return step.Plan{{
		Name: "volume-folders", Host: t.Name, Title: "make the folders for local volumes", Provides: t.Conditions(step.KernelReady),
		Changes: lists.Map(t.Extras.VolumeFolders, func(folder string) step.Change { return step.Change{Action: step.Create, What: folder} }),
		Run: func(ctx context.Context, job *step.Job) error {
			return job.Do(ctx, `mkdir -p -m "$@"`, append([]string{t.Extras.VolumeMode}, t.Extras.VolumeFolders...)...)
		},
	}}
}
