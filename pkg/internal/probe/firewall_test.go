package probe

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

func TestParseFirewall(t *testing.T) {
	network := netip.MustParsePrefix
	for rules, want := range map[string]facts.Firewall{
		":INPUT ACCEPT [0:0]": {},
		":INPUT DROP [0:0]\n-A INPUT -i lo -j ACCEPT\n-A INPUT -s 10.0.0.0/8 -p tcp -m tcp --dport 22 -j ACCEPT": {DeniesInput: true},
		"-A INPUT -s 10.233.64.0/18 -j ACCEPT\n-A INPUT -j REJECT --reject-with icmp-host-prohibited":            {DeniesInput: true, AcceptedSources: []netip.Prefix{network("10.233.64.0/18")}},
		"type filter hook input priority filter; policy drop;\nip saddr 192.0.2.9 accept":                        {DeniesInput: true, AcceptedSources: []netip.Prefix{network("192.0.2.9/32")}},
		"type filter hook input priority filter; policy drop;\niifname \"cali*\" accept":                         {DeniesInput: true, AcceptsByName: true},
		":INPUT DROP [0:0]\n-A INPUT -m set --match-set pods src -j ACCEPT":                                      {DeniesInput: true, AcceptsByName: true},
	} {
		got := parseFirewall(sections{"input-rules": strings.Split(rules, "\n")})
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Prefix{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", rules, diff)
		}
	}
}

func TestParseUFWsRules(t *testing.T) {
	anywhere, pods := netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("10.233.64.0/18")
	got := parseFirewall(sections{"ufw": {
		"on",
		"allow tcp 22 0.0.0.0/0 any 0.0.0.0/0 OpenSSH - in",
		"allow tcp 25 0.0.0.0/0 any 0.0.0.0/0 out",
		"allow any any 0.0.0.0/0 any 0.0.0.0/0 in_eth1",
		"deny tcp 10250 0.0.0.0/0 any 0.0.0.0/0 in",
		"route:allow any any 0.0.0.0/0 any 10.233.64.0/18 in comment=6b7562656a6574",
	}})
	want := facts.Firewall{UFW: true, UFWRules: []facts.UFWRule{
		{UFWMatch: facts.UFWMatch{Protocol: "tcp", Port: "10250", From: anywhere, To: anywhere}},
		{UFWMatch: facts.UFWMatch{Routed: true, Protocol: "any", Port: "any", From: pods, To: anywhere}, Ours: true},
	}}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Prefix{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
