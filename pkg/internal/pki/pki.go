// Package pki issues the certificates that kubeadm does not: those of etcd as a service of the host, and a kubelet's that has lapsed.
package pki

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// backdating allows for hosts whose clocks are a little behind, as kubeadm does.
const backdating = 5 * time.Minute

// Pair is a certificate and its key, in PEM.
type Pair struct{ Certificate, Key []byte }

// Authority is a CA with its key. It is held in memory only.
type Authority struct {
	Pair
	certificate *x509.Certificate
	key         crypto.PrivateKey
}

// Request describes a certificate.
type Request struct {
	CommonName, Organization string
	// Names are DNS names and addresses.
	Names          []string
	Server, Client bool
	// Now is the time on the hosts, which may differ from the operator's.
	Now  time.Time
	Life time.Duration
}

// NewAuthority makes a CA.
func NewAuthority(request Request) (Pair, error) {
	template := request.template()
	template.IsCA, template.KeyUsage = true, template.KeyUsage|x509.KeyUsageCertSign
	return sign(template, nil)
}

// Parse checks that the two belong together.
func Parse(pair Pair) (*Authority, error) {
	parsed, err := tls.X509KeyPair(pair.Certificate, pair.Key)
	if err != nil {
		return nil, err
	}
	return &Authority{pair, parsed.Leaf, parsed.PrivateKey}, nil
}

// Read takes a CA from a host's files.
func Read(ctx context.Context, host remote.Runner, certificatePath, keyPath string) (*Authority, error) {
	var contents [2][]byte
	for i, path := range []string{certificatePath, keyPath} {
		out, err := host.Run(ctx, remote.Command{Name: "read the CA", Script: `cat "$1"`, Args: []string{path}, Secret: true})
		if err != nil {
			return nil, err
		}
		contents[i] = []byte(out)
	}
	authority, err := Parse(Pair{contents[0], contents[1]})
	if err != nil {
		return nil, fmt.Errorf("%s on %s: %w", keyPath, host.Name(), err)
	}
	return authority, nil
}

// Issue makes a key and its certificate, which does not outlast the CA.
func (a *Authority) Issue(request Request) (Pair, error) {
	template := request.template()
	if template.NotAfter.After(a.certificate.NotAfter) {
		template.NotAfter = a.certificate.NotAfter
	}
	return sign(template, a)
}

// Renew signs a certificate anew for the same key and names, and for as long as it had. It gives PEM.
func (a *Authority) Renew(der []byte, now time.Time) ([]byte, error) {
	old, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	life := max(old.NotAfter.Sub(old.NotBefore), 365*24*time.Hour)
	old.SerialNumber, old.SignatureAlgorithm, old.NotBefore, old.NotAfter = nil, x509.UnknownSignatureAlgorithm, now.Add(-backdating), now.Add(life)
	if old.NotAfter.After(a.certificate.NotAfter) {
		old.NotAfter = a.certificate.NotAfter
	}
	signed, err := x509.CreateCertificate(rand.Reader, old, a.certificate, old.PublicKey, a.key)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(&x509.Certificate{Raw: signed})
}

func (r Request) template() *x509.Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: r.CommonName}, NotBefore: r.Now.Add(-backdating), NotAfter: r.Now.Add(r.Life),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment, BasicConstraintsValid: true,
	}
	if r.Organization != "" {
		template.Subject.Organization = []string{r.Organization}
	}
	if r.Server {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if r.Client {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	for _, name := range r.Names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return template
}

// sign has the certificate sign itself if by is nil.
func sign(template *x509.Certificate, by *Authority) (Pair, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return Pair{}, err
	}
	if by == nil {
		by = &Authority{certificate: template, key: key}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, by.certificate, key.Public(), by.key)
	if err != nil {
		return Pair{}, err
	}
	var pair Pair
	if pair.Certificate, err = cert.EncodeCertificates(&x509.Certificate{Raw: signed}); err == nil {
		pair.Key, err = keyutil.MarshalPrivateKeyToPEM(key)
	}
	return pair, err
}
