package pki

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net"
	"net/netip"
	"regexp"
	"slices"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// This file edits the certificates and keys in a host's files by what they are, and not by where they lie.
// So it serves every layout, and finds a copy in a kubeconfig as well as the file itself.

// Files are a host's, by path. An edit changes them in place.
type Files map[string][]byte

var (
	embedded         = regexp.MustCompile(`((?:certificate-authority|client-certificate|client-key)-data: +["']?)([A-Za-z0-9+/=]+)`)
	certificateBlock = regexp.MustCompile(`(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\r?\n?`)
	keyBlock         = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----\r?\n?`)
)

// editTexts passes edit each PEM text: a whole file, or one field of a kubeconfig.
func (f Files) editTexts(edit func([]byte) []byte) {
	for path, content := range f {
		if !embedded.Match(content) {
			f[path] = edit(content)
			continue
		}
		f[path] = embedded.ReplaceAllFunc(content, func(field []byte) []byte {
			parts := embedded.FindSubmatch(field)
			text, err := base64.StdEncoding.AppendDecode(nil, parts[2])
			if err != nil {
				return field
			}
			return base64.StdEncoding.AppendEncode(bytes.Clone(parts[1]), edit(text))
		})
	}
}

// editCertificates passes edit the certificates that stand together: one with its chain, or a list of CAs.
func (f Files) editCertificates(edit func([]*x509.Certificate) ([]*x509.Certificate, error)) (errs error) {
	f.editTexts(func(text []byte) []byte {
		before, err := cert.ParseCertsPEM(text)
		if err != nil {
			return text
		}
		after, err := edit(slices.Clone(before))
		if errs = errors.Join(errs, err); err != nil || slices.EqualFunc(before, after, (*x509.Certificate).Equal) {
			return text
		}
		// All go where the first was.
		rest := encode(after...)
		return certificateBlock.ReplaceAllFunc(text, func([]byte) (here []byte) {
			here, rest = rest, nil
			return here
		})
	})
	return errs
}

// editKeys replaces each private key for which the map has another. It goes by keyID.
func (f Files) editKeys(replacements map[string][]byte) {
	f.editTexts(func(text []byte) []byte {
		return keyBlock.ReplaceAllFunc(text, func(block []byte) []byte {
			if key, err := parseKey(block); err == nil && replacements[keyID(key.Public())] != nil {
				return replacements[keyID(key.Public())]
			}
			return block
		})
	})
}

// heldKeys are the private keys in the files, by keyID.
func (f Files) heldKeys() map[string]bool {
	held := map[string]bool{}
	f.editTexts(func(text []byte) []byte {
		if key, err := parseKey(text); err == nil {
			held[keyID(key.Public())] = true
		}
		return text
	})
	return held
}

// ReplaceAuthority puts a CA's certificate in the place of each that has the key of the old one.
func (f Files) ReplaceAuthority(old, replacement []byte) error {
	before, err := first(old)
	after, afterErr := first(replacement)
	if err = errors.Join(err, afterErr); err != nil {
		return err
	}
	return f.editCertificates(func(list []*x509.Certificate) ([]*x509.Certificate, error) {
		for i, each := range list {
			if list[0].IsCA && keyID(each.PublicKey) == keyID(before.PublicKey) {
				list[i] = after
			}
		}
		return list, nil
	})
}

// Rename signs anew each certificate of these CAs that names an address, with the others in its place.
// Its key and its end stay. It asks for the CAs only if there is such a certificate.
func (f Files) Rename(address netip.Addr, others []netip.Addr, authorities func() ([]*Authority, error)) error {
	return f.editCertificates(func(chain []*x509.Certificate) ([]*x509.Certificate, error) {
		leaf, isIt := *chain[0], net.IP(address.AsSlice()).Equal
		if leaf.IsCA || !slices.ContainsFunc(leaf.IPAddresses, isIt) {
			return chain, nil
		}
		leaf.IPAddresses = lists.Reject(leaf.IPAddresses, isIt)
		for _, other := range others {
			if ip := net.IP(other.AsSlice()); !slices.ContainsFunc(leaf.IPAddresses, ip.Equal) {
				leaf.IPAddresses = append(leaf.IPAddresses, ip)
			}
		}
		all, err := authorities()
		if issuer, ours := lists.Find(all, func(a *Authority) bool { return a.issued(chain[0]) }); ours {
			chain[0], err = issuer.sign(leaf, leaf.PublicKey)
		}
		return chain, err
	})
}

func first(text []byte) (*x509.Certificate, error) {
	certificates, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil, err
	}
	return certificates[0], nil
}

func encode(certificates ...*x509.Certificate) []byte {
	text, _ := cert.EncodeCertificates(certificates...) // writing to memory cannot fail
	return text
}

func parseKey(text []byte) (crypto.Signer, error) {
	key, err := keyutil.ParsePrivateKeyPEM(text)
	if signer, signs := key.(crypto.Signer); signs {
		return signer, nil
	}
	return nil, cmp.Or(err, errors.New("the key cannot sign"))
}

// keyID is equal for equal public keys.
func keyID(public crypto.PublicKey) string {
	encoded, _ := x509.MarshalPKIXPublicKey(public) // a kind that Go does not know matches no key that it has read
	return string(encoded)
}

// newKeyLike makes a key of the same kind and size, and gives it in PEM too.
func newKeyLike(public crypto.PublicKey) (key crypto.Signer, text []byte, err error) {
	switch old := public.(type) {
	case *ecdsa.PublicKey:
		key, err = ecdsa.GenerateKey(old.Curve, rand.Reader)
	case *rsa.PublicKey:
		key, err = rsa.GenerateKey(rand.Reader, max(old.N.BitLen(), 2048))
	default:
		key, err = rsa.GenerateKey(rand.Reader, 2048)
	}
	if err == nil {
		text, err = keyutil.MarshalPrivateKeyToPEM(key)
	}
	return key, text, err
}
