package kubelet

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/netip"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestOnlyANodesOwnNamesAreVouchedFor(t *testing.T) {
	target := converge.Target{Node: &spec.Node{Machine: &spec.Machine{Name: "w1"}, Address: netip.MustParseAddr("192.0.2.21")}}
	_, key, _ := ed25519.GenerateKey(rand.Reader)
	for _, test := range []struct {
		subject, name, address string
		approved               bool
	}{
		{"system:node:w1", "w1", "192.0.2.21", true},
		{"system:node:w2", "w1", "192.0.2.21", false},
		{"system:node:w1", "kubernetes.default", "192.0.2.21", false},
		{"system:node:w1", "w1", "10.233.0.1", false},
	} {
		signed, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
			Subject: pkix.Name{CommonName: test.subject}, DNSNames: []string{test.name}, IPAddresses: []net.IP{net.ParseIP(test.address)},
		}, key)
		if err != nil {
			t.Fatal(err)
		}
		request := &certificatesv1.CertificateSigningRequest{Spec: certificatesv1.CertificateSigningRequestSpec{
			Username: "system:node:w1", Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: signed}),
		}}
		if err := vouch(target, request); (err == nil) != test.approved {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
