package preflight

import (
	"fmt"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// EndOfLife warns when the wanted Kubernetes or containerd version no longer gets security fixes.
func EndOfLife(cluster *spec.Cluster, now time.Time) []*fail.Problem {
	var ended, variables []string
	for _, project := range []struct{ name, variable string }{{"Kubernetes", "kube_version"}, {"containerd", "containerd_version"}} {
		version, _ := spec.ParseVersion(cluster.Versions[project.variable]) // an unknown one has no date
		if day := catalogue.EndOfLife(project.variable, version); !day.IsZero() && now.After(day) {
			ended = append(ended, fmt.Sprintf("%s %s since %s", project.name, version.Line(), day.Format(time.DateOnly)))
			variables = append(variables, project.variable)
		}
	}
	if len(ended) == 0 {
		return nil
	}
	return []*fail.Problem{{
		ID: "end-of-life", Cause: "no security fixes come for " + strings.Join(ended, ", or for "),
		Next: "This stops nothing. Plan to move " + strings.Join(variables, " and ") + " to a newer release.",
	}}
}
