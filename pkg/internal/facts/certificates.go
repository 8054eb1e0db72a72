package facts

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/client-go/util/cert"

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

// FirstToExpire is the host's certificate with the least time left.
func (h *Host) FirstToExpire() (Certificate, bool) {
	var first Certificate
	for path, file := range h.Files {
		if !strings.HasSuffix(path, ".crt") {
			continue
		}
		certificates, err := cert.ParseCertsPEM(file.Content)
		if err == nil && (first.Path == "" || certificates[0].NotAfter.Before(first.Expires)) {
			first = Certificate{path, certificates[0].NotAfter}
		}
	}
	return first, first.Path != ""
}

// Identity tells this cluster from any other, which its name does not: most are called cluster.local.
// It is "" before there is a CA.
func (s *Site) Identity() string {
	if Fingerprint(s.CA) == "" {
		return ""
	}
	return "cluster-" + Fingerprint(s.CA)
}
