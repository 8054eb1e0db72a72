package preflight

import (
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// RemakeID is the ID of the check that evicted pods can be created again.
const RemakeID = "pods-not-remade"

// Drain refuses to take down a node whose pods could not be made again, and says what else its drain would do.
// A budget does not refuse it: operators such as Longhorn's lift theirs once the node is cordoned.
func Drain(workloads *facts.Workloads, node string, waived []string) (findings Findings) {
	if lines := notes(workloads.Refused, node); lines != "" {
		problem := refusal(RemakeID, node, "these pods could not be created again after they stop:",
			"Correct what the lines above name. Give a webhook two replicas on different nodes, or have it skip its own namespace and kube-system.")
		problem.Detail = lines
		findings.Waive(problem, waived)
	}
	warn := func(all []facts.NodeNote, id, cause, next string) {
		if lines := notes(all, node); lines != "" {
			findings.Warnings = append(findings.Warnings, &fail.Problem{ID: id, Host: node, Cause: cause, Detail: lines, Next: next})
		}
	}
	warn(workloads.Blocked, "budget-blocks", "its drain has to wait for these, and gives up after drain_timeout:",
		"Ask the application's owner to add a replica or to relax its PodDisruptionBudget. Some storage operators do that by themselves.")
	warn(workloads.Stopping, "workloads-stop", "these applications will be down until their pods have started again:", "Tell their owners.")
	warn(workloads.Ownerless, "pods-ownerless", "these pods have no owner to start them elsewhere, so they stay on the node and stop with it:", "Tell whoever made them.")
	return findings
}
