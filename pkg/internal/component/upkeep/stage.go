package upkeep

import (
	"context"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Stage is the step that puts the files of an upgrade on a host, so that it needs no mirror once it has begun.
func Stage(t converge.Target, files ...spec.Artifact) step.Plan {
	planned := step.Step{Name: "stage", Host: t.Name, Title: "fetch and verify the files", Provides: t.Conditions(step.FilesStaged)}
	for _, file := range files {
		same := func(other spec.Artifact) bool { return other.Checksum == file.Checksum }
		if t.Outdated(file) && !t.HasStaged(file) && !slices.ContainsFunc(planned.Downloads, same) {
			planned.Downloads = append(planned.Downloads, file)
			planned.Changes = append(planned.Changes, step.Change{Action: step.Create, What: file.Name + " " + file.Version, Digest: file.Checksum})
		}
	}
	if len(planned.Downloads) == 0 {
		return nil
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		for _, file := range planned.Downloads {
			if err := converge.Fetch(ctx, job, t, converge.Program{Artifact: file, Shape: converge.Staged}); err != nil {
				return err
			}
		}
		return nil
	}
	return step.Plan{planned}
}

// Unstage is the step that deletes the files that Stage put on the host.
func Unstage(t converge.Target) step.Plan {
	if len(t.Seen.Staged) == 0 {
		return nil
	}
	return step.Plan{{
		Name: "unstage", Host: t.Name, Title: "delete the staged files", Requires: t.Conditions(step.Changed, step.KubeadmReady, step.ImagesReleased),
		Run: func(ctx context.Context, job *step.Job) error {
			return job.Do(ctx, `rm -rf "$1/staged"`, spec.StateDir)
		},
	}}
}
