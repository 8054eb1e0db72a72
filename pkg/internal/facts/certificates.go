package facts

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Fingerprint identifies a cluster by the key of its CA, which outlives a renewal. It is "" for anything but a certificate.
func Fingerprint(ca []byte) string {
	certificates, err := cert.ParseCertsPEM(ca)
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(certificates[0].RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:4])
}

// Cluster is the Fingerprint of the cluster that the host belongs to, or "".
func (h *Host) Cluster() string { return Fingerprint(h.Files[spec.CACert].Content) }

// Certificate is a certificate on a host, in a file of its own or inside another.
type Certificate struct {
	Path            string
	Begins, Expires time.Time
	CA              bool
	// Names are its DNS names and addresses.
	Names []string
	// Elsewhere marks one that a component is set to use, and that is kept where neither kubeadm nor the kubelet renews it.
	Elsewhere bool
	// DER is the certificate itself.
	DER []byte
}

// IssuedBy reports whether the CA, in PEM, has signed the certificate.
func (c Certificate) IssuedBy(ca []byte) bool {
	own, err := x509.ParseCertificate(c.DER)
	authorities, _ := cert.ParseCertsPEM(ca) // an unparsable CA gives no authorities, so the result is false
	return err == nil && slices.ContainsFunc(authorities, func(authority *x509.Certificate) bool { return own.CheckSignatureFrom(authority) == nil })
}

// Lapsing reports whether the certificate has less than 30 days left or, if that is shorter, a tenth of its life. A kubelet renews its own
// earlier than that.
func (c Certificate) Lapsing(now time.Time) bool {
	return c.Expires.Sub(now) < min(30*24*time.Hour, c.Expires.Sub(c.Begins)/10)
}

// Certificate finds one by its path.
func (h *Host) Certificate(path string) (Certificate, bool) {
	return lists.Find(h.Certificates, func(c Certificate) bool { return c.Path == path })
}

// FirstToExpire is the host's certificate with the least time left.
func (h *Host) FirstToExpire() (Certificate, bool) {
	if len(h.Certificates) == 0 {
		return Certificate{}, false
	}
	return slices.MinFunc(h.Certificates, func(a, b Certificate) int { return a.Expires.Compare(b.Expires) }), true
}

// Identity tells this cluster from any other, which its name does not: most are called cluster.local.
// It is "" before there is a CA.
func (s *Site) Identity() string {
	if Fingerprint(s.CA) == "" {
		return ""
	}
	return "cluster-" + Fingerprint(s.CA)
}

// The states of a certificate. They are a contract with scripts.
const (
	CertificateOK       = "ok"
	CertificateExpiring = "expiring"
	CertificateExpired  = "expired"
)

// State returns CertificateOK, CertificateExpiring or CertificateExpired.
func (c Certificate) State(now time.Time) string {
	switch {
	case now.After(c.Expires):
		return CertificateExpired
	case c.Lapsing(now):
		return CertificateExpiring
	}
	return CertificateOK
}
