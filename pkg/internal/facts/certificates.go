package facts

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Lineage is a CA's place among those that a cluster has had. A CA that replaces another has it in its subject,
// so that hosts and backups from before and after a rotation are known to be of one cluster.
type Lineage struct {
	// Fingerprint is that of the key of the cluster's first CA.
	Fingerprint string
	// Generation is the number of rotations since.
	Generation int
}

const lineageForm = "kubejet-%8s-%d"

// String is the lineage as the subject's serial number has it.
func (l Lineage) String() string { return fmt.Sprintf(lineageForm, l.Fingerprint, l.Generation) }

// LineageOf is the zero value for anything but a certificate.
func LineageOf(ca []byte) (lineage Lineage) {
	certificates, err := cert.ParseCertsPEM(ca)
	if err != nil {
		return Lineage{}
	}
	if _, err := fmt.Sscanf(certificates[0].Subject.SerialNumber, lineageForm, &lineage.Fingerprint, &lineage.Generation); err == nil {
		return lineage
	}
	sum := sha256.Sum256(certificates[0].RawSubjectPublicKeyInfo)
	return Lineage{Fingerprint: hex.EncodeToString(sum[:4])}
}

// Fingerprint identifies a cluster by its CA, and outlives a renewal and a rotation of that. It is "" for anything but a certificate.
func Fingerprint(ca []byte) string { return LineageOf(ca).Fingerprint }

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
	// Outlived marks a CA that ends before a certificate on the same host which it has signed.
	Outlived bool
	// DER is the certificate itself.
	DER []byte
}

// IssuedBy reports whether the CA, in PEM, has signed the certificate.
func (c Certificate) IssuedBy(ca []byte) bool {
	own, err := x509.ParseCertificate(c.DER)
	authorities, _ := cert.ParseCertsPEM(ca) // an unparsable CA gives no authorities, so the result is false
	return err == nil && slices.ContainsFunc(authorities, func(authority *x509.Certificate) bool { return own.CheckSignatureFrom(authority) == nil })
}

// caNotice is how long before its end a CA counts as lapsing. Its renewal restarts the cluster's pods, which a site has to arrange.
const caNotice = 183 * 24 * time.Hour

// Lapsing reports whether it is time to renew the certificate. For any but a CA that is in its last 30 days or,
// if that is shorter, in the last tenth of its life. A kubelet renews its own earlier than that.
func (c Certificate) Lapsing(now time.Time) bool {
	if c.CA {
		return c.Outlived || c.Expires.Sub(now) < caNotice
	}
	return c.Expires.Sub(now) < min(30*24*time.Hour, c.Expires.Sub(c.Begins)/10)
}

// MostUrgent is the one that ends first among the host's certificates that are lapsing.
func (h *Host) MostUrgent(now time.Time) (Certificate, bool) {
	lapsing := Host{Certificates: lists.Filter(h.Certificates, func(c Certificate) bool { return c.Lapsing(now) })}
	return lapsing.FirstToExpire()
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

// Rotation is how far a rotation of the CAs has come. A host notes its number in spec.RotationMark.
type Rotation int

const (
	NotRotating Rotation = iota
	// Bridged means that the host's certificates are valid under both the old CAs and the new ones.
	Bridged
	// Switched means that it trusts only the new CAs, and signs with the new keys.
	Switched
	// PodsRestarted means that no pod has the old CA or an old token in its memory. Only control planes note it.
	PodsRestarted
	// Dropped means that nothing of the old CAs and keys is left in its files.
	Dropped
)

// Rotation is how far the host has come.
func (h *Host) Rotation() Rotation {
	phase, _ := strconv.Atoi(strings.TrimSpace(h.Text(spec.RotationMark))) // no mark is NotRotating
	return Rotation(phase)
}

// Rotation is how far the furthest of the cluster's hosts has come.
func (s *Site) Rotation() (furthest Rotation) {
	for _, host := range s.Hosts {
		if host.Cluster() == Fingerprint(s.CA) {
			furthest = max(furthest, host.Rotation())
		}
	}
	return furthest
}

// CAKeyHeld reports whether a host of the cluster that was reached has the key of its CA. Some sites keep that off the hosts.
func (s *Site) CAKeyHeld() bool {
	for _, host := range s.Hosts {
		if host.Present[spec.CAKey] && host.Cluster() == Fingerprint(s.CA) {
			return true
		}
	}
	return false
}
