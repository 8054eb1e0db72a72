package probe

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// These patterns match the rules of both iptables and nft.
var (
	inputDenied = regexp.MustCompile(`^:INPUT DROP|^-A INPUT -j (DROP|REJECT)|hook input .*policy drop`)
	ruleSource  = regexp.MustCompile(`(?:-s|saddr) ([0-9a-f.:/]+)`)
	rulePort    = regexp.MustCompile(`[ds]port|icmp`)
	ruleName    = regexp.MustCompile(`--match-set|--src-range|saddr [@{]|(-i|iifname|iif) (\{|@|"?(cali|cni|lxc|cilium|flannel|tunl|vxlan))|! -i |iif(name)? !=`)
)

func parseFirewall(seen sections) facts.Firewall {
	firewall := facts.Firewall{TrustedSources: strings.Fields(strings.Join(seen["trusted-sources"], " ")), UFW: len(seen["ufw"]) > 0}
	for _, line := range seen["ufw"] {
		if rule, plain := parseUFWRule(strings.Fields(line)); plain {
			firewall.UFWRules = append(firewall.UFWRules, rule)
		}
	}
	for _, line := range seen["input-rules"] {
		source := ruleSource.FindStringSubmatch(line)
		switch {
		case inputDenied.MatchString(line):
			firewall.DeniesInput = true
		case rulePort.MatchString(line):
		case ruleName.MatchString(line):
			firewall.AcceptsByName = true
		case source != nil:
			firewall.AcceptedSources = append(firewall.AcceptedSources, prefix(source[1]))
		}
	}
	return firewall
}

// parseUFWRule reads ufw's own record of a rule: action, protocol, port, destination, source port, source, direction and comment.
// A rule for a source port, a link, an application or outgoing traffic is not plain, and never one that kubejet would add.
func parseUFWRule(words []string) (rule facts.UFWRule, plain bool) {
	if len(words) < 7 || words[4] != "any" || words[6] != "in" {
		return rule, false
	}
	return facts.UFWRule{
		UFWMatch: facts.UFWMatch{Routed: strings.HasPrefix(words[0], "route:"), Protocol: words[1], Port: words[2], To: prefix(words[3]), From: prefix(words[5])},
		Ours:     slices.Contains(words, "comment="+hex.EncodeToString([]byte(spec.UFWComment))),
	}, true
}
