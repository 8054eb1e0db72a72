//go:build lab

package e2e

import (
	"os/exec"
	"testing"
)

// release is the commit whose records, bundles and backups every later kubejet has to open.
const release = "76c9c72"

// buildRelease skips the test in a checkout with no history.
func buildRelease(t *testing.T) string {
	if exec.Command("git", "cat-file", "-e", release).Run() != nil {
		t.Skip("this checkout lacks the commit " + release)
	}
	dir := t.TempDir()
	build := exec.CommandContext(running, "bash", "-eo", "pipefail", "-c",
		`git -C ../.. archive "$0" | tar -x -C "$1"; CGO_ENABLED=0 go build -C "$1" -o kubejet ./cmd/kubejet`, release, dir)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return dir + "/kubejet"
}

// TestReleased has the released kubejet make a cluster, a bundle and two backups, and carries on with the present one.
func TestReleased(t *testing.T) {
	old := buildRelease(t)
	w, _, spare := smallWorld(t, bridge+encrypted+"kubejet_etcd_backup_schedule: yearly\nauto_renew_certificates: true\n")
	w.usePath("1.33")
	w.Program = old
	w.kubejet("apply", "--yes")
	w.keepSecret("kept")
	w.on(w.admin, "systemctl start kubejet-etcd-backup.service")
	backup, timers, bundle := w.backUp(), w.on(w.admin, "ls /var/backups/kubejet/*"), w.file("site.tar")
	w.kubejet("bundle", "create", bundle)
	w.Program = program

	w.phase("the first apply restarts nothing", func(w *world) {
		before := w.state(w.nodes()...)
		for _, each := range w.json(0, "apply", "--yes").Steps {
			w.equal("what "+each.Name+" restarts", each.Restarts, "")
		}
		w.expectUnchanged(before, "file ")
		w.expectHealthy()
		w.on(w.admin, "systemctl start kubejet-etcd-backup.service")
	})
	w.phase("its bundle adds a node", func(w *world) {
		w.boot(spare)
		w.list(w.planes, append(w.workers, spare))
		w.kubejet("node", "add", spare, "--yes", "--bundle", bundle)
	})
	w.phase("an upgrade takes nothing for a hand edit", func(w *world) {
		w.usePath("1.33", "1.34")
		w.kubejet("upgrade", "--yes")
		w.expectVersion("1.34.3", "3.5.36")
	})
	w.phase("its backups restore", func(w *world) {
		w.kubejet("node", "remove", spare, "--yes")
		w.list(w.planes, w.workers[:1])
		w.kubejet("etcd", "restore", w.admin+":"+timers, "--dry-run", "--accept-data-loss")
		w.keepSecret("lost")
		w.restores(backup, "kept", "--accept-data-loss")
		w.expectVersion("1.33.4", "3.5.36")
		w.expectWorking(w.nodes()...)
	})
}
