// Package teardown takes nodes out of the cluster and Kubernetes off hosts.
package teardown

import (
	"context"
	"errors"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const exitStillMounted = 76

// Clean is the step that takes Kubernetes off a host, or nothing for a host that has none of it.
func Clean(t converge.Target) step.Plan {
	if t.Seen.Blank() {
		return nil
	}
	changes := []step.Change{{Action: step.Delete, What: "its pods, images, credentials and network rules, and all that kubejet installed"}}
	if t.ControlPlane {
		changes = append(changes, step.Change{Action: step.Delete, What: "etcd's data, which is every object of the cluster"})
	}
	return step.Plan{{
		Name: "clean", Host: t.Name, Title: "take Kubernetes off the host", Changes: changes,
		Needs: t.Marks(step.Drained), Gives: t.Marks(step.Cleaned),
		Run: func(ctx context.Context, job *step.Job) error {
			_, err := job.Script(ctx, "clean", nil, t.BinDir)
			var exit *remote.ExitError
			if errors.As(err, &exit) && exit.Code == exitStillMounted {
				return &fail.Problem{
					ID: "still-mounted", Cause: "a volume cannot be unmounted, and kubejet never deletes across a mount", Detail: strings.TrimSpace(exit.Stderr),
					Next: "Stop what uses it (`fuser -vm PATH` shows that), then run the same command again.",
				}
			}
			return err
		},
	}}
}
