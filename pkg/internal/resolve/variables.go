package resolve

import (
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Purpose is what variables are checked for. A setting that does not concern it does not block it.
type Purpose int

// Reviewing is `inventory check`, Applying is for a whole cluster, and Joining for new workers alone.
const (
	Reviewing Purpose = iota
	Applying
	Joining
)

// CheckVariables refuses the settings of these hosts that kubejet cannot honour.
func (inv *Inventory) CheckVariables(names []string, purpose Purpose) (warnings []*fail.Problem, err error) {
	if purpose == Reviewing {
		return nil, nil
	}
	var problems []*fail.Problem
	for _, name := range names {
		r := inv.reader(inv.source.Host(name))
		if plugin := r.text("kube_network_plugin"); !slices.Contains([]string{spec.Bridge, spec.Flannel, spec.OwnCNI, spec.NoNetwork}, plugin) {
			r.invalid("kube_network_plugin", fmt.Sprintf("is %s, which this version cannot install", plugin), "Use flannel, bridge, cni or none.")
		}
		problems = append(problems, r.problems...)
	}
	return nil, fail.Join(fail.Distinct(problems))
}
