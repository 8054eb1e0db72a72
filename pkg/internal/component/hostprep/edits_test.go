package hostprep

import "testing"

func TestTheTimeServicesConfigGetsOnlyItsServersChanged(t *testing.T) {
	const debian = "confdir /etc/chrony/conf.d\n# pool example\npool 2.debian.pool.ntp.org iburst\nserver  a.example   iburst\nmakestep 1 3\nrtcsync"
	const want = "confdir /etc/chrony/conf.d\n# pool example\nserver  a.example   iburst\nrtcsync\nserver b.example\nmakestep 1.0 -1\n"
	for _, config := range []string{debian, want} {
		if got := withTimeServers(config, []string{"a.example iburst", "b.example"}, []string{"makestep 1.0 -1"}); got != want {
			t.Errorf("got\n%s", got)
		}
	}
}

func TestANewNameServerIsAmongTheThreeThatCount(t *testing.T) {
	const has = "domain old.example\nnameserver 169.254.25.10\nnameserver 192.0.2.1\nnameserver 192.0.2.2\noptions ndots:2"
	const want = "nameserver 169.254.25.10\nnameserver 192.0.2.53\nnameserver 192.0.2.1\nnameserver 192.0.2.2\noptions ndots:2\nsearch old.example corp.example\n"
	if got := withLookups(has, []string{"old.example", "corp.example"}, []string{"192.0.2.53"}, []string{"169.254.25.10"}); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestTheDHCPClientKeepsTheLookups(t *testing.T) {
	const want = "request routers;\nappend domain-search \"a.example\", \"b.example\";\nprepend domain-name-servers 192.0.2.53;\n"
	for _, config := range []string{"request routers;", want} {
		if got := withDHCPLookups(config, []string{"a.example", "b.example"}, []string{"192.0.2.53", "2001:db8::53"}); got != want {
			t.Errorf("got\n%s", got)
		}
	}
}
