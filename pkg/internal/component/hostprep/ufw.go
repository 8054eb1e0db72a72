package hostprep

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// ufw adds the rules that the cluster needs, and deletes kubejet's rules that it no longer needs. Neither makes ufw reload.
func ufw(t converge.Target) step.Plan {
	if !t.ManagesUFW() {
		return nil
	}
	part := converge.Part{Name: "ufw", Title: "open the cluster's ports in ufw", Unchecked: t.Dedicated(), Provides: t.Conditions(step.KernelReady, step.FirewallOpen)}
	wanted, seen := ufwRules(t), t.Seen.Firewall.UFWRules
	var commands strings.Builder
	for _, match := range wanted {
		// Adding a rule would replace the site's rule for the same traffic, so an existing rule is left alone, even one that denies.
		if !slices.ContainsFunc(seen, func(rule facts.UFWRule) bool { return rule.UFWMatch == match }) {
			part.Faults = append(part.Faults, step.Change{Action: step.Create, What: "ufw " + ufwCommand("allow", match)})
			commands.WriteString(ufwCommand("allow", match) + "\n")
		}
	}
	for _, rule := range seen {
		if rule.Ours && !slices.Contains(wanted, rule.UFWMatch) {
			part.Faults = append(part.Faults, step.Change{Action: step.Delete, What: "ufw " + ufwCommand("allow", rule.UFWMatch)})
			commands.WriteString(ufwCommand("delete allow", rule.UFWMatch) + "\n")
		}
	}
	part.Activate = func(ctx context.Context, job *step.Job) error {
		return job.DoScript(ctx, "ufw", strings.NewReader(commands.String()))
	}
	return part.Plan(t)
}

const ufwAny = "any"

// ufwRules is the traffic that has to reach the host, or pass through it.
func ufwRules(t converge.Target) (rules []facts.UFWMatch) {
	for _, pods := range t.Cluster.Network.PodPrefixes() {
		anywhere := familyOf(pods)
		for _, port := range t.Cluster.PortsOf(t.Node) {
			// ufw has no name for IPIP. Calico accepts that from the cluster's nodes by a rule of its own.
			if port.Number != "" {
				rules = append(rules, facts.UFWMatch{Protocol: port.Protocol, Port: strings.Replace(port.Number, "-", ":", 1), From: anywhere, To: anywhere})
			}
		}
		if !t.Dedicated() {
			rules = append(rules, allBetween(pods, anywhere, false), allBetween(pods, anywhere, true), allBetween(anywhere, pods, true))
		}
	}
	for _, services := range t.ExposedRanges() {
		rules = append(rules, allBetween(familyOf(services), services, false))
	}
	return rules
}

func allBetween(from, to netip.Prefix, routed bool) facts.UFWMatch {
	return facts.UFWMatch{Routed: routed, Protocol: ufwAny, Port: ufwAny, From: from, To: to}
}

// familyOf returns the prefix that covers the whole address family of prefix: 0.0.0.0/0 or ::/0.
func familyOf(prefix netip.Prefix) netip.Prefix { return netip.PrefixFrom(prefix.Addr(), 0).Masked() }

// ufwCommand is what follows "ufw" on a command line.
func ufwCommand(verb string, match facts.UFWMatch) string {
	command := verb + " from " + match.From.String() + " to " + match.To.String()
	if match.Routed {
		command = "route " + command
	}
	if match.Port != ufwAny {
		command += " port " + match.Port + " proto " + match.Protocol
	}
	return command
}
