package pki

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// CompanyCA makes a cluster's CA of what a company has issued for it. The key may be nil. An error is in words that follow the variable's name.
//
// Of a chain only the CA at its start is kept. With the company's root in ca.crt, any certificate of the company's would open the cluster.
func CompanyCA(chain, key []byte, now time.Time) (Pair, error) {
	certificates, err := cert.ParseCertsPEM(chain)
	if err != nil {
		return Pair{}, errors.New("holds no certificate")
	}
	// The chain may be written in either order.
	ca, _ := lists.Find(certificates, func(each *x509.Certificate) bool {
		return !slices.ContainsFunc(certificates, func(other *x509.Certificate) bool { return !other.Equal(each) && other.CheckSignatureFrom(each) == nil })
	})
	switch {
	case ca == nil || !ca.IsCA || ca.KeyUsage != 0 && ca.KeyUsage&x509.KeyUsageCertSign == 0:
		return Pair{}, errors.New("is not a CA: it may not sign certificates")
	case key == nil:
		return Pair{Certificate: encode(ca)}, nil
	case bytes.Contains(key, []byte("ENCRYPTED")):
		return Pair{}, errors.New("has a key with a password, which the controller manager could not read")
	}
	authority, err := Parse(Pair{encode(ca), key})
	if err != nil {
		return Pair{}, errors.New("does not fit its key")
	}
	if authority.Key, err = keyutil.MarshalPrivateKeyToPEM(authority.key); err != nil {
		return Pair{}, errors.New("has a key that is neither RSA nor ECDSA, which kubeadm cannot use")
	}
	return authority.Pair, authority.try(now)
}

// try signs a certificate such as a cluster needs. A company may have limited its CA to other names or uses.
func (a *Authority) try(now time.Time) error {
	template := Request{CommonName: "trial", Names: []string{"kubernetes", "localhost", "127.0.0.1"}, Server: true, Client: true, Now: now, Life: time.Hour}.template()
	leaf, err := a.sign(*template, a.certificate.PublicKey)
	roots := x509.NewCertPool()
	roots.AddCert(a.certificate)
	for _, use := range template.ExtKeyUsage {
		if err == nil {
			_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{use}})
		}
	}
	if err != nil {
		return fmt.Errorf("cannot sign what a cluster needs: %w", err)
	}
	return nil
}
