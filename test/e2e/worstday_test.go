//go:build lab

package e2e

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func (w *world) revision() int64 {
	revision, err := strconv.ParseInt(w.kubectl("get --raw /api/v1/namespaces | grep -oE '\"resourceVersion\":\"[0-9]+' | sed -n '1s/.*\"//p'"), 10, 64)
	w.check(err)
	return revision
}

// restores expects the Secrets of the file, at a revision that no client has seen.
func (w *world) restores(file, secrets string, flags ...string) {
	w.Helper()
	served := w.revision()
	w.kubejet(append([]string{"etcd", "restore", file, "--yes"}, flags...)...)
	w.expectSecrets(secrets)
	w.equal("the revision has gone forward", w.revision() > served, true)
}

// TestLostData has the faults of backups and restores.
func TestLostData(t *testing.T) {
	w, sparePlane, _ := smallWorld(t, bridge+"kubejet_etcd_backup_schedule: yearly\n")
	w.kubejet("apply", "--yes")
	w.keepSecret("kept")
	file := w.backUp()
	const runTimer = "systemctl start kubejet-etcd-backup.service"

	w.phase("a timer that fails shows", func(w *world) {
		w.on(w.admin, "mkdir -p /var/backups/kubejet; mount -t tmpfs -o size=4k none /var/backups/kubejet; ! "+runTimer)
		w.exits(4, words("status --detailed-exitcode"), "[timer-failed]")
		w.diagnosed(w.admin + " timer-failed")
		w.on(w.admin, "umount /var/backups/kubejet; "+runTimer)
		w.kubejet("status", "--detailed-exitcode")
	})
	w.phase("an empty etcd replaces no backup", func(w *world) {
		good, kept := w.read(file), w.on(w.admin, "ls /var/backups/kubejet")
		w.on(w.admin, "mv /var/lib/etcd/member /root/unmounted")
		w.check(site.Host(w.admin).Reboot(running))
		w.eventually(w.admin, "curl -fs 127.0.0.1:2381/health && curl -sk https://127.0.0.1:6443/livez")
		for _, command := range []string{"etcd backup " + file, "etcd backup " + file, "apply --yes"} {
			w.exits(3, words(command), "[etcd-replaced]", "is empty")
		}
		w.on(w.admin, "! "+runTimer)
		w.equal("the backups are as they were", bytes.Equal(w.read(file), good) && w.on(w.admin, "ls /var/backups/kubejet") == kept, true)
		w.equal("the first finding", w.json(4, "doctor").Findings[0].ID, "etcd-replaced")
		w.kubejet("etcd", "restore", file, "--yes")
		w.expectSecrets("kept")
		w.on(w.admin, runTimer)
	})
	w.phase("a plain snapshot restores, from a host", func(w *world) {
		w.keepSecret("plain")
		w.etcdctl("snapshot save /var/lib/etcd/plain.db")
		w.on(w.admin, "mv /var/lib/etcd/plain.db /root")
		w.keepSecret("lost")
		w.restores(w.admin+":/root/plain.db", "kept plain", "--accept-data-loss")
		w.expectWorking(w.nodes()...)
	})
	w.phase("a control plane that leaves hands over its backups", func(w *world) {
		first, names := w.admin, w.on(w.admin, "ls /var/backups/kubejet")
		w.boot(sparePlane)
		w.list([]string{first, sparePlane}, w.workers)
		w.kubejet("node", "add", sparePlane, "--yes")
		identity := w.json(0, "status").Cluster.Identity
		w.list([]string{first}, w.workers)
		w.exits(3, words("reset --confirm "+identity), "[plane-unlisted]: "+sparePlane)
		w.list([]string{first, sparePlane}, w.workers)
		w.exits(0, words("node remove --yes "+first), "move to "+sparePlane)
		w.equal("keys on the host that has left", w.on(first, "find /var/backups /var/lib/etcd -type f 2>/dev/null || true"), "")
		w.equal("the backups", w.on(sparePlane, "ls /var/backups/kubejet-from-"+first), names)
	})
}

// TestUndoneUpgrade restores the backup from before an upgrade, on a cluster that kubespray built.
func TestUndoneUpgrade(t *testing.T) {
	w := newForeignWorld(t, "kubespray", "1.33")
	w.keepSecret("kept")
	w.upgrade("1.34.3", "3.5.36", "1.33", "1.34")
	w.expectKeysOnlyOnPlanes("v1.33.4")
	w.keepSecret("lost")
	w.restores(w.admin+":"+w.on(w.admin, "ls /var/backups/kubejet-before-upgrade/*"), "kept", "--accept-data-loss")
	w.expectVersion("1.33.4", "3.5.36")
	w.on(w.admin, "curl -fs --cacert /etc/kubernetes/ssl/ca.crt --resolve api.example:6443:127.0.0.1 https://api.example:6443/readyz")
	w.expectWorking(w.nodes()...)
	w.expectTidy()
}

