package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var errorLine = regexp.MustCompile(`^[EF]\d{4} |(?i)\b(error|fatal|emerg|alert|panic|failed)\b`)

// log is the end of a log, or of its errors if it has any.
func (p patient) log(name string) string {
	const shown, width = 3, 300
	lines := lists.Filter(p.Logs[name], func(line string) bool { return errorLine.MatchString(line) })
	if len(lines) == 0 {
		lines = slices.Clone(p.Logs[name])
	}
	if len(lines) == 0 {
		return name + " has left no log"
	}
	lines = lines[max(0, len(lines)-shown):]
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.*s", width, Scrub(line))
	}
	return strings.Join(lines, "\n")
}

// firewallSeen is the prefix of evidence that a firewall rule dropped packets. Only with such evidence does a finding's advice blame the
// firewall.
const firewallSeen = "the firewall of "

// drops are the firewall's rules that hold one of the words, and have dropped something.
func (p patient) drops(words ...string) string {
	rules := lists.Reject(p.Drops, func(rule string) bool {
		return !slices.ContainsFunc(strings.Fields(rule), func(word string) bool { return slices.Contains(words, word) })
	})
	if len(rules) == 0 {
		return ""
	}
	return firewallSeen + p.Name + " has: " + strings.Join(rules[:min(3, len(rules))], "; ")
}

func (p patient) whyDown(pod string) string {
	if manifest := spec.ManifestDir + "/" + pod + ".yaml"; p.Seen.Text(manifest) == "" && (pod != spec.Etcd || !p.Site.HostEtcd) {
		return manifest + " is missing"
	}
	return p.log(pod)
}

// some lists up to five of the names, and counts the rest.
func some(names []string) string {
	const most = 5
	if names = lists.Unique(names); len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
