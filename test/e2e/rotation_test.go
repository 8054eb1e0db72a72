//go:build lab

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/kubejet/kubejet/test/lab"
)

// leak copies what a thief could have taken from a control plane.
const leak = `
cat >/root/leak.yaml <<'MANIFEST'
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: lasting, annotations: {kubernetes.io/service-account.name: default}}}
MANIFEST
kubectl apply -f /root/leak.yaml
rm -rf /root/leak; mkdir /root/leak; cd /root/leak
cp -rL /etc/kubernetes/pki /etc/kubernetes/admin.conf /var/lib/kubelet/pki/kubelet-client-current.pem .
if [ -e /etc/etcd.env ]; then . /etc/etcd.env; cat $ETCDCTL_CERT $ETCDCTL_KEY; else cat pki/etcd/healthcheck-client.{crt,key}; fi >etcd.pem
kubeadm token create >bootstrap
kubectl create token default --duration 10h >bound
until kubectl get secret lasting -o go-template='{{.data.token | base64decode}}' >lasting; do sleep 1; done`

// opens lists those of the leaked credentials that still work.
const opens = `
cd /root/leak
known() { local name=$1; shift; case $(curl -skm 5 -o /dev/null -w '%{http_code}' "$@" https://127.0.0.1:6443/api) in 200) echo "$name" ;; esac; }
for name in bootstrap bound lasting; do known $name -H "Authorization: Bearer $(cat $name)"; done
known kubelet --cert kubelet-client-current.pem
known front-proxy --cert pki/front-proxy-client.crt --key pki/front-proxy-client.key -H 'X-Remote-User: thief'
for part in certificate key; do sed -n "s/.*client-$part-data: //p" admin.conf | base64 -d; done >admin.pem
known admin --cert admin.pem
if curl -fskm 5 -o /dev/null --cert etcd.pem https://127.0.0.1:2379/version; then echo etcd; fi`

const allLeaked = "[bootstrap bound lasting kubelet front-proxy admin etcd]"

func (w *world) leakedThatWork() []string { return strings.Fields(w.on(w.admin, opens)) }

// expectRotated also looks for the old CAs where no test of a credential would find them.
func (w *world) expectRotated(identity string) {
	w.Helper()
	w.equal("old credentials that work", w.leakedThatWork(), "[]")
	w.equal("identity", w.json(0, "status").Cluster.Identity, identity)
	w.on(w.admin, `cd /root/leak; kubectl -n kube-system get configmap extension-apiserver-authentication kube-root-ca.crt -o yaml >published
		kubectl -n kube-public get configmap cluster-info -o jsonpath='{.data.kubeconfig}' | sed -n 's/.*authority-data: //p' | base64 -d >>published
		for ca in ca front-proxy-ca; do if grep -F "$(sed -n 8p pki/$ca.crt)" published; then exit 1; fi; done
		curl -fskm 5 -o /dev/null -H "Authorization: Bearer $(kubectl get secret lasting -o go-template='{{.data.token | base64decode}}')" https://127.0.0.1:6443/api`)
	for _, host := range w.nodes() {
		w.on(host, "! ls /var/lib/kubejet/rotation* 2>/dev/null")
	}
	w.kubejet("certs", "check")
	w.expectWorking(w.nodes()...)
	w.expectPlanes()
}

// TestRotation replaces the CAs of three control planes under traffic.
func TestRotation(t *testing.T) {
	w := newWorld(t, threePlanes, []string{"w1", "w2"}, "")
	w.useCalico()
	w.kubejet("apply", "--yes")
	w.expectWorking(w.nodes()...)
	identity := w.json(0, "status").Cluster.Identity
	w.on(w.admin, leak)
	w.equal("credentials that work", w.leakedThatWork(), allLeaked)

	stopCalls, stopWrites := w.callWebLosslessly("w1", "w2"), w.writeFromPod()
	w.exits(0, words("certs rotate-ca --yes"), "later restarts Deployment default/web", "in the Secret default/lasting", "The network check passed on 5 nodes.")
	stopCalls()
	stopWrites()
	w.expectRotated(identity)

	w.phase("a node joins", func(w *world) {
		w.boot("w3")
		w.list(w.planes, []string{"w1", "w2", "w3"})
		w.kubejet("node", "add", "w3", "--yes")
	})
}

