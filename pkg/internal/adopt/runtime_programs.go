package adopt

import (
	"context"
	"errors"
	"io"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// planOtherRuntimes gives a new node the runtimes beside runc that its reference node has. It gets that node's containerd config, which names them.
func planOtherRuntimes(t converge.Target) step.Plan {
	const name = "other-runtimes"
	peer := t.Reference
	if !t.Fresh() || peer == nil || peer.Seen.Runtime == nil || t.Seen.Runtime == nil {
		return nil
	}
	// What the site has put there itself stays. What an interrupted run has begun is copied again.
	paths := lists.Except(peer.Seen.Runtime.Others, lists.Except(t.Seen.Runtime.Others, t.Seen.Owned[name]))
	if len(paths) == 0 {
		return nil
	}
	planned := step.Step{
		Name: name, Host: t.Name, Title: "copy the other runtimes of " + peer.Name, Provides: t.Conditions(step.ToolsInstalled),
		Changes: lists.Map(paths, func(path string) step.Change { return step.Change{Action: step.Create, What: path} }),
		Run: func(ctx context.Context, job *step.Job) error {
			archive, sent := io.Pipe()
			given := make(chan error, 1)
			go func() {
				_, err := job.Hosts[peer.Name].Run(ctx, remote.Command{
					Name: "give paths", Script: render.Script("give"), Args: append([]string{peer.BinDir, "paths"}, paths...), Stdout: sent, Secret: true,
				})
				given <- errors.Join(err, sent.Close())
			}()
			err := job.Patient(converge.DownloadPatience).DoScript(ctx, "take-runtimes", archive, paths...)
			return errors.Join(err, archive.Close(), <-given)
		},
	}
	if peer.Seen.Arch() != t.Seen.Arch() {
		planned.Conflict = &fail.Problem{
			Kind: fail.Refused, ID: "copy-failed", Host: t.Name, Cause: "it would get containerd's config from " + peer.Name + ", whose other runtimes are for another processor",
			Detail: paths[0], Next: "Install those runtimes on it first, in the same places.",
		}
	}
	return step.Plan{planned}
}
