package containerd

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// PlanImages pulls what the node lacks. It is for a node that changes anyway: a missing image alone is no drift,
// since the kubelet deletes unused ones.
func PlanImages(t converge.Target) step.Plan { return PlanPulls(t, t.Cluster.ImagesOf(t.Node)) }

// PlanPulls pulls those of the images that the node lacks.
func PlanPulls(t converge.Target, images []spec.Image) step.Plan {
	pull := step.Step{Name: "images", Host: t.Name, Title: "pull images", Needs: t.Marks(step.RuntimeUp), Gives: t.Marks(step.ImagesPulled, step.Changed)}
	// A member's stopped containerd cannot say what it holds, and repairing it must not depend on the mirror.
	if !t.Fresh() && !t.Seen.Units["containerd.service"].Active {
		return nil
	}
	for _, image := range images {
		if !t.Seen.Images[image.String()] && !t.Seen.Images[artifact.FullName(image)] && !slices.Contains(pull.Pulls, image) {
			pull.Pulls = append(pull.Pulls, image)
			pull.Changes = append(pull.Changes, step.Change{Action: step.Create, What: image.String()})
		}
	}
	if len(pull.Pulls) == 0 {
		return nil
	}
	pull.Run = func(ctx context.Context, job *step.Job) error {
		errs := make([]error, len(pull.Pulls))
		var pulls sync.WaitGroup
		for i, image := range pull.Pulls {
			pulls.Go(func() { errs[i] = pullImage(ctx, job, t, image) })
		}
		pulls.Wait()
		return errors.Join(errs...)
	}
	return step.Plan{pull}
}

// pullImage goes through the CRI, the path that the kubelet will take, and gives a busy mirror a second chance.
func pullImage(ctx context.Context, job *step.Job, t converge.Target, image spec.Image) error {
	err := job.Do(ctx, `"$1" pull "$2" 2>/dev/null || "$1" pull "$2"`, t.Bin("crictl"), image.String())
	var exit *remote.ExitError
	if !errors.As(err, &exit) {
		return err
	}
	lines := strings.Split(strings.TrimSpace(exit.Stderr), "\n")
	return &fail.Problem{
		ID: "image-pull", Cause: "cannot pull the image " + image.String(), Detail: lines[len(lines)-1], Err: err,
		Next: "Check the mirror and containerd_registries_mirrors, then run the same command again.",
	}
}
