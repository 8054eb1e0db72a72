package facts

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// This file reads and edits the list of servers in the config of nginx or HAProxy.

// serverLine is one upstream. HAProxy's has a name before the address.
var serverLine = regexp.MustCompile(`(?m)^([ \t]*server[ \t]+)(\S+[ \t]+)?([\d.]+:\d+)(.*\n)`)

// ProxyServers are those that a config lists, in order of their addresses.
func ProxyServers(config string) (servers []netip.AddrPort) {
	for _, line := range serverLine.FindAllStringSubmatch(config+"\n", -1) {
		server, _ := netip.ParseAddrPort(line[3]) // an invalid address matches no control plane
		servers = append(servers, server)
	}
	return slices.SortedFunc(slices.Values(servers), netip.AddrPort.Compare)
}

// WithProxyServers keeps the lines of the servers that stay, and gives each new one the form of the first.
func WithProxyServers(config string, servers []netip.AddrPort) string {
	first := serverLine.FindStringSubmatchIndex(config)
	if first == nil {
		return config
	}
	form, lacking := serverLine.FindStringSubmatch(config), slices.Clone(servers)
	kept := serverLine.ReplaceAllStringFunc(config[first[0]:], func(line string) string {
		server, _ := netip.ParseAddrPort(serverLine.FindStringSubmatch(line)[3]) // a line with an invalid address is dropped
		lacking = slices.DeleteFunc(lacking, func(other netip.AddrPort) bool { return other == server })
		if !slices.Contains(servers, server) {
			return ""
		}
		return line
	})
	var added strings.Builder
	for _, server := range lacking {
		name := ""
		if form[2] != "" {
			name = server.Addr().String() + " "
		}
		added.WriteString(form[1] + name + server.String() + form[4])
	}
	return config[:first[0]] + added.String() + kept
}
