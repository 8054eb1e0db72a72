// Package pki issues the certificates that kubeadm does not, and edits those in a host's files when a CA or an address changes.
package pki

import (
	"bytes"
	"cmp"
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

	"k8s.io/client-go/util/keyutil"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// backdating allows for hosts whose clocks are a little behind, as kubeadm does.
const backdating = 5 * time.Minute

const year = 365 * 24 * time.Hour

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
	CommonName    string
	Organizations []string
	// Names are DNS names and addresses.
	Names          []string
	Server, Client bool
	// Now is the time on the hosts, which may differ from the operator's.
	Now  time.Time
	Life time.Duration
}

// NodeRequest describes the certificate with which a kubelet logs in.
func NodeRequest(node string, now time.Time, life time.Duration) Request {
	return Request{CommonName: "system:node:" + node, Organizations: []string{"system:nodes"}, Client: true, Now: now, Life: life}
}

// NewAuthority makes a CA.
func NewAuthority(request Request) (Pair, error) {
	template := request.template()
	template.IsCA, template.KeyUsage = true, template.KeyUsage|x509.KeyUsageCertSign
	return newPair(template, nil)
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
	return newPair(template, a)
}

// Renew signs a certificate anew for the same key and names, and for as long as it had. It gives PEM.
func (a *Authority) Renew(der []byte, now time.Time) ([]byte, error) {
	old, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	renewed, err := a.renew(*old, old.PublicKey, now)
	if err != nil {
		return nil, err
	}
	return encode(renewed), nil
}

func (a *Authority) renew(old x509.Certificate, public crypto.PublicKey, now time.Time) (*x509.Certificate, error) {
	life := max(old.NotAfter.Sub(old.NotBefore), year)
	old.NotBefore, old.NotAfter, old.SubjectKeyId = now.Add(-backdating), now.Add(life), nil
	if old.NotAfter.After(a.certificate.NotAfter) {
		old.NotAfter = a.certificate.NotAfter
	}
	return a.sign(old, public)
}

// Extend is the CA's certificate with a later end. Its key and its name stay, and so all that it has signed stays valid.
// A life of zero gives it its usual one.
func (a *Authority) Extend(now time.Time, life time.Duration) ([]byte, error) {
	template := *a.certificate
	if end := now.Add(a.usualLife(life)); end.After(template.NotAfter) {
		template.NotAfter = end
	}
	extended, err := a.sign(template, template.PublicKey)
	if err != nil {
		return nil, err
	}
	return encode(extended), nil
}

// usualLife is the wanted one or else kubeadm's ten years, and a hundred for a CA that was made to last for ever, as etcd's is.
func (a *Authority) usualLife(wanted time.Duration) time.Duration {
	if a.certificate.NotAfter.Sub(a.certificate.NotBefore) > 90*year {
		return 100 * year
	}
	return cmp.Or(wanted, 10*year)
}

// sign makes a certificate for a key, with all else as in the template.
func (a *Authority) sign(template x509.Certificate, public crypto.PublicKey) (*x509.Certificate, error) {
	template.SerialNumber, template.SignatureAlgorithm, template.AuthorityKeyId = nil, x509.UnknownSignatureAlgorithm, nil
	signed, err := x509.CreateCertificate(rand.Reader, &template, a.certificate, public, a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(signed)
}

func (a *Authority) issued(certificate *x509.Certificate) bool {
	return certificate.CheckSignatureFrom(a.certificate) == nil
}

func selfSigned(ca *x509.Certificate) bool { return bytes.Equal(ca.RawIssuer, ca.RawSubject) }

// IsIntermediate reports whether another CA has issued this one, which is in PEM.
func IsIntermediate(ca []byte) bool {
	certificate, err := first(ca)
	return err == nil && !selfSigned(certificate)
}

// SameKey reports whether two certificates in PEM are for one key.
func SameKey(one, other []byte) bool {
	a, err := first(one)
	b, otherErr := first(other)
	return err == nil && otherErr == nil && keyID(a.PublicKey) == keyID(b.PublicKey)
}

// Supersedes reports whether one CA has taken the place of the other, by a rotation or by a renewal.
func Supersedes(one, other []byte) bool {
	a, err := first(one)
	b, otherErr := first(other)
	own, others := facts.LineageOf(one), facts.LineageOf(other)
	if err != nil || otherErr != nil || own.Fingerprint != others.Fingerprint {
		return false
	}
	return own.Generation > others.Generation || SameKey(one, other) && a.NotAfter.After(b.NotAfter)
}

func (r Request) template() *x509.Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: r.CommonName, Organization: r.Organizations}, NotBefore: r.Now.Add(-backdating), NotAfter: r.Now.Add(r.Life),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment, BasicConstraintsValid: true,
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

// newPair has the certificate sign itself if by is nil.
func newPair(template *x509.Certificate, by *Authority) (Pair, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return Pair{}, err
	}
	if by == nil {
		by = &Authority{certificate: template, key: key}
	}
	signed, err := by.sign(*template, key.Public())
	if err != nil {
		return Pair{}, err
	}
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{encode(signed), text}, err
}
