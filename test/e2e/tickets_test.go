//go:build lab

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"
)

// driver runs a changing command until it has succeeded.
type driver func(w *world, args ...string)

func plainly(w *world, args ...string) { w.kubejet(append(args, "--yes")...) }

// onBothLayouts runs a scenario on a small cluster of ours and on one of kubespray's, side by side.
func onBothLayouts(t *testing.T, vars string, scenario func(*world)) {
	t.Run("ours", func(t *testing.T) {
		w, _, _ := smallWorld(t, bridge+vars)
		w.kubejet("apply", "--yes")
		w.expectWorking(w.nodes()...)
		scenario(w)
	})
	t.Run("kubespray's", func(t *testing.T) { scenario(newForeignWorld(t, "kubespray", "1.34").world) })
}

// tryWith runs kubectl on the control plane with a kubeconfig, and gives all that it prints.
func (w *world) tryWith(kubeconfig, arguments string) string {
	w.Helper()
	return w.on(w.admin, "cat >/run/trial.conf <<'FILE'\n"+kubeconfig+"\nFILE\nkubectl --kubeconfig /run/trial.conf --request-timeout 10s "+arguments+" 2>&1 || true")
}

func (w *world) expectIn(what, text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Fatalf("%s: want %q in:\n%s", what, part, text)
		}
	}
}

// TestTickets has the daily work that needs no new key and no new address.
func TestTickets(t *testing.T) { tickets(t, plainly) }

func TestKillTickets(t *testing.T) { tickets(t, matrix{every: 1}.run) }

func tickets(t *testing.T, drive driver) {
	onBothLayouts(t, encrypted, func(w *world) {
		w.phase("access", (*world).giveAndRevokeAccess)
		w.phase("an encrypted backup", (*world).backUpEncrypted)
		w.phase("a full database", func(w *world) { w.fillAndDefragment(drive) })
		w.phase("a new key for the Secrets", func(w *world) { w.rotateSecretsKey(drive) })
		w.phase("maintenance", func(w *world) { w.sendForRepair(drive) })
		w.phase("history", func(w *world) {
			w.forget()
			lines := w.kubejet("history", "--last", "0").Stdout
			for _, command := range []string{"kubeconfig\n", "kubeconfig --for", "access revoke", "etcd defrag", "encryption rotate", "node drain", "node return"} {
				w.equal("a line for "+command, regexp.MustCompile(`root@\S+ +done +`+command).MatchString(lines), true)
			}
			w.on(w.admin, "! grep hunter2 /var/lib/kubejet/history")
		})
	})
}

func (w *world) giveAndRevokeAccess() {
	admin := w.kubejet("kubeconfig").Stdout
	w.expectIn("the administrator", w.tryWith(admin, "auth whoami"), "kubejet:root@")
	w.equal("all rights", w.tryWith(admin, "auth can-i '*' '*'"), "yes")
	w.exits(2, words("kubeconfig --user anna --role view"), "need --for")
	w.exits(2, words("kubeconfig --user anna"), "--user is the SSH user")
	w.exits(2, words("kubeconfig --for anna --role veiw"), "no ClusterRole veiw")

	anna := w.kubejet("kubeconfig", "--for", "Anna Петрова", "--role", "view", "--namespace", "default", "-e", "registry_password=hunter2").Stdout
	boris := w.kubejet(words("kubeconfig --for boris --role edit --ttl 30m")...).Stdout
	w.expectIn("Anna in her namespace", w.tryWith(anna, "get pods"), "witness")
	w.expectIn("Anna's file", anna, "namespace: default")
	w.exits(2, words("kubeconfig --for anna --role view -n default -n shop"), "given twice")
	w.expectIn("Anna in another", w.tryWith(anna, "-n kube-system get pods"), "Forbidden")
	w.expectIn("Anna writes", w.tryWith(anna, "create configmap x"), "forbidden")
	w.equal("credentials", len(w.json(0, "access", "list").Access), 2)

	w.exits(2, words("access revoke ana --yes"), "[access-unknown]")
	plainly(w, "access", "revoke", "anna петрова")
	w.equal("Anna afterwards", strings.Contains(w.tryWith(anna, "get pods"), "witness"), false)
	w.expectIn("Boris afterwards", w.tryWith(boris, "-n kube-system get pods"), "kube-proxy")
	w.equal("who is left", w.json(0, "access", "list").Access[0].Person, "boris")
}

