//go:build lab

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (w *world) backUp() string {
	w.Helper()
	file := filepath.Join(w.Dir, "backup.tar.gz")
	w.exits(0, []string{"etcd", "backup", file}, "Saved and verified")
	info, err := os.Stat(file)
	w.check(err)
	w.equal("the backup's mode", info.Mode(), "-rw-------")
	return file
}

func (w *world) expectSecrets(names string) {
	w.Helper()
	w.equal("Secrets", w.kubectl(`get secrets --field-selector type=Opaque -o go-template='{{range .items}}{{.data.key | base64decode}} {{end}}'`), names)
}

func (w *world) keepSecret(name string) {
	w.kubectl("create secret generic " + name + " --from-literal key=" + name)
}

// TestRestore loses first the quorum, and then every control plane.
func TestRestore(t *testing.T) {
	w := newWorld(t, threePlanes, []string{"w1", "w2"}, bridge+encrypted)
	w.kubejet("apply", "--yes")
	w.expectWorking(w.nodes()...)
	w.keepSecret("first")
	file := w.backUp()

	w.phase("refusals change nothing", func(w *world) {
		before := w.state(w.nodes()...)
		w.exits(3, []string{"etcd", "restore", file, "--yes"}, "[data-at-risk]", "--accept-data-loss")
		content, err := os.ReadFile(file)
		w.check(err)
		content[len(content)/2] ^= 1
		w.check(os.WriteFile(file+".damaged", content, 0o600))
		w.exits(3, []string{"etcd", "restore", file + ".damaged", "--yes", "--accept-data-loss"}, "[backup-damaged]")
		w.exits(3, []string{"etcd", "backup", w.Inventory()}, "[file-exists]")
		w.expectUnchanged(before)
	})
	w.phase("all three are destroyed, and two come back at other addresses", func(w *world) {
		w.keepSecret("lost")
		w.powerOff("cp1", "cp2")
		w.reinstall("cp3")
		w.boot("cp4", "cp5")
		w.forget()
		w.admin = "cp3"
		w.list([]string{"cp3", "cp4", "cp5"}, w.workers)
		w.exits(0, []string{"etcd", "restore", file, "--yes"}, "The network check passed on 5 nodes.")
		w.expectSecrets("first")
		w.expectWorking(w.nodes()...)
		w.expectPlanes()
	})
	w.phase("the quorum is lost, and the survivor's own data is restored", func(w *world) {
		w.keepSecret("second")
		w.powerOff("cp4", "cp5")
		w.eventually("cp3", "curl -s 127.0.0.1:2381/health | grep 'NO LEADER'")
		w.exits(3, words("apply --yes"), "[quorum-lost]")
		// Once it has restarted, it answers no client at all.
		w.powerOff("cp3")
		w.boot("cp3")
		good := w.read(file)
		w.exits(4, []string{"etcd", "backup", file}, "[no-quorum]", "only a salvage")
		w.equal("the good backup is as it was", bytes.Equal(w.read(file), good), true)
		salvages, _ := filepath.Glob(file + ".salvaged-*")
		w.equal("salvages", len(salvages), 1)
		w.list([]string{"cp3"}, w.workers)
		w.kubejet("etcd", "restore", salvages[0], "--yes")
		w.expectSecrets("first second")
		w.expectWorking(w.nodes()...)
		w.expectPlanes()
	})
	w.phase("a timer keeps backups, and one of them restores", func(w *world) {
		w.exits(2, words("apply --yes -e kubejet_etcd_backup_schedule=sometimes"), "kubejet_etcd_backup_schedule")
		w.write("group_vars/all/timer.yml", "kubejet_etcd_backup_schedule: '*:*:0/5'\nkubejet_etcd_backup_keep: 2\n")
		w.kubejet("apply", "--yes")
		w.expectNoDrift()
		w.eventually("cp3", "ls /var/backups/kubejet/*.tar.gz")
		oldest := w.on("cp3", "ls /var/backups/kubejet/*.tar.gz | head -n 1")
		w.eventually("cp3", "[ ! -e "+oldest+" ]")
		w.write("group_vars/all/timer.yml", "")
		w.kubejet("apply", "--yes")
		w.eventually("cp3", `! systemctl is-active kubejet-etcd-backup.timer && [ "$(stat -c %a /var/backups/kubejet/* | xargs)" = '600 600' ]`)
		content, err := site.Host("cp3").Run(running, "cat $(ls /var/backups/kubejet/*.tar.gz | tail -n 1)")
		w.check(err)
		w.check(os.WriteFile(file, []byte(content), 0o600))
		w.keepSecret("unwanted")
		w.kubejet("etcd", "restore", file, "--yes", "--accept-data-loss")
		w.expectSecrets("first second")
		w.expectPlanes()
	})
}

