package main

import (
	"context"
	"fmt"
	"os"
	"slices"
)

const (
	few, many = 20, 200
	// bastion keeps sshd's default limits.
	bastion = "n204"
)

// manyHosts looks at blank hosts, directly and through one bastion. A connection that fails is a refusal, which ends the benchmark.
func (b *bench) manyHosts(ctx context.Context) (rows []row, err error) {
	t := b.newTrial(ctx, append(slices.Clone(planes), bastion)...)
	t.use(bridge+widePods, newVersion)
	ways, commands := []string{"", " behind a bastion"}, []string{"preflight", "plan"}
	name := func(command string, size int, way string) string {
		return fmt.Sprint(command, " of ", size, " hosts", way)
	}
	for _, size := range []int{few, many} {
		hosts := numbered("n", 1, size-len(planes))
		for batch := range slices.Chunk(hosts, 10) {
			t.boot(batch...)
			// All hosts draw on one user's inotify instances, and these services would take more than 1,024.
			for _, name := range batch {
				t.on(name, "systemctl stop systemd-logind dbus.socket dbus")
			}
		}
		for _, way := range ways {
			if t.list(planes, hosts); way != "" {
				t.addBastion()
			}
			// This fills the cache, and learns the host keys.
			t.kubejet("preflight")
			for range b.rounds {
				for _, command := range commands {
					t.timed(name(command, size, way), command)
				}
			}
		}
	}
	for _, way := range ways {
		for _, command := range commands {
			large, small := name(command, many, way), name(command, few, way)
			rows = append(rows, b.times(large, small, many/few), row{"the memory of " + large, small, "MB", b.megabytes[large], b.megabytes[small], many / few})
		}
	}
	return rows, t.err
}

func (t *trial) addBastion() {
	t.do(func() error {
		listed, err := os.ReadFile(t.Inventory())
		t.write("hosts.ini", string(listed)+"\n[bastion]\nbastion ansible_host="+t.site.Host(bastion).Address+"\n")
		return err
	})
}