func (w *world) backUpEncrypted() {
	w.exits(0, words("etcd status --detailed-exitcode"), "healthy,leader", "No backup is known")
	identity, err := age.GenerateX25519Identity()
	w.check(err)
	file, key := w.file("backup.age"), w.file("key.txt")
	w.check(os.WriteFile(key, []byte(identity.String()+"\n"), 0o600))
	for range 2 {
		w.exits(0, []string{"etcd", "backup", file, "--encrypt-to", identity.Recipient().String()}, "It is encrypted")
	}
	w.exits(3, []string{"etcd", "verify", file}, "[backup-encrypted]")
	w.exits(0, []string{"etcd", "verify", file, "--decrypt-with", key}, "is whole")
	w.exits(3, []string{"etcd", "restore", file, "--decrypt-with", key, "--yes"}, "[data-at-risk]")
	w.exits(0, words("etcd status"), "The last backup was taken a moment ago.")
	w.equal("the metric", regexp.MustCompile(`(?m)^kubejet_last_backup_timestamp_seconds\{cluster="cluster-\w+"} 1\.`).MatchString(w.kubejet("status", "-o", "prometheus").Stdout), true)
}

func (w *world) fillAndDefragment(drive driver) {
	w.write("group_vars/all/quota.yml", "etcd_quota_backend_bytes: 20000000\n")
	w.kubejet("apply", "--yes")
	const write = `head -c 600000 /dev/urandom >/run/large; kubectl create configmap large --from-file /run/large --dry-run=client -o yaml >/run/large.yaml
		kubectl replace --force -f /run/large.yaml`
	for w.json(0, "etcd", "status").Etcd.Hosts[0].Database.Bytes < 16_500_000 {
		w.on(w.admin, write)
	}
	w.diagnosed("etcd-filling?", "kubejet etcd defrag")
	w.on(w.admin, "for i in $(seq 30); do ("+write+") || exit 0; done; exit 1")
	w.exits(4, words("etcd status --detailed-exitcode"), "NOSPACE", "kubejet etcd defrag")
	w.expectIn("the doctor's metrics", w.exits(4, words("doctor -o prometheus")).Stdout, `id="etcd-full",level="fault"`)
	drive(w, "etcd", "defrag")
	member := w.json(0, "etcd", "status", "--detailed-exitcode").Etcd.Hosts[0]
	w.equal("small, and with no alarm", []any{member.Database.Bytes < 8_000_000, member.Database.Alarms}, "[true []]")
	w.eventually(w.admin, "kubectl delete configmap large --ignore-not-found && kubectl create configmap small")
	w.settles()
}

func (w *world) rotateSecretsKey(drive driver) {
	const keys = "grep -oE 'secret: [^ }]+' /etc/kubernetes/pki/secrets_encryption.yaml"
	w.keepSecret("kept")
	before := w.on(w.admin, keys)
	drive(w, "encryption", "rotate")
	after := w.on(w.admin, keys)
	w.equal("one key, and a new one", []any{strings.Count(after, "secret:"), after == before}, "[1 false]")
	// The API server has restarted with that key alone.
	w.expectSecrets("kept")
	if w.memberNames != nil {
		w.equal("the name that kubespray would give it", w.on(w.admin, "grep -o 'name: .*' /etc/kubernetes/pki/secrets_encryption.yaml"), "name: key")
	}
	w.expectPlanes()
}

func (w *world) sendForRepair(drive driver) {
	worker := w.workers[0]
	w.kubectl("taint node " + w.admin + " node-role.kubernetes.io/control-plane-")
	w.create(web)
	w.kubectl("rollout status deployment web")
	w.exits(2, words("node drain "+worker), "--reason")
	w.exits(3, words("node drain --reason fan --yes "+w.admin), "[cannot-spare]")
	drive(w, "node", "drain", worker, "--reason", "new disk")
	w.expectNone("get pods -l app=web -o wide", worker)
	w.powerOff(worker)
	w.eventually(w.admin, "kubectl get node "+worker+" | grep NotReady")

	w.write("group_vars/all/pods.yml", "kubelet_max_pods: 66\n")
	w.exits(0, words("apply --yes"), "[in-maintenance]", "new disk")
	w.exits(0, words("status --detailed-exitcode"), worker+" is in maintenance since", "new disk")
	w.diagnosed("")
	w.exits(3, words("node return "+worker+" --yes"), "[in-maintenance]", "new address")

	// The same holds for a host that fails before anyone has drained it.
	w.kubectl("uncordon " + worker)
	w.kubectl("annotate node " + worker + " kubejet.io/maintenance-")
	w.exits(4, words("status --detailed-exitcode"))
	w.exits(0, words("node drain --reason smoke --yes "+worker), "was off already")
	w.exits(0, words("status --detailed-exitcode"), worker+" is in maintenance since", "smoke")

	w.boot(worker)
	drive(w, "node", "return", worker)
	w.equal("the setting that it missed", w.kubectl("get node "+worker+" -o jsonpath='{.status.capacity.pods}'"), 66)
	w.expectNone("get nodes -o yaml", "kubejet.io/maintenance")
	w.expectWorking(w.nodes()...)
	w.expectPlanes()
}
