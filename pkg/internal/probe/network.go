package probe

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

// after is the word that follows a keyword in the output of ip.
func after(words []string, keyword string) string {
	if i := slices.Index(words, keyword); i >= 0 && i+1 < len(words) {
		return words[i+1]
	}
	return ""
}

// prefix parses a CIDR, and also the bare address and the word "default" that ip prints.
func prefix(text string) netip.Prefix {
	if text == "default" {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	parsed, _ := netip.ParsePrefix(text)
	return parsed
}

var listener = regexp.MustCompile(`^\S+\s+\d+\s+\d+\s+\S+:(\d+)\s+\S+(?:.*users:\(\("([^"]*)")?`)

func parseNetwork(seen sections) facts.Network {
	network, system := facts.Network{Listening: map[int]string{}}, seen.pairs("system")
	network.DefaultAddress, _ = netip.ParseAddr(system["default-address"])
	network.DefaultAddress6, _ = netip.ParseAddr(system["default-address6"])
	network.HostsEntry, network.Firewall = system["hosts-entry"], parseFirewall(seen)
	network.AdvertisedLink = system["advertised-link"]
	mtus, macs := map[string]int{}, map[string]string{}
	for _, line := range seen["links"] {
		words := strings.Fields(line)
		mtus[words[0]], macs[words[0]] = number(after(words, "mtu")), after(words, "link/ether")
	}
	for _, line := range seen["addresses"] {
		if words := strings.Fields(line); len(words) > 3 {
			network.Addresses = append(network.Addresses, facts.Address{Link: words[1], Prefix: prefix(words[3]), MTU: mtus[words[0]], MAC: macs[words[0]]})
		}
	}
	for i, line := range slices.Concat(seen["routes"], seen["routes6"]) {
		words := strings.Fields(line)
		if i >= len(seen["routes"]) && words[0] == "default" {
			words[0] = "::/0"
		}
		if to := prefix(words[0]); to.IsValid() {
			via, _ := netip.ParseAddr(after(words, "via"))
			network.Routes = append(network.Routes, facts.Route{To: to, Via: via, Link: after(words, "dev"), Protocol: after(words, "proto")})
		}
	}
	for _, line := range seen["listening"] {
		if match := listener.FindStringSubmatch(line); match != nil {
			network.Listening[number(match[1])] = cmp.Or(match[2], "another program")
		}
	}
	network.ResolvConf, network.Resolvers = "/etc/resolv.conf", addresses(seen["resolvers"])
	network.SearchDomains = strings.Fields(strings.Join(seen["search"], " "))
	if upstreams := addresses(seen["resolved-upstreams"]); len(upstreams) > 0 && slices.ContainsFunc(network.Resolvers, netip.Addr.IsLoopback) {
		network.ResolvConf, network.Resolvers = "/run/systemd/resolve/resolv.conf", upstreams
	}
	return network
}

func addresses(lines []string) (parsed []netip.Addr) {
	for _, line := range lines {
		if address, err := netip.ParseAddr(strings.TrimSpace(line)); err == nil {
			parsed = append(parsed, address)
		}
	}
	return parsed
}