// TestFalseSuccess has changes that do not take effect, and runs that are cut off.
func TestFalseSuccess(t *testing.T) {
	w, _, _ := smallWorld(t, bridge)
	worker := w.workers[0]
	w.kubejet("apply", "--yes")

	w.phase("a copy of a manifest is named first", func(w *world) {
		const manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
		w.on(w.admin, "cp "+manifest+" "+manifest+".bak")
		w.exits(3, words("apply --yes -e event_ttl_duration=2h"), "[stray-manifest]", "kube-apiserver.yaml.bak")
		w.exits(4, words("doctor"), "[stray-manifest]")
		// The kubelet takes the pod away with either file.
		w.on(w.admin, "rm "+manifest+".bak; systemctl restart kubelet")
		w.settles()
	})
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Kill} {
		w.phase("a bad flag is put back after the signal "+signal.String(), func(w *world) {
			bad := []string{"apply", "-e", `{"kube_kubeadm_apiserver_extra_args": {"no-such-flag": "1"}}`}
			if w.interrupt(signal, "waiting for kube-apiserver", bad...); signal == os.Kill {
				w.eventually(w.admin, "! curl -sk https://127.0.0.1:6443/livez")
				w.exits(1, append(bad, "--yes"), "[rolled-back]")
			}
			w.kubectl("get --raw /readyz")
			w.kubejet("apply", "--yes")
		})
	}
	w.phase("a reader that goes away ends the run in good order", func(w *world) {
		command := site.Command(running, "bash", "-c", `"$0" -i "$1" apply --yes -e kubelet_max_pods=33 2>&1 | grep -qm1 'kubelet: started'; echo "${PIPESTATUS[0]}"`, program, w.Inventory())
		command.Env = append(command.Env, "HOME="+w.file("home"))
		code, err := command.Output()
		w.check(err)
		w.equal("the exit code", string(code), "1\n")
		w.on(w.admin, "curl -fs 127.0.0.1:10248/healthz; test ! -e /var/lib/kubejet/owed/kubelet")
		w.kubejet("apply", "--yes")
	})
	w.phase("the kubelet's folder moves with a drain, and is cleaned", func(w *world) {
		w.write("host_vars/"+worker+".yml", "kubelet_custom_flags: [--root-dir=/srv/kubelet]\n")
		w.on(worker, "mkdir /srv/kubelet; mount -t tmpfs none /srv/kubelet")
		w.exits(0, words("apply --yes"), worker+" drain: done")
		w.expectWorking(w.nodes()...)
		w.expectNoDrift()
		w.kubejet("certs", "check")
		w.kubejet("node", "remove", worker, "--yes")
		w.equal("what is left", w.on(worker, "! grep ' /srv/kubelet/' /proc/mounts; find /srv/kubelet -mindepth 1"), "")
	})
}

// TestStuckDrains has one worker that all tenants run on.
func TestStuckDrains(t *testing.T) {
	w, _, _ := smallWorld(t, bridge)
	worker := w.workers[0]
	w.kubejet("apply", "--yes")
	w.makeHostile()
	reboot, pods := words("node reboot --yes -e drain_timeout=15s -e drain_retries=0 "+worker), w.kubectl("-n shop get pods -o name")

	w.phase("a webhook that could not come back is not stopped", func(w *world) {
		passOver := func(namespaces string) {
			w.kubectl(`patch validatingwebhookconfiguration gate --type json -p '[{"op": "replace", "path": "/webhooks/0/namespaceSelector/matchExpressions/0/values", "value": ` + namespaces + `}]'`)
		}
		w.exits(3, reboot, "[pods-not-remade]", "the node's own kube-proxy-")
		passOver(`["none"]`)
		w.exits(3, reboot, "[pods-not-remade]", "its own next pod")
		passOver(`["gate", "kube-system"]`)
	})
	w.phase("nothing is evicted while the webhook is down", func(w *world) {
		w.kubectl("-n gate scale deployment gate --replicas 0; kubectl -n gate wait --for delete pods --all")
		w.exits(3, reboot, "[pods-not-remade]", "shop/web-", "gate.example.org")
		w.diagnosed("webhook-down", "gate.example.org")
		w.equal("the pods", w.kubectl("-n shop get pods -o name"), pods)
		w.kubectl("-n gate scale deployment gate --replicas 2")
		w.eventually(w.admin, "kubectl run trial --image none --dry-run=server")
	})
	w.phase("a finalizer is named, and someone else's cordon stays", func(w *world) {
		w.kubectl("cordon " + worker)
		w.kubectl(`-n shop patch pod db-0 -p '{"metadata": {"finalizers": ["example.org/hold"]}}'`)
		w.exits(1, reboot, "[drain-stuck]", "the finalizer example.org/hold")
		w.equal("cordons", len(w.matches("get nodes", "SchedulingDisabled")), 1)
		w.kubectl(`-n shop patch pod db-0 -p '{"metadata": {"finalizers": null}}'; kubectl uncordon ` + worker)
		w.awaitTenants()
	})
	w.phase("the only webhook's node ends open, and a second run waits again", func(w *world) {
		w.on(worker, "chmod 700 /srv/db /srv/db/log; chown root /srv/db/log")
		w.exits(1, reboot, "[workloads-unready]")
		before := w.bootIDs(worker)
		w.expectNone("get nodes", "SchedulingDisabled")
		w.on(worker, "chmod 777 /srv/db /srv/db/log")
		result := w.kubejet("node", "reboot", "--yes", worker)
		w.equal("it waited, and did not reboot", strings.Contains(result.Stderr, worker+" end: done") && len(w.rebooted(before, worker)) == 0, true)
		w.awaitTenants()
		w.expectTidy()
	})
	w.phase("the doctor finds a node on which no pod starts", func(w *world) {
		w.on(worker, "echo '{\"cniVersion\": \"1.0.0\", \"name\": \"other\", \"plugins\": [{\"type\": \"bridge\", \"ipam\": {\"type\": \"host-local\"}}]}' >/etc/cni/net.d/00-other.conflist")
		w.exits(4, words("doctor"), "[pods-do-not-start]: "+worker, "no IP ranges specified")
	})
}
