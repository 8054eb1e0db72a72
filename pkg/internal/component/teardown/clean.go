// Package teardown takes nodes out of the cluster and Kubernetes off hosts.
package teardown

import (
	"context"
	"errors"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const exitStillMounted = 76

// Retire is the step that stops a leaving control plane's API server, once nothing relies on it.
func Retire(t converge.Target) step.Plan {
	if !t.ControlPlane || t.Seen.Blank() {
		return nil
	}
	return step.Plan{{
		Name: "retire", Host: t.Name, Title: "stop its API server and controllers",
		Requires: append(t.Conditions(step.Drained), step.Cordoned, step.Rerouted), Provides: t.Conditions(step.Retired),
		Run: func(ctx context.Context, job *step.Job) error {
			return job.DoScript(ctx, "retire", nil, t.BinDir)
		},
	}}
}

// Clean is the step that takes Kubernetes off a host, or nothing for a host that has none of it.
func Clean(t converge.Target, network spec.NetworkTraces) step.Plan {
	if t.Seen.Blank() {
		return nil
	}
	changes := []step.Change{{Action: step.Delete, What: "its pods, images, credentials and network rules, and all that kubejet installed"}}
	if t.Seen.Kubesprayed() {
		changes[0].What = strings.Replace(changes[0].What, "kubejet", "kubespray and kubejet", 1)
	}
	if t.Seen.Present[t.EtcdDir+"/member"] {
		changes = append(changes, step.Change{Action: step.Delete, What: "its copy of etcd's data, which is every object of the cluster"})
	}
	return step.Plan{{
		Name: "clean", Host: t.Name, Title: "take Kubernetes off the host", Changes: changes,
		Effect:   step.Effect{Irreversible: "pods, images and credentials are deleted"},
		Requires: t.Conditions(step.Drained, step.Retired, step.EtcdLeft), Provides: t.Conditions(step.Cleaned),
		Run: func(ctx context.Context, job *step.Job) error {
			err := job.DoScript(ctx, "clean", nil, t.BinDir, network.Links, network.Chains, network.Files, network.Dirs)
			if exit, failed := errors.AsType[*remote.ExitError](err); failed && exit.Code == exitStillMounted {
				return &fail.Problem{
					ID: "still-mounted", Cause: "a volume cannot be unmounted, and kubejet never deletes across a mount", Detail: strings.TrimSpace(exit.Stderr),
					Next: "Stop what uses it (`fuser -vm PATH` shows that), then run the same command again.",
				}
			}
			return err
		},
	}}
}
