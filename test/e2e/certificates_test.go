//go:build lab

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"regexp"
	"strings"
	"testing"
	"time"
)

var (
	pemCertificate      = regexp.MustCompile(`(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----`)
	embeddedCertificate = regexp.MustCompile(`client-certificate-data: \S+`)
)

// age signs every certificate that the cluster's CAs have issued anew, as one of a year that ends then. The lab's clock cannot be set.
func (w *world) age(end time.Time) {
	authorities := map[string]tls.Certificate{}
	for _, name := range []string{"ca", "front-proxy-ca", "etcd/ca"} {
		both := []byte(w.on(w.admin, "cat /etc/kubernetes/pki/"+name+".{crt,key}"))
		pair, err := tls.X509KeyPair(both, both)
		w.check(err)
		authorities[pair.Leaf.Subject.CommonName] = pair
	}
	resign := func(text string) string {
		block, _ := pem.Decode([]byte(text))
		old, err := x509.ParseCertificate(block.Bytes)
		w.check(err)
		ca, known := authorities[old.Issuer.CommonName]
		if !known || old.IsCA {
			return text
		}
		old.NotBefore, old.NotAfter = end.AddDate(-1, 0, 0), end
		signed, err := x509.CreateCertificate(rand.Reader, old, ca.Leaf, old.PublicKey, ca.PrivateKey)
		w.check(err)
		return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
	}
	for _, host := range w.nodes() {
		for path := range strings.FieldsSeq(w.on(host, "ls /etc/kubernetes/{*.conf,pki/*.crt,pki/etcd/*.crt} /var/lib/kubelet/pki/*client-current.pem 2>/dev/null || true")) {
			content := embeddedCertificate.ReplaceAllStringFunc(pemCertificate.ReplaceAllStringFunc(w.on(host, "cat "+path), resign), func(line string) string {
				key, value, _ := strings.Cut(line, " ")
				decoded, err := base64.StdEncoding.DecodeString(value)
				w.check(err)
				return key + " " + encoded(resign(string(decoded)))
			})
			w.on(host, "cat >"+path+" <<'FILE'\n"+content+"\nFILE")
		}
	}
}

func (d document) certificateState(host, name string) string {
	for _, each := range d.Certificates {
		if each.Host == host && strings.Contains(each.Name, name) {
			return each.State
		}
	}
	return "unlisted"
}

// TestCertificates has a cluster whose year is up.
func TestCertificates(t *testing.T) {
	w := newWorld(t, threePlanes, []string{"w1"}, bridge)
	w.kubejet("apply", "--yes")
	w.expectWorking(w.nodes()...)
	w.kubejet("certs", "check")

	w.phase("every command warns, and a renewal under load loses nothing", func(w *world) {
		w.age(time.Now().AddDate(0, 0, 10))
		for _, command := range []string{"status", "plan", "kubeconfig", "node add w1 --yes"} {
			w.exits(0, words(command), "[certificates-expiring]", "kubejet certs renew")
		}
		doc := w.json(4, "certs", "check")
		w.equal("states", []string{doc.certificateState("cp2", "scheduler.conf"), doc.certificateState("w1", "kubelet-client"), doc.certificateState("cp1", "etcd on")},
			"[expiring expiring expiring]")
		stop := w.writeThrough("w1")
		w.exits(0, words("certs renew --yes"), "The network check passed on 4 nodes.")
		stop()
		w.kubejet("certs", "check")
	})
	w.phase("a cluster that starts with expired certificates is brought back", func(w *world) {
		w.age(time.Now().Add(-time.Hour))
		w.powerOff(w.nodes()...)
		w.boot(w.nodes()...)
		w.on("cp1", "! kubectl --request-timeout 5s get nodes")
		w.exits(3, words("apply --yes"), "[certificates-expired]", "kubejet certs renew")
		w.equal("state", w.json(4, "certs", "check").certificateState("w1", "kubelet-client"), "expired")
		w.exits(0, words("certs renew --yes"), "The network check passed on 4 nodes.")
		w.kubejet("certs", "check")
		w.expectWorking(w.nodes()...)
		w.expectPlanes()
	})
	w.phase("the timer renews", func(w *world) {
		w.write("group_vars/all/timer.yml", "auto_renew_certificates: true\n")
		w.kubejet("apply", "--yes")
		w.on("cp2", `systemctl list-timers k8s-certs-renew.timer | grep Mon
			seen() { cksum /etc/kubernetes/scheduler.conf; crictl ps -q --name kube-scheduler; }
			before=$(seen); systemctl start k8s-certs-renew.service; ! seen | grep -xF "$before"`)
		w.kubejet("certs", "check")
		w.settles()
	})
}
