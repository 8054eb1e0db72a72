//go:build lab

package e2e

import (
	"fmt"
	"regexp"
	"testing"
)

// renumber switches the hosts off, gives each an address that is so much higher, boots them, and puts that into the inventory.
func (w *world) renumber(by int, names ...string) {
	for _, name := range names {
		w.check(site.Host(name).Renumber(running, site.Host(name).Number+by))
	}
	w.boot(names...)
	w.list(w.planes, w.workers)
}

// expectMoved looks for the old addresses in the hosts' files and certificates, and in etcd's member list.
func (w *world) expectMoved(by int, names ...string) {
	w.Helper()
	for _, name := range names {
		old := fmt.Sprintf(`10\.77\.0\.%d\b`, site.Host(name).Number-by)
		w.equal("the address of "+name, w.kubectl("get node "+name+" -o jsonpath='{.status.addresses[0].address}'"), site.Host(name).Address)
		w.equal("the old address in etcd", regexp.MustCompile(old).FindString(w.etcdctl("member list")), "")
		w.expectNone("get configmaps -A -o yaml", old)
		w.equal("files with the old address on "+name, w.on(name, `grep -rlsE '`+old+`' /etc/kubernetes /etc/etcd.env /etc/nginx /etc/kubejet /var/lib/kubelet/*.* /var/lib/kubejet/moves || true
			iptables -t nat -S | grep MOVES || true`), "")
	}
	w.expectWorking(w.nodes()...)
	w.expectSecrets("kept")
	w.kubejet("certs", "check")
	w.expectPlanes()
}

func TestMoves(t *testing.T) { moves(t, plainly) }

func TestKillMoves(t *testing.T) { moves(t, matrix{every: 1}.run) }

func moves(t *testing.T, drive driver) {
	onBothLayouts(t, "", func(w *world) {
		worker := w.workers[0]
		w.keepSecret("kept")
		w.exits(0, words("doctor"), "No faults.")
		w.phase("a worker", func(w *world) {
			w.renumber(100, worker)
			w.exits(4, words("doctor"), "[address-changed]", "kubejet apply")

			w.on(worker, "cp /etc/machine-id /root/id; printf '%032d\\n' 7 >/etc/machine-id")
			w.exits(3, words("apply --yes"), "[not-the-same-host]", "machine id")
			w.on(worker, "cat /root/id >/etc/machine-id; cp -a /etc/ssh /root/ssh; rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh")
			w.here("ssh-keygen -f home/.ssh/known_hosts -R " + site.Host(worker).Address)
			w.exits(3, words("apply --yes"), "[not-the-same-host]", "SSH host key")
			w.on(worker, "rm /etc/ssh/ssh_host_*; cp -a /root/ssh/. /etc/ssh; systemctl restart ssh")
			w.here("ssh-keygen -f home/.ssh/known_hosts -R " + site.Host(worker).Address)

			drive(w, "apply")
			w.expectMoved(100, worker)
		})
		w.phase("the only control plane", func(w *world) {
			w.renumber(100, w.admin)
			drive(w, "apply")
			w.expectMoved(100, w.admin)
		})
	})
}

// TestShippedSite gives five hosts new addresses while they are off, and then one control plane another.
func TestShippedSite(t *testing.T) { shipSite(t, "", plainly) }

func TestShippedSiteWithHostEtcd(t *testing.T) { shipSite(t, hostEtcd, matrix{every: 3}.run) }

func shipSite(t *testing.T, vars string, drive driver) {
	w := newWorld(t, threePlanes, []string{"w1", "w2"}, vars)
	w.useCalico()
	w.kubejet("apply", "--yes")
	w.expectWorking(w.nodes()...)
	members := w.etcdctl("member list | cut -d, -f1")
	w.keepSecret("kept")
	w.phase("all at once", func(w *world) {
		w.powerOff(w.nodes()...)
		w.renumber(100, w.nodes()...)
		w.exits(4, words("doctor"), "[address-changed]")
		drive(w, "apply")
		w.expectMoved(100, w.nodes()...)
	})
	w.phase("one control plane of three", func(w *world) {
		stop := w.writeThrough("w1")
		w.renumber(50, "cp2")
		drive(w, "apply")
		stop()
		w.expectMoved(50, "cp2")
	})
	w.equal("etcd's members", w.etcdctl("member list | cut -d, -f1"), members)
}
