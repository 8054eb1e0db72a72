package converge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const exitOtherVersion = 77

// HasStaged reports whether the file has been staged on the host for an upgrade.
func (t Target) HasStaged(file spec.Artifact) bool {
	_, sum, _ := strings.Cut(file.Checksum, ":")
	return t.Seen.Staged[sum]
}

// Outdated reports whether the file is wanted on the host, and is not the one installed.
func (t Target) Outdated(file spec.Artifact) bool {
	return file.Checksum != "" && !t.Seen.Programs[file.Name].Is(file)
}

// TryProgram has the staged kubeadm read a config, or the staged kubelet its flags. The settings are those of the named component.
func (t Target) TryProgram(ctx context.Context, job *step.Job, component string, file spec.Artifact, config io.Reader, flags ...string) error {
	err := job.DoScript(ctx, "try-program", config, append([]string{t.BinDir, file.Name, file.Checksum, t.Cluster.Version.Tag()}, flags...)...)
	if exit, failed := errors.AsType[*remote.ExitError](err); failed && exit.Code == exitOtherVersion {
		return &fail.Problem{
			ID: "wrong-binary", Cause: fmt.Sprintf("the %s from %s is %s, not %s", file.Name, file.Source(), strings.TrimSpace(exit.Stderr), t.Cluster.Version.Tag()),
			Next: fmt.Sprintf("Put {{ kube_version }} into %s, and give each release's checksum in %s_checksums.", file.URLVariable, file.Name),
		}
	}
	return t.Rejected(component, err)
}

// Rejected turns the failed trial of a program's new version into a problem that says how to remove the rejected setting.
func (t Target) Rejected(program string, err error) error {
	exit, failed := errors.AsType[*remote.ExitError](err)
	if !failed {
		return err
	}
	next := "Take what is named above out of the inventory"
	if !t.Site.Manages(facts.UnsetSettings) {
		next += ". If it stays on the hosts, list it in kubejet_remove_settings, as in {" + program + ": [FLAG, feature-gates.GATE]}"
	}
	return &fail.Problem{
		ID: "setting-dropped", Cause: fmt.Sprintf("%s %s would not start with the present settings", program, t.Cluster.Version), Detail: strings.TrimSpace(exit.Stderr),
		Next: next + ". Then run the same command again. The cluster is as it was.",
	}
}
