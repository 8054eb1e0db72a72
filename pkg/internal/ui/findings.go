package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// Findings renders each of the doctor's findings once, with all the hosts that have it, and a count.
func Findings(found []doctor.Finding, width int) string {
	var out strings.Builder
	for _, each := range gather(found, func(f doctor.Finding) (string, string) { return f.Host, findingText(f, width) }) {
		label, rest, _ := strings.Cut(each.text, ": ")
		headline, rest, _ := strings.Cut(rest, "\n")
		head := lists.NonZero([]string{label, hostList(each.hosts), headline})
		fmt.Fprintf(&out, "%s\n%s\n", Wrap(strings.Join(head, ": "), width), rest)
	}
	faults := doctor.Faults(found)
	if faults == 0 {
		out.WriteString("No faults")
	} else {
		out.WriteString(Count(faults, "fault"))
	}
	if len(found) > faults {
		out.WriteString(", " + Count(len(found)-faults, "warning"))
	}
	return out.String() + ".\n"
}

func findingText(f doctor.Finding, width int) string {
	label := map[doctor.Severity]string{doctor.Fault: "Fault", doctor.Warning: "Warning"}[f.Severity]
	lines := []string{fmt.Sprintf("%s [%s]: %s", label, f.ID, f.Cause)}
	if f.Evidence != "" {
		lines = append(lines, Indent(f.Evidence, "    "))
	}
	lines = append(lines, "  "+Wrap("Effect: "+f.Meaning, width))
	var symptoms []string
	for _, each := range gather(f.Symptoms, func(symptom doctor.Finding) (string, string) { return symptom.Host, symptom.ID }) {
		if hosts := slices.Compact(each.hosts); len(hosts) > 1 || len(hosts) == 1 && hosts[0] != f.Host {
			each.text += " (" + hostList(hosts) + ")"
		}
		symptoms = append(symptoms, each.text)
	}
	if len(symptoms) > 0 {
		lines = append(lines, "  "+Wrap("It also causes: "+strings.Join(symptoms, ", "), width))
	}
	return strings.Join(append(lines, "  "+Wrap("Next: "+f.Next, width)), "\n") + "\n"
}
