package preflight

import (
	"cmp"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// Removal checks that each named node is the host that the user means, or really is dead, and that no data is lost without --accept-data-loss.
func Removal(site *facts.Site, workloads *facts.Workloads, names []string, dead, acceptDataLoss bool) (findings Findings) {
	for _, name := range names {
		problem := wrongHost(site, name)
		if dead {
			problem = alive(site, workloads, name)
		}
		if problem != nil {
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

// wrongHost refuses to clean a host that is not the one on which the named node runs.
func wrongHost(site *facts.Site, name string) *fail.Problem {
	seen, node := site.Hosts[name], site.Node(name)
	if seen == nil {
		return nil
	}
	if problem := cmp.Or(Untouchable(site, name), Unvouched(site, name), impostor(site, name), OtherRuntime(site, name)); problem != nil {
		return problem
	}
	// A control plane's list of initial etcd members includes its own name.
	if (seen.InitialMembers == "" || strings.Contains(","+seen.InitialMembers, ","+name+"=")) && (node == nil || isHostOf(node, seen)) {
		return nil
	}
	return refusal("wrong-host", name, "the host at its address is not the one that this Node runs on",
		"Check its address in the inventory. If the node's own host is gone for good, add --dead.")
}

func alive(site *facts.Site, workloads *facts.Workloads, name string) *fail.Problem {
	seen, node, failure := site.Hosts[name], site.Node(name), site.Unreachable[name]
	member := seen != nil && (seen.Joined() || seen.Health.Etcd) && wrongHost(site, name) == nil
	// A host that only refuses our login still runs its pods.
	lockedOut := node != nil && node.Ready && failure != nil && !fail.Is(failure, "ssh-unreachable")
	if !workloads.Alive[name] && !member && !lockedOut {
		return nil
	}
	return refusal("not-dead", name, "it is alive, and --dead would start its pods elsewhere while they still run here",
		"Run the command without --dead. Or switch the host off, and wait until `kubejet status` shows it NotReady.")
}

// isHostOf reports whether the Node runs on the host. It compares the address as well as the machine ID, since clones share a machine ID.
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
