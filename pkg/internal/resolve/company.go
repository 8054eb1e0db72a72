package resolve

import (
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file reads the CA that a company gives its cluster.

const (
	companyCertificate = "kubejet_ca_cert"
	companyKey         = "kubejet_ca_key"
)

// companyCA is read in full only for a cluster that has yet to get a CA. Later the key may be back in its safe.
func (r *reader) companyCA(site *facts.Site) (certificate, key []byte) {
	chain := r.pemVariable(companyCertificate)
	if site.CA == nil {
		key = r.pemVariable(companyKey)
	}
	if key != nil && !r.Defined(companyCertificate) {
		r.Invalid(companyKey, "is set, and "+companyCertificate+" is not", "Set both.")
	}
	if chain == nil {
		return nil, nil
	}
	pair, err := pki.CompanyCA(chain, key, time.Now())
	if err != nil {
		r.Invalid(companyCertificate, err.Error(), "Ask for an intermediate CA with no limits on names or uses, and give its key as "+companyKey+", with no password.")
	} else if site.CA != nil && !pki.SameKey(pair.Certificate, site.CA) {
		r.Invalid(companyCertificate, "is not the CA that the cluster has, and only a new cluster can be given one", "Set it back, or remove it.")
	}
	return pair.Certificate, pair.Key
}

// CompanyKey is the key of the company's CA, or nil if the inventory has none.
func (inv *Inventory) CompanyKey() ([]byte, error) {
	r := inv.common()
	pair, _ := pki.CompanyCA(r.pemVariable(companyCertificate), r.pemVariable(companyKey), time.Now()) // a key that does not fit is none
	return pair.Key, r.Err()
}

// pemVariable reads PEM text, or the file that the variable names. It is nil for one that is not set.
func (r *reader) pemVariable(name string) []byte {
	var written vars.Text
	r.Decode(name, "PEM text or a file's name", &written)
	content, err := r.readPEM(string(written))
	if err != nil {
		r.Invalid(name, err.Error(), pemAdvice)
	}
	if content == "" {
		return nil
	}
	if name == companyKey {
		r.Hide(content)
	}
	return []byte(content)
}
