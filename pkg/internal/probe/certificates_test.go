package probe

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestOnlyCertificatesInUseAreListed(t *testing.T) {
	chain, _, err := cert.GenerateSelfSignedCertKey("w1", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	embedded := ":    client-certificate-data: " + base64.StdEncoding.EncodeToString(chain)
	lines := []string{"/etc/kubernetes/admin.conf" + embedded, "/etc/kubernetes/admin-2024.conf" + embedded, "/etc/kubernetes/scheduler.conf: client-certificate-data: ?"}
	lines = slices.AppendSeq(append(lines, "/var/lib/kubelet/pki/kubelet.crt"), strings.SplitSeq(string(chain), "\n"))
	files := map[string]facts.File{"/etc/kubernetes/pki/etcd/peer.crt": {Content: chain}, "/etc/kubernetes/pki/apiserver-old.crt": {Content: chain}}
	var got []string
	for _, each := range parseCertificates(files, lines, nil) {
		got = append(got, each.Path+" "+strings.Join(each.Names, ","))
	}
	if want := []string{"/etc/kubernetes/admin.conf w1", "/etc/kubernetes/pki/etcd/peer.crt w1", "/var/lib/kubelet/pki/kubelet.crt w1"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestACertificateInAnUnusualPlaceCounts(t *testing.T) {
	chain, _, err := cert.GenerateSelfSignedCertKey("w1", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	named := slices.Concat([]string{"/etc/kubernetes/kubelet.conf", ": " + base64.StdEncoding.EncodeToString(chain), "/srv/tls/api.crt"}, strings.Split(string(chain), "\n"))
	var got []string
	for _, each := range parseCertificates(nil, nil, named) {
		got = append(got, each.Path)
	}
	if want := []string{"/etc/kubernetes/kubelet.conf", "/srv/tls/api.crt"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestWhenACAIsDue(t *testing.T) {
	const day = 24 * time.Hour
	for _, test := range []struct {
		ca, signed time.Duration
		due        bool
	}{{3000 * day, 365 * day, false}, {180 * day, 100 * day, true}, {300 * day, 365 * day, true}, {3650 * day, 3650*day + time.Hour, false}, {33000 * day, 36500 * day, false}} {
		_, key, _ := ed25519.GenerateKey(nil)
		ca := &x509.Certificate{NotAfter: time.Now().Add(test.ca), IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
		files := map[string]facts.File{}
		for path, template := range map[string]*x509.Certificate{spec.CACert: ca, spec.PKIDir + "/apiserver.crt": {NotAfter: time.Now().Add(test.signed)}} {
			signed, _ := x509.CreateCertificate(rand.Reader, template, ca, key.Public(), key)
			files[path] = facts.File{Content: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})}
		}
		host := facts.Host{Certificates: parseCertificates(files, nil, nil)}
		if urgent, due := host.MostUrgent(time.Now()); due != test.due || due && !urgent.CA || len(host.Certificates) != 2 {
			t.Errorf("a CA with %s left that has signed for %s: due is %t", test.ca, test.signed, due)
		}
	}
}
