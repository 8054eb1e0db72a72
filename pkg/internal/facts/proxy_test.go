package facts

import (
	"cmp"
	"net/netip"
	"testing"
)

func TestRelist(t *testing.T) {
	servers := []netip.AddrPort{netip.MustParseAddrPort("10.0.0.1:6443"), netip.MustParseAddrPort("10.0.0.3:6443")}
	for config, want := range map[string]string{
		"{\n  server 10.0.0.3:6443;\n  server 10.0.0.1:6443;\n}\n  server {\n":                             "",
		"{\n  server 10.0.0.1:6443;\n  server 10.0.0.2:6443;\n}\n  server {\n    listen 127.0.0.1:6443;\n": "{\n  server 10.0.0.3:6443;\n  server 10.0.0.1:6443;\n}\n  server {\n    listen 127.0.0.1:6443;\n",
		"backend\n  server cp1 10.0.0.1:6443 check\n":                                                      "backend\n  server 10.0.0.3 10.0.0.3:6443 check\n  server cp1 10.0.0.1:6443 check\n",
	} {
		if got := WithProxyServers(config, servers); got != cmp.Or(want, config) {
			t.Errorf("%q became %q", config, got)
		}
	}
}
