package converge

// This file waits for a static pod to come up, and explains why one does not.

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	staticPodLimit = 4 * time.Minute
	// sameManifest is how long the old pod must stay healthy before kubejet concludes that the kubelet will not replace it, as when only a
	// comment in the manifest changed.
	sameManifest = 10 * time.Second
	crashLoop    = 2
	// steady is how long a pod with no health check must last.
	steady = 3 * time.Second
)

func (p StaticPod) healthy(ctx context.Context, job *step.Job) error {
	if p.Health == "" {
		return nil
	}
	if p.Name == spec.Etcd {
		return p.Target.EtcdHealthy(ctx, job)
	}
	// A worker's proxy may forward to any API server, healthy or not, so any answer shows that the proxy works.
	if !p.Target.ControlPlane {
		return job.Answers(ctx, p.Health)
	}
	return job.Healthy(ctx, p.Health)
}

var errNotUp = errors.New("its container is not up")

// AwaitNew waits until the pod of a changed manifest has replaced the one seen before, and is healthy.
func (p StaticPod) AwaitNew(ctx context.Context, job *step.Job, before Container) error {
	healthySince := time.Now()
	firstAttempt, running, runningSince := -1, "", time.Now()
	var lookedAt time.Time
	restartIfStuck := p.stuckWatch()
	err := job.Wait(ctx, p.Name, staticPodLimit, func(ctx context.Context) error {
		// A look at the container takes the processor time that the pod needs for its start.
		unhealthy := p.healthy(ctx, job)
		if unhealthy != nil {
			if healthySince = time.Now(); time.Since(lookedAt) < time.Second {
				return errors.Join(unhealthy, errNotUp)
			}
			restartIfStuck(ctx, job)
		}
		lookedAt = time.Now()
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
		if unhealthy != nil || !now.Running {
			healthySince = time.Now()
			return errors.Join(unhealthy, errNotUp)
		}
		if before.Running && (p.NewImage && now.Spec == before.Spec || now.Pod == before.Pod && time.Since(healthySince) < sameManifest) {
			return errors.New("the old pod still runs")
		}
		if now.ID != running {
			running, runningSince = now.ID, time.Now()
			// The answer above may have been the old container's last.
			if before.Running {
				return errors.New("it has only just started")
			}
		}
		if p.Health == "" && time.Since(runningSince) < steady {
			return errors.New("it has only just started")
		}
		return nil
	})
	if err == nil && p.Name == spec.APIServer {
		return p.Target.EndStandIn(ctx, job)
	}
	return p.Explain(ctx, job, err)
}

// stuckAfter is how long an API server may be unready before its log is read, and between two readings.
const stuckAfter = 5 * time.Second

// stuckWatch returns a function to call while an API server is not ready. That restarts, once, a server which can never become so.
//
// From 1.33 on a server gives up its first repair of the Services' addresses at an error, stays unready for a minute, and exits.
// It takes no more than its cache showing a Service before that Service's address, as when another server has just made both.
func (p StaticPod) stuckWatch() func(context.Context, *step.Job) {
	readAt, done := time.Now(), p.Name != spec.APIServer
	return func(ctx context.Context, job *step.Job) {
		if done || time.Since(readAt) < stuckAfter {
			return
		}
		readAt = time.Now()
		if out, _ := job.Script(ctx, "static-pod", nil, p.Target.BinDir, p.Name, "unstick"); out != "" {
			done = true
			job.Emit(event.Event{Kind: event.Note, Host: p.Target.Name, Text: "its API server gave up its first check of the Services' addresses, and was started again"})
		}
	}
}

// AwaitFirst waits for a new control plane's pod, which may exit a few times until its etcd has a quorum.
func (p StaticPod) AwaitFirst(ctx context.Context, job *step.Job) error {
	restartIfStuck := p.stuckWatch()
	err := job.Wait(ctx, p.Name, staticPodLimit, func(ctx context.Context) error {
		err := p.healthy(ctx, job)
		if err != nil {
			restartIfStuck(ctx, job)
		}
		return err
	})
	return p.Explain(ctx, job, err)
}

// Explain adds the end of the pod's log, or else of the kubelet's journal, to the error of a failed wait.
func (p StaticPod) Explain(ctx context.Context, job *step.Job, err error) error {
	if !step.Failed(ctx, err) {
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
