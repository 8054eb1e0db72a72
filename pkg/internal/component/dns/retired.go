package dns

import (
	"fmt"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// retired maps each name server that was installed and is now off to its workload, or to "" once that is deleted.
func retired(s converge.Scope) map[string]string {
	found := map[string]string{}
	for name, wanted := range map[string]bool{coreDNSName: s.Cluster.DNS.Managed, cacheName: s.Cluster.DNS.Cache != nil} {
		if wanted || s.Site.API == nil {
			continue
		}
		for _, object := range s.Site.API.Parts[name].Objects {
			if kind, _, _ := strings.Cut(object.Name, " "); kind == "DaemonSet" || kind == "Deployment" {
				if found[name] = ""; object.Live != "" {
					found[name] = strings.ToLower(kind) + " " + name
				}
			}
		}
	}
	return found
}

// Retired warns of each name server that is off and still runs.
func Retired(s converge.Scope) (warnings []*fail.Problem) {
	workloads := retired(s)
	for _, name := range []string{coreDNSName, cacheName} {
		if workloads[name] != "" {
			warnings = append(warnings, &fail.Problem{
				ID: "dns-retired", Cause: name + " is off in the inventory, and stays because the pods that started with it still ask it",
				Next: fmt.Sprintf("Once they have all been restarted, run `kubectl -n kube-system delete %s` and `kubejet apply`.", workloads[name]),
			})
		}
	}
	return warnings
}

func planRetired(s converge.Scope) (plan step.Plan) {
	workloads := retired(s)
	for _, name := range []string{coreDNSName, cacheName} {
		if workload, was := workloads[name]; was && workload == "" {
			plan = append(plan, converge.Removal(s, name, "take out what is left of "+name)...)
		}
	}
	return plan
}
