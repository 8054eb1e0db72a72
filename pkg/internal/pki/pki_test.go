package pki

import (
	"crypto/x509"
	"testing"
	"time"
)

func TestACertificateServesItsPurposeAndEndsWithItsCA(t *testing.T) {
	must := func(pair Pair, err error) *Authority {
		t.Helper()
		parsed, parseErr := Parse(pair)
		if err != nil || parseErr != nil {
			t.Fatal(err, parseErr)
		}
		return parsed
	}
	now := time.Now().Add(48 * time.Hour)
	ca := must(NewAuthority(Request{CommonName: "ca", Now: now, Life: time.Hour}))
	leaf := must(ca.Issue(Request{CommonName: "member", Names: []string{"cp1", "192.0.2.11"}, Server: true, Now: now, Life: 24 * time.Hour})).certificate
	roots := x509.NewCertPool()
	roots.AddCert(ca.certificate)
	for name, usage := range map[string]x509.ExtKeyUsage{"cp1": x509.ExtKeyUsageServerAuth, "192.0.2.11": x509.ExtKeyUsageServerAuth, "": x509.ExtKeyUsageClientAuth} {
		_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: now.Add(-time.Minute), KeyUsages: []x509.ExtKeyUsage{usage}})
		if (err == nil) != (usage == x509.ExtKeyUsageServerAuth) {
			t.Errorf("as %q: %v", name, err)
		}
	}
	if !leaf.NotAfter.Equal(ca.certificate.NotAfter) || leaf.IsCA {
		t.Errorf("it ends at %s, and is a CA: %t", leaf.NotAfter, leaf.IsCA)
	}
}
