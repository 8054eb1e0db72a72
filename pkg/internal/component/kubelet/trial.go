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
	flags, config := layout.Settings(t)
	return trial(t, "kubelet", "try the kubelet's settings", append(flags, gateFlags(config)...))
}

// ProxyTrial tries the feature gates in kube-proxy's config, if it has any. The kubelet of the same release knows the same gates, and needs no container.
func ProxyTrial(t converge.Target, config []byte) step.Plan {
	flags := gateFlags(config)
	if len(flags) == 0 {
		return nil
	}
	return step.Plan{trial(t, "kube-proxy", "try kube-proxy's feature gates", flags)}
}

func trial(t converge.Target, component, title string, flags []string) step.Step {
	return step.Step{
		Name: "try-" + component + "-" + t.Cluster.Version.Line(), Host: t.Name, Title: title + " with " + t.Cluster.Version.String(),
		Requires: t.Conditions(step.FilesStaged), Provides: t.Conditions(step.TrialsPassed),
		Run: func(ctx context.Context, job *step.Job) error {
			return t.TryProgram(ctx, job, component, t.Programs.Kubelet, nil, flags...)
		},
	}
}

func gateFlags(written []byte) (flags []string) {
	var config struct {
		Gates map[string]bool `json:"featureGates"`
	}
	_ = yaml.Unmarshal(written, &config) // the program itself reports an invalid config
	for _, gate := range slices.Sorted(maps.Keys(config.Gates)) {
		flags = append(flags, fmt.Sprintf("--feature-gates=%s=%t", gate, config.Gates[gate]))
	}
	return flags
}