// writer only holds the token with which the test writes. It has no owner, so a rotation leaves it to the kubelet to give it a new one.
const writer = `
apiVersion: v1
kind: Pod
metadata: {name: writer, namespace: writes}
spec:
  nodeName: w1
  terminationGracePeriodSeconds: 0
  containers: [{name: writer, image: ` + lab.BusyboxImage + `, command: [sleep, "9999"]}]
`

// writeFromPod is writeThrough for a run that replaces the key of the tokens.
func (w *world) writeFromPod() (stop func()) {
	w.kubectl("create namespace writes")
	w.kubectl("-n writes create rolebinding writer --clusterrole admin --serviceaccount writes:default")
	w.eventually(w.admin, "kubectl apply -f - <<'MANIFEST'\n"+writer+"MANIFEST")
	w.kubectl("-n writes wait --for condition=Ready pod writer --timeout 2m")
	return w.writeWith("w1", "$(cat /var/lib/kubelet/pods/"+w.kubectl("-n writes get pod writer -o jsonpath='{.metadata.uid}'")+"/volumes/*projected/*/token)")
}

// TestRotationWaits has a node away for repair, an older backup, and a CA that is near its end.
func TestRotationWaits(t *testing.T) {
	onBothLayouts(t, "", func(w *world) {
		worker, identity := w.workers[0], w.json(0, "status").Cluster.Identity
		w.on(w.admin, leak)
		w.keepSecret("kept")
		older := w.backUp()
		w.phase("the old CA stays until every node has the new one", func(w *world) {
			plainly(w, "node", "drain", worker, "--reason", "new fan")
			w.powerOff(worker)
			w.exits(4, words("certs rotate-ca --yes"), "[rotation-waits]")
			w.equal("credentials that work", w.leakedThatWork(), allLeaked)
			w.exits(0, words("apply --yes"), "[rotation-unfinished]")
			w.boot(worker)
			plainly(w, "node", "return", worker)
			plainly(w, "certs", "rotate-ca")
			w.expectRotated(identity)
		})
		w.phase("an older backup does not bring the old CA back", func(w *world) {
			w.restores(older, "kept", "--accept-data-loss")
			w.expectRotated(identity)
		})
		w.phase("a CA that has ended is extended", func(w *world) {
			w.endCAs(time.Now().AddDate(0, 5, 0))
			w.exits(4, words("certs check"), "kubejet certs renew --ca")
			w.endCAs(time.Now().Add(-time.Minute))
			w.powerOff(w.nodes()...)
			w.boot(w.nodes()...)
			w.exits(3, words("certs renew --yes"), "[ca-expired]")
			plainly(w, "certs", "renew", "--ca")
			w.expectRotated(identity)
		})
	})
}

// endCAs signs the cluster's CA anew with another end, in each file that has it. The lab's clock cannot be set.
func (w *world) endCAs(end time.Time) {
	old := w.on(w.admin, "cat /etc/kubernetes/pki/ca.crt") + "\n"
	ca, err := tls.X509KeyPair([]byte(old), []byte(w.on(w.admin, "cat /etc/kubernetes/pki/ca.key")))
	w.check(err)
	ca.Leaf.NotBefore, ca.Leaf.NotAfter = end.AddDate(-10, 0, 0), end
	signed, err := x509.CreateCertificate(rand.Reader, ca.Leaf, ca.Leaf, ca.Leaf.PublicKey, ca.PrivateKey)
	w.check(err)
	for _, host := range w.nodes() {
		w.on(host, "cat >/etc/kubernetes/pki/ca.crt <<'FILE'\n"+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))+`FILE
			sed -i "s/certificate-authority-data: .*/certificate-authority-data: $(base64 -w0 /etc/kubernetes/pki/ca.crt)/" /etc/kubernetes/*.conf
			[ ! -e /root/.kube/config ] || [ -L /root/.kube/config ] || cp /etc/kubernetes/admin.conf /root/.kube/config`)
	}
}

func TestKillRotation(t *testing.T) {
	onBothLayouts(t, "", func(w *world) {
		identity := w.json(0, "status").Cluster.Identity
		w.on(w.admin, leak)
		matrix{every: 1}.run(w, "certs", "rotate-ca")
		w.expectRotated(identity)
		matrix{every: 4}.run(w, "certs", "renew", "--ca")
		w.expectRotated(identity)
	})
}
