//go:build lab && labvm

package lab_test

import "testing"

// Three boots under software emulation take minutes, hence a build tag of its own.
func TestVM(t *testing.T) {
	_, hosts := start(t, "vm1", "w1")
	ctx, vm := t.Context(), hosts[0]

	expectStrangers(t, identify(t, vm), identify(t, hosts[1]))
	expect(t, vm, `hostname; stat -fc %T /sys/fs/cgroup; swapon --noheadings --show=NAME; command -v ipset
		compgen -c python || grep -E '^(overlay|br_netfilter|ip_vs) ' /proc/modules || true`,
		"vm1\ncgroup2fs\n/swapfile\n/usr/sbin/ipset")
	expectNewBoot(t, vm, func() { check(t, vm.Reboot(ctx)) })
	expectNewBoot(t, vm, func() {
		check(t, vm.PowerOff(ctx))
		check(t, vm.PowerOn(ctx))
	})
}
