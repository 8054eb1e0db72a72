//go:build lab

package lab_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kubejet/kubejet/test/lab"
)

func start(t *testing.T, names ...string) (*lab.Site, []*lab.Host) {
	t.Helper()
	site, err := lab.Start(t.Context())
	check(t, err)
	t.Cleanup(func() { check(t, site.Close()) })
	hosts, err := site.Boot(t.Context(), names...)
	check(t, err)
	return site, hosts
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, host *lab.Host, script string) string {
	t.Helper()
	out, err := host.Run(t.Context(), script)
	check(t, err)
	return strings.TrimSpace(out)
}

func expect(t *testing.T, host *lab.Host, script, want string) {
	t.Helper()
	if got := run(t, host, script); got != want {
		t.Errorf("on %s, %q printed %q, want %q", host.Name, script, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

type identity struct{ hostKey, machineID, bootID string }

func identify(t *testing.T, host *lab.Host) identity {
	t.Helper()
	out := run(t, host, `ssh-keyscan -t ed25519 127.0.0.1 | cut -d ' ' -f 3; cat /etc/machine-id /proc/sys/kernel/random/boot_id`)
	fields := strings.Fields(out)
	if len(fields) != 3 {
		t.Fatalf("%s has no whole identity: %q", host.Name, out)
	}
	return identity{fields[0], fields[1], fields[2]}
}

func expectStrangers(t *testing.T, a, b identity) {
	t.Helper()
	if a.hostKey == b.hostKey || a.machineID == b.machineID || a.bootID == b.bootID {
		t.Errorf("%+v and %+v have something in common", a, b)
	}
}

// expectNewBoot checks that event leaves the same system, booted anew.
func expectNewBoot(t *testing.T, host *lab.Host, event func()) {
	t.Helper()
	before := identify(t, host)
	run(t, host, "touch /root/on-disk /run/in-memory; sync; ip route add 10.77.1.0/24 dev eth0")
	event()
	after := identify(t, host)
	if after.hostKey != before.hostKey || after.machineID != before.machineID || after.bootID == before.bootID {
		t.Errorf("went from %+v to %+v, want a new boot id and nothing else", before, after)
	}
	expect(t, host, "rm /root/on-disk; test ! -e /run/in-memory; ip route show 10.77.1.0/24", "")
}
