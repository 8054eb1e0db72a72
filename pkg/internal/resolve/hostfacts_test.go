package resolve

import (
	"net/netip"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

func TestASecondAddressOfALinkIsAFactToo(t *testing.T) {
	site := seenSite("x86_64")
	site.Hosts["w1"].DefaultAddress = netip.MustParseAddr("192.0.2.22")
	for _, prefix := range []string{"192.0.2.21/24", "192.0.2.22/24"} {
		site.Hosts["w1"].Addresses = append(site.Hosts["w1"].Addresses, facts.Address{Link: "eth0", Prefix: netip.MustParsePrefix(prefix)})
	}
	_, node := wanted(t, load(t, `
node_labels:
  all: "{{ ansible_all_ipv4_addresses | join('_') }}"
  first: "{{ ansible_eth0.ipv4.address }}"
  routed: "{{ ansible_default_ipv4.address }}"
`).Resolver(site, false), "w1")
	expectEqual(t, "labels", node.Labels, map[string]string{"all": "192.0.2.21_192.0.2.22", "first": "192.0.2.21", "routed": "192.0.2.22"})
}
