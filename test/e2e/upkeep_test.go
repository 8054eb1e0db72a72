//go:build lab

package e2e

import (
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/kubejet/kubejet/test/cluster"
)

func (w *world) bootIDs(hosts ...string) map[string]string {
	ids := map[string]string{}
	for _, host := range hosts {
		ids[host] = w.on(host, "cat /proc/sys/kernel/random/boot_id")
	}
	return ids
}

// rebooted are those of the hosts whose boot is another than before.
func (w *world) rebooted(before map[string]string, hosts ...string) (names []string) {
	now := w.bootIDs(hosts...)
	for _, host := range hosts {
		if now[host] != before[host] {
			names = append(names, host)
		}
	}
	return names
}

// replace takes a reinstalled host back, with the key that the host itself shows.
func (w *world) replace(host string) {
	w.Helper()
	offered := regexp.MustCompile(`--host-key (SHA256:[\w+/]+)`).FindStringSubmatch(w.exits(3, words("node replace --yes "+host), "recorded:", "offered:").Stderr)[1]
	w.on(host, "for key in /etc/ssh/ssh_host_*.pub; do ssh-keygen -lf $key; done | grep -F "+offered)
	w.exits(3, words("node replace --yes --host-key SHA256:other "+host), "[ssh-host-key-changed]")
	w.kubejet("node", "replace", "--yes", "--host-key", offered, host)
}

// TestUpkeep is patch day, two operators at once, and reinstalled hosts.
func TestUpkeep(t *testing.T) {
	w := newWorld(t, threePlanes, []string{"w1", "w2"}, bridge)
	w.phase("of two installs, one proceeds", func(w *world) {
		results := make([]cluster.Result, 2)
		var runs sync.WaitGroup
		for i := range results {
			runs.Go(func() { results[i], _ = w.Workstation.Run(running, nil, "apply", "--yes") })
		}
		runs.Wait()
		if results[0].Code != 0 {
			results[0], results[1] = results[1], results[0]
		}
		w.expect(results[0], 0, "The network check passed on 5 nodes.")
		w.expect(results[1], 5, "another run holds the lock")
		w.expectWorking(w.nodes()...)
	})
	w.phase("a drain that cannot end leaves no cordon", func(w *world) {
		w.create(web)
		w.kubectl("rollout status deployment web")
		node := w.kubectl("get pods -l app=web -o jsonpath='{.items[0].spec.nodeName}'")
		result := w.watch(func(line string, _ *os.Process) {
			// The budget comes too late for the checks.
			if strings.Contains(line, node+" hooks-before: started") {
				w.kubectl("create poddisruptionbudget late --selector app=web --min-available 2")
			}
		}, "node", "reboot", node, "--yes", "-e", "drain_timeout=8s drain_retries=0 upgrade_node_pause_seconds=4")
		w.expect(result, 1, "[drain-stuck]", "pod default/web-", "budget late")
		w.expectNone("get nodes", "SchedulingDisabled")
		w.exits(0, words("node reboot --all --dry-run"), "[budget-blocks]", "default/late")
		w.kubectl("delete pdb late")
		w.exits(1, []string{"node", "reboot", node, "--yes", "--run", "echo no such package; exit 100"}, "[command-failed]", "no such package")
		w.expectNone("get nodes", "SchedulingDisabled")
	})
	w.phase("all reboot, over two windows", func(w *world) {
		w.kubectl("cordon cp3")
		reboot := []string{"node", "reboot", "--all", "--yes", "--run", "echo patched >>/root/patches"}
		before, stop := w.bootIDs(w.nodes()...), w.callWeb("cp1", "cp2")
		w.exits(6, append(reboot, "--stop-after", "10s"), "--stop-after")
		first := w.rebooted(before, w.nodes()...)
		w.equal("hosts rebooted in the first window", len(first), 1)
		between := w.bootIDs(w.nodes()...)
		w.exits(0, reboot, "The network check passed on 4 nodes.")
		stop()
		w.equal("rebooted twice", w.rebooted(between, first...), "[]")
		w.equal("rebooted", w.rebooted(before, w.nodes()...), w.nodes())
		for _, host := range w.nodes() {
			w.equal("the command on "+host, w.on(host, "cat /root/patches"), "patched")
		}
		w.equal("someone else's cordon", w.kubectl("get nodes | awk '/SchedulingDisabled/ { print $1 }'"), "cp3")
		w.kubectl("uncordon cp3")
		w.eventually(w.admin, `nodes=$(kubectl get nodes -o yaml); ! grep node.kubernetes.io/unschedulable <<<"$nodes"`)
		w.expectPlanes()
	})
	w.phase("a wiped control plane comes back", func(w *world) {
		w.admin = "cp2"
		w.kubectl("label node cp1 example.org/rack=7")
		w.kubectl("taint node cp1 example.org/noisy=yes:PreferNoSchedule")
		w.reinstall("cp1")
		w.exits(0, words("plan"), "kubejet node replace cp1")
		w.exits(3, words("node reboot cp2 --yes"), "[etcd-quorum]: cp2:")
		w.replace("cp1")
		w.equal("label and taint", w.kubectl(`get node cp1 -o yaml | grep -cE 'example.org/(rack: "7"|noisy)'`), 2)
		w.expectWorking(w.nodes()...)
		w.expectPlanes()
		w.exits(0, words("node replace cp1 --yes"), "Nothing to do.")
	})
	w.phase("a wiped worker comes back, from a workstation that never knew it", func(w *world) {
		w.reinstall("w1")
		w.forget()
		w.exits(3, words("apply --yes"), "[name-taken]: w1:", "kubejet node replace w1")
		w.interrupt(os.Kill, "w1 delete: done", "node", "replace", "w1")
		w.kubejet("node", "replace", "w1", "--yes")
		w.expectWorking("w1")
		w.expectPlanes()
	})
}
