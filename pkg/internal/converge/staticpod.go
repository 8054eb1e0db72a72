package converge

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	staticPodLimit = 4 * time.Minute
	// sameManifest is how long an old pod must stay healthy before a manifest counts as no change to the kubelet,
	// as when only a comment differs.
	sameManifest = 10 * time.Second
	crashLoop    = 2
)

// StaticPod is a pod that the kubelet runs from a file. Its one container has the pod's name.
type StaticPod struct {
	Target Target
	Name   string
	Health string
}

// Container is the state of a static pod's newest container.
type Container struct {
	// Pod is the kubelet's hash of the manifest.
	Pod     string
	Running bool
	Attempt int
	ID      string
}

// Look reads the container's state from the runtime, so it works with the API down.
func (p StaticPod) Look(ctx context.Context, job *step.Job) (Container, error) {
	out, err := job.Script(ctx, "static-pod", nil, p.Target.BinDir, p.Name, "state")
	var container Container
	if err != nil || strings.TrimSpace(out) == "" {
		return container, err
	}
	var state string
	_, err = fmt.Sscan(out, &container.Pod, &state, &container.Attempt, &container.ID)
	container.Running = state == "CONTAINER_RUNNING"
	return container, err
}

// Log is the end of the newest container's output.
func (p StaticPod) Log(ctx context.Context, job *step.Job) string {
	out, _ := job.Script(ctx, "static-pod", nil, p.Target.BinDir, p.Name, "log")
	return strings.TrimSpace(out)
}

// Kick removes the containers that have exited, which ends the kubelet's wait of up to five minutes between tries.
func (p StaticPod) Kick(ctx context.Context, job *step.Job) error {
	_, err := job.Script(ctx, "static-pod", nil, p.Target.BinDir, p.Name, "kick")
	return err
}

// AwaitNew waits until the pod of a changed manifest has replaced the one seen before, and is healthy.
func (p StaticPod) AwaitNew(ctx context.Context, job *step.Job, before Container) error {
	healthySince := time.Now()
	firstAttempt := -1
	err := job.Wait(ctx, p.Name, staticPodLimit, func(ctx context.Context) error {
		now, err := p.Look(ctx, job)
		if err != nil {
			return err
		}
		if now.Pod != before.Pod && now.Pod != "" {
			if firstAttempt < 0 {
				firstAttempt = now.Attempt
			}
			if !now.Running && now.Attempt >= firstAttempt+crashLoop {
				return step.Hopeless(errors.New("it exits as soon as it starts"))
			}
		}
		if err := job.Healthy(ctx, p.Health); err != nil || !now.Running {
			healthySince = time.Now()
			return errors.Join(err, errors.New("its container is not up"))
		}
		if before.Running && now.Pod == before.Pod && time.Since(healthySince) < sameManifest {
			return errors.New("the old pod still runs")
		}
		return nil
	})
	return p.Explain(ctx, job, err)
}

// Explain adds the pod's own last words to a failed wait.
func (p StaticPod) Explain(ctx context.Context, job *step.Job, err error) error {
	if err == nil || errors.Is(err, step.ErrStopped) || ctx.Err() != nil {
		return err
	}
	evidence := p.Log(ctx, job)
	if evidence == "" {
		evidence = job.Journal(ctx, "kubelet")
	}
	return &fail.Problem{
		ID: "static-pod-down", Cause: p.Name + " does not come up: " + strings.ReplaceAll(err.Error(), "\n", "; "), Detail: evidence, Err: err,
		Next: "Correct what the log above names, then run the same command again.",
	}
}
