package preflight

import (
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// Removal checks that each named node is what the user takes it for, and that nothing is lost unasked.
func Removal(site *facts.Site, workloads *facts.Workloads, names []string, dead, acceptDataLoss bool) (findings Findings) {
	for _, name := range names {
		seen, node := site.Hosts[name], site.Node(name)
		var stranger *fail.Problem
		if seen != nil {
			stranger = Stranger(site, name)
		}
		member := seen != nil && stranger == nil && seen.Joined()
		switch {
		case dead && (workloads.Alive[name] || member):
			findings.Refuse(refusal("not-dead", name, "it is alive, and --dead would start its pods elsewhere while they still run here",
				"Run the command without --dead, or switch the host off first."))
		case dead:
		case stranger != nil:
			findings.Refuse(stranger)
		case seen != nil && (seen.Founders != "" || node != nil && !isHostOf(node, seen)):
			findings.Refuse(refusal("wrong-host", name, "the host at its address is not the one that this Node runs on",
				"Check its address in the inventory. If the node's own host is gone for good, add --dead."))
		}
		if blocked := notes(workloads.Blocked, name); blocked != "" && !dead {
			problem := refusal("budget-blocks", name, "it cannot be drained", "Have the application's owner add a replica or relax the budget.")
			problem.Detail = blocked
			findings.Refuse(problem)
		}
		if atRisk := notes(workloads.AtRisk, name); atRisk != "" {
			problem := refusal("data-at-risk", name, "these are lost with the node:", "Move what is needed, then add --accept-data-loss.")
			if problem.Detail = atRisk; acceptDataLoss {
				problem.Next = ""
				findings.Warnings = append(findings.Warnings, problem)
			} else {
				findings.Refuse(problem)
			}
		}
	}
	return findings
}

// isHostOf goes by the address too, since clones share a machine id.
func isHostOf(node *facts.Node, host *facts.Host) bool {
	_, hasAddress := host.LinkOf(node.Address)
	return (node.MachineID == "" || node.MachineID == host.MachineID) && (hasAddress || !node.Address.IsValid())
}

func notes(all []facts.NodeNote, node string) string {
	var lines []string
	for _, note := range all {
		if note.Node == node {
			lines = append(lines, note.Text)
		}
	}
	return strings.Join(lines, "\n")
}
