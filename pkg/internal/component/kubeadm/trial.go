package kubeadm

import (
	"context"
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Trial has a later release's kubeadm read our config, and its three programs parse the inventory's flags and feature gates. Nothing starts.
func Trial(t converge.Target, layout Layout) step.Step {
	return step.Step{
		Name: "try-control-plane-" + t.Cluster.Version.Line(), Host: t.Name, Title: "try the settings with " + t.Cluster.Version.String(),
		Requires: t.Conditions(step.FilesStaged, step.ImagesPulled), Provides: t.Conditions(step.TrialsPassed),
		Run: func(ctx context.Context, job *step.Job) error {
			if err := t.TryProgram(ctx, job, "kubeadm", t.Programs.Kubeadm, memberConfig(t)); err != nil {
				return err
			}
			// CRI-O runs no container outside a pod. A flag that is gone then shows at the first control plane, which is put back.
			if t.Seen.RuntimeName() == spec.CRIO {
				return nil
			}
			for _, pod := range spec.KubePods {
				args := []string{t.BinDir, t.Runtime.Snapshotter, artifact.FullName(t.Cluster.KubeImage(pod)), pod}
				flags := t.Pods[pod].Args
				if manifest, _, _ := layout.Manifest(t, pod); manifest != "" {
					flags = facts.PodFlags(manifest)
				}
				for _, flag := range slices.Sorted(maps.Keys(flags)) {
					args = append(args, "--"+flag+"="+flags[flag])
				}
				if err := job.DoScript(ctx, "try-pod", nil, args...); err != nil {
					return t.Rejected(pod, err)
				}
			}
			return nil
		},
	}
}
