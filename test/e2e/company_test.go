//go:build lab

package e2e

import (
	"os"
	"testing"
)

// signForCluster has the company's root sign the cluster's CA for so many days.
const signForCluster = `
openssl req -x509 -CA root.pem -CAkey root.key -key cluster.key -out cluster.pem -subj /CN=cluster -days $days \
	-addext basicConstraints=critical,CA:TRUE,pathlen:0 -config /dev/null
cat cluster.pem root.pem >chain.pem`

func TestCompanyCA(t *testing.T) {
	t.Run("ours", func(t *testing.T) {
		w, _, spare := smallWorld(t, bridge+"kubejet_ca_cert: ../chain.pem\n")
		w.usePath("1.33")
		w.here(`openssl req -x509 -newkey rsa:2048 -nodes -keyout root.key -out root.pem -subj /CN=root -days 7000
			openssl genrsa -out cluster.key 2048; days=3000` + signForCluster)
		w.exits(3, words("apply --yes"), "kubejet_ca_key")
		withKey := []string{"-e", "kubejet_ca_key=../cluster.key"}
		plainly(w, append(withKey, "apply")...)
		w.equal("the worker's CA", w.on(w.workers[0], "cat /etc/kubernetes/pki/ca.crt"), w.here("cat cluster.pem"))
		w.check(os.WriteFile(w.file("served.pem"), []byte(w.on(w.admin, "cat /etc/kubernetes/pki/apiserver.crt")), 0o600))
		w.here("openssl verify -CAfile root.pem -untrusted cluster.pem served.pem")
		w.exits(3, words("certs rotate-ca --yes"), "[ca-not-ours]")

		file := w.liveWithoutCAKey(spare, w.usePath)
		w.restores(file, "kept", append(withKey, "--accept-data-loss")...)

		w.here("days=5000" + signForCluster)
		plainly(w, "certs", "renew", "--ca")
		w.equal("the worker's extended CA", w.on(w.workers[0], "cat /etc/kubernetes/pki/ca.crt"), w.here("cat cluster.pem"))
		w.expectWorking(w.nodes()...)
	})
	t.Run("kubespray's", func(t *testing.T) {
		w := newForeignWorld(t, "kubespray", "1.33")
		key := w.on(w.admin, "cat /etc/kubernetes/pki/ca.key")
		w.liveWithoutCAKey(w.spareWorker, w.usePath)

		w.on(w.admin, "umask 077; cat >/etc/kubernetes/pki/ca.key <<'KEY'\n"+key+"\nKEY")
		plainly(w.world, "apply")
		w.list(w.planes, append(w.workers, w.spareWorker))
		plainly(w.world, "node", "add", w.spareWorker)
	})
}

// liveWithoutCAKey takes the key off the hosts, upgrades, and returns a backup.
func (w *world) liveWithoutCAKey(spare string, usePath func(...string)) (backup string) {
	w.on(w.admin, "rm /etc/kubernetes/pki/ca.key")
	w.equal("steps", w.json(0, "apply", "--yes").changes(), []string{w.admin + " kube-controller-manager"})
	w.boot(spare)
	w.list(w.planes, append(w.workers, spare))
	for _, command := range []string{"certs renew --yes", "kubeconfig", "node add --yes " + spare} {
		w.exits(3, words(command), "[ca-missing]")
	}
	w.list(w.planes, w.workers[:1])
	w.expectIn("a token needs no key", w.tryWith(w.kubejet(words("kubeconfig --for anna --role view")...).Stdout, "get namespaces"), "kube-system")

	usePath("1.33", "1.34")
	w.write("group_vars/k8s_cluster/etcd.yml", newEtcd)
	plainly(w, "upgrade")
	w.expectVersion("1.34.3", "3.6.17")
	w.expectWorking(w.nodes()...)
	w.keepSecret("kept")
	backup = w.backUp()
	w.exits(3, []string{"etcd", "restore", backup, "--yes", "--accept-data-loss"}, "[ca-missing]")
	return backup
}