// withDedicatedEtcd is a blank control plane and worker, and four hosts of which members picks those for etcd.
func withDedicatedEtcd(t *testing.T) (w *world, members func(...string)) {
	w = newWorld(t, []string{"cp1"}, []string{"w1"}, bridge+encrypted)
	w.usePath("1.34")
	w.write("group_vars/all/etcd.yml", hostEtcd)
	w.boot("etcd1", "etcd2", "etcd3", "etcd4")
	return w, func(names ...string) {
		w.members = names
		w.list(w.planes, w.workers)
	}
}

func TestDedicatedEtcd(t *testing.T) {
	w, members := withDedicatedEtcd(t)
	members("etcd1", "etcd2")

	w.phase("install, and add a member", func(w *world) {
		w.kubejet("apply", "--yes")
		members("etcd1", "etcd2", "etcd3")
		w.kubejet("node", "add", "etcd3", "--yes")
		w.expectWorking(w.nodes()...)
		w.expectPlanes()
		w.equal("certificates", w.on("etcd3", "cd /etc/ssl/etcd/ssl; echo *; pgrep -c 'kubelet|containerd' || true"),
			"admin-etcd3-key.pem admin-etcd3.pem ca-key.pem ca.pem member-etcd3-key.pem member-etcd3.pem\n0")
		w.equal("the control plane's", w.on("cp1", "cd /etc/ssl/etcd/ssl; echo *"), "ca.pem node-cp1-key.pem node-cp1.pem node-key.pem node.pem")
		w.equal("status", w.json(0, "status", "--detailed-exitcode").Cluster.Nodes[1], "{etcd1 Ready healthy []}")
	})
	w.phase("upgrade, renew and reboot", func(w *world) {
		w.write("group_vars/etcd.yml", newEtcd)
		w.exits(3, words("apply --yes"), "[version-changed]")
		w.kubejet("upgrade", "--yes")
		w.expectVersion("1.34.3", "3.6.17")
		serial := w.on("etcd2", "cksum /etc/ssl/etcd/ssl/member-etcd2.pem")
		w.equal("the link node.pem is renewed by itself", strings.Contains(w.kubejet("certs", "renew", "--yes").Stdout, "/node.pem"), false)
		w.equal("the same certificate", w.on("etcd2", "cksum /etc/ssl/etcd/ssl/member-etcd2.pem") == serial, false)
		before := w.bootIDs(w.members...)
		w.kubejet("node", "reboot", "etcd1", "etcd3", "--yes")
		w.equal("rebooted", w.rebooted(before, w.members...), "[etcd1 etcd3]")
		w.expectPlanes()
	})
	w.phase("replace a member, and remove one that has left the inventory", func(w *world) {
		w.reinstall("etcd2")
		w.replace("etcd2")
		members("etcd2", "etcd3")
		w.kubejet("node", "remove", "etcd1", "--yes")
		w.expectBlank("etcd1")
		w.equal("the API server's members", w.on("cp1", "grep -o 'etcd-servers=.*' /etc/kubernetes/manifests/kube-apiserver.yaml"),
			"etcd-servers=https://10.77.0.47:2379,https://10.77.0.48:2379")
		w.expectPlanes()
	})
}

// TestRestoreDedicatedEtcd loses the control plane, while etcd lives on.
func TestRestoreDedicatedEtcd(t *testing.T) {
	w, members := withDedicatedEtcd(t)
	members("etcd2", "etcd3")
	w.kubejet("apply", "--yes")
	w.keepSecret("first")
	w.phase("restore", func(w *world) {
		file := w.backUp()
		w.reinstall("cp1")
		w.forget()
		w.exits(3, words("apply --yes"), "[control-planes-lost]")
		w.exits(3, words("reset --confirm unfinished"), "[other-etcd]: etcd3, etcd2:")
		w.powerOff("etcd2")
		members("etcd1", "etcd3", "etcd4")
		w.kubejet("etcd", "restore", file, "--yes", "--accept-data-loss")
		w.expectSecrets("first")
		w.expectWorking(w.nodes()...)
		w.expectPlanes()
	})
	w.phase("reset", func(w *world) {
		w.kubejet("reset", "--confirm", w.json(0, "status").Cluster.Identity)
		for _, host := range append(w.nodes(), w.members...) {
			w.expectBlank(host)
		}
	})
}
