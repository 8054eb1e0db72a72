package artifact_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// tlsMirror serves as localhost, with a certificate that is its own CA and is sound until spoil has changed it.
func tlsMirror(t *testing.T, spoil func(*x509.Certificate)) (host, ca string) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(2 * time.Hour),
	}
	server := httptest.NewUnstartedServer(says(program))
	server.TLS, server.Config.ErrorLog = &tls.Config{}, log.New(io.Discard, "", 0)
	spoil(template)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect(t, err, "", "")
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	expect(t, err, "", "")
	server.TLS.Certificates = []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: key}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
}

func TestEachTLSFaultHasItsOwnAdvice(t *testing.T) {
	const commonName, unknownCA = "with the server's name as a subject alternative name", "Give the CA"
	for want, spoil := range map[string]func(*x509.Certificate){
		commonName:         func(c *x509.Certificate) { c.DNSNames = nil },
		"has expired":      func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) },
		"not valid yet":    func(c *x509.Certificate) { c.NotBefore = time.Now().Add(time.Hour) },
		"for another name": func(c *x509.Certificate) { c.DNSNames = []string{"other.example"} },
		unknownCA:          func(*x509.Certificate) {},
	} {
		host, ca := tlsMirror(t, spoil)
		if want == unknownCA {
			ca = ""
		}
		for name, runner := range map[string]artifact.Runner{"Go": nil, "curl": shellHost{}} {
			// curl still accepts a common name.
			if want == commonName && runner != nil {
				continue
			}
			via := artifact.Origin{Host: runner, TLS: map[string]spec.MirrorTLS{host: {CA: ca}}, Registries: mirrored("https://" + host)}
			for _, err := range []error{via.CheckFile(t.Context(), kubelet("https://"+host)), findVia(t, via)} {
				if err == nil {
					t.Fatalf("%s, %s: it is accepted", want, name)
				}
				if next := fail.List(err)[0].Next; !strings.Contains(next, want) || want != unknownCA && strings.Contains(next, "CA") {
					t.Errorf("%s, %s: got %v", want, name, err)
				}
			}
		}
	}
}

func TestPlainHTTPOnThePortIsNamed(t *testing.T) {
	file := kubelet(strings.Replace(serve(t, says(program)), "http:", "https:", 1))
	for _, via := range []artifact.Origin{{}, origin} {
		expect(t, via.CheckFile(t.Context(), file), "file-unavailable", "speaks plain HTTP")
	}
}

func TestARefusedClientCertificateIsNotTheMirrorsFault(t *testing.T) {
	for _, message := range []string{
		"remote error: tls: certificate required", "remote error: tls: expired certificate", "remote error: tls: unknown certificate authority",
		"curl: (56) OpenSSL SSL_read: error:0A00045C:SSL routines::tlsv13 alert certificate required, errno 0",
		"curl: (35) error:0A000418:SSL routines::tlsv1 alert unknown ca",
	} {
		if fault, _ := artifact.TLSFaultIn(message); fault != artifact.ClientRefused {
			t.Errorf("%s: the mirror %s", message, fault.Cause)
		}
	}
}
