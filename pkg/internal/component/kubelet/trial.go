package kubelet

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Trial has a later release's kubelet parse the node's flags and feature gates. Nothing starts.
func Trial(t converge.Target, layout Layout) step.Step {
	args, written := layout.Settings(t)
	var config struct {
		Gates map[string]bool `json:"featureGates"`
	}
	_ = yaml.Unmarshal(written, &config) // the kubelet itself reports an invalid config
	for _, gate := range slices.Sorted(maps.Keys(config.Gates)) {
		args = append(args, fmt.Sprintf("--feature-gates=%s=%t", gate, config.Gates[gate]))
	}
	return step.Step{
		Name: "try-kubelet-" + t.Cluster.Version.Line(), Host: t.Name, Title: "try the kubelet's settings with " + t.Cluster.Version.String(),
		Requires: t.Conditions(step.FilesStaged), Provides: t.Conditions(step.TrialsPassed),
		Run: func(ctx context.Context, job *step.Job) error {
			return t.TryProgram(ctx, job, t.Programs.Kubelet, nil, args...)
		},
	}
}
