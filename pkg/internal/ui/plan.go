package ui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

var signs = map[step.Action]string{step.Create: "+", step.Update: "~", step.Delete: "-", step.Repair: "!"}

// Detail is how much of a plan is shown.
type Detail int

// Brief leaves out the diffs and, of an install, the steps. Full has both, and Verbose also cuts none of the summary's lists.
const (
	Brief Detail = iota
	Full
	Verbose
)

// Review is all that a user reads before a run: the steps, and below them the summary, which so stays on the screen.
func Review(proposal *engine.Proposal, impact engine.Impact, detail Detail, width int) string {
	if proposal.Idle() {
		return Steps(proposal, Brief, width)
	}
	steps := ""
	if proposal.Identity != "" || detail > Brief {
		steps = Steps(proposal, detail, width) + "\n"
	}
	return steps + Impact(impact, proposal.Identity, width, detail == Verbose) + "\n" + Total(proposal)
}

// Steps renders each step once, with all the hosts on which it is the same, in an order in which the steps can run. The later stages follow in words.
func Steps(proposal *engine.Proposal, detail Detail, width int) string {
	if proposal.Idle() {
		return "Nothing to do.\n"
	}
	var out strings.Builder
	if proposal.Identity != "" {
		out.WriteString(Wrap("Changes to "+strings.TrimSuffix(proposal.Identity+", "+proposal.Title, ", ")+":", width) + "\n\n")
	}
	plan := proposal.Steps()
	order, _ := run.Order(plan) // running a plan that has no order fails by itself
	isCleanup := func(i int) bool { return plan[i].Cleanup }
	order = append(lists.Reject(order, isCleanup), lists.Filter(order, isCleanup)...)
	for _, each := range gather(order, func(i int) (string, string) { return plan[i].Host, stepText(plan[i], detail) }) {
		fmt.Fprintf(&out, "%s: %s", cmp.Or(hostList(each.hosts), "cluster"), each.text)
	}
	for i, stage := range proposal.Outlook() {
		if i == 0 {
			out.WriteString("\nThen, each planned when its turn comes:\n")
		}
		fmt.Fprintf(&out, "%3d. %s\n", i+1, Hanging(stage, 5, width))
	}
	return out.String()
}

func stepText(each step.Step, detail Detail) string {
	text := each.Title
	if each.Restarts != "" {
		text += " (restarts " + each.Restarts + ")"
	}
	text += "\n"
	for _, change := range each.Changes {
		text += "  " + signs[change.Action] + " " + change.What + "\n"
		if change.Diff != "" && detail > Brief {
			text += Indent(change.Diff, "      ") + "\n"
		}
	}
	return text
}

// Total is a plan's last line, with its hash.
func Total(proposal *engine.Proposal) string {
	total := Count(len(proposal.Steps()), "step")
	if hosts := lists.Unique(lists.NonZero(lists.Map(proposal.Steps(), func(each step.Step) string { return each.Host }))); len(hosts) > 0 {
		total += " on " + Count(len(hosts), "host")
	}
	if stages := len(proposal.Outlook()); stages > 0 {
		total += ", then " + Count(stages, "stage")
	}
	return fmt.Sprintf("Plan %s: %s.\n", proposal.Hash(), total)
}
