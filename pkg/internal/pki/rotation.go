package pki

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// This file replaces a cluster's CAs and the key of its service accounts.
//
// The usual way to trust two CAs is a file with both, but the controller manager does not start with one.
// So each old CA signs its successor. A certificate that carries this bridge is valid under either CA,
// and once all do, each program can change its trust at a moment of its own.

// The service accounts' files, which hold no certificate and are known by their names.
const (
	signingKeyName   = "sa.key"
	verifyingKeyName = "sa.pub"
)

// Rotation is all that is new. The control planes keep its JSON until the rotation is over.
type Rotation struct {
	Successions       []Succession `json:"successions"`
	ServiceAccountKey []byte       `json:"service_account_key"`
}

// Succession is a CA and the one that replaces it, in PEM.
type Succession struct {
	Old    []byte `json:"old"`
	New    []byte `json:"new"`
	NewKey []byte `json:"new_key"`
	// Bridge is the new CA as the old one has signed it.
	Bridge []byte `json:"bridge"`
}

// NewRotation makes a successor for each CA, and a key like the service accounts' present one. A life of zero gives each CA its usual one.
func NewRotation(authorities []*Authority, serviceAccountKey []byte, now time.Time, life time.Duration) (rotation Rotation, err error) {
	old, err := parseKey(serviceAccountKey)
	if err != nil {
		return rotation, fmt.Errorf("%s: %w", signingKeyName, err)
	}
	if _, rotation.ServiceAccountKey, err = newKeyLike(old.Public()); err != nil {
		return rotation, err
	}
	for _, authority := range authorities {
		succession, err := authority.successor(now, life)
		if err != nil {
			return rotation, err
		}
		rotation.Successions = append(rotation.Successions, succession)
	}
	return rotation, nil
}

func (a *Authority) successor(now time.Time, life time.Duration) (Succession, error) {
	key, keyText, err := newKeyLike(a.certificate.PublicKey)
	if err != nil {
		return Succession{}, err
	}
	lineage := facts.LineageOf(a.Certificate)
	lineage.Generation++
	template := Request{CommonName: a.certificate.Subject.CommonName, Now: now, Life: a.usualLife(life)}.template()
	template.Subject.SerialNumber, template.IsCA = lineage.String(), true
	template.KeyUsage |= x509.KeyUsageCertSign
	made, err := (&Authority{certificate: template, key: key}).sign(*template, key.Public())
	if err != nil {
		return Succession{}, err
	}
	bridge, err := a.sign(*made, key.Public())
	if err != nil {
		return Succession{}, err
	}
	return Succession{Old: encode(a.certificate), New: encode(made), NewKey: keyText, Bridge: encode(bridge)}, nil
}

// Bridge gives each certificate of an old CA a new key and the new CA's signature, and has the API servers accept tokens of both keys.
// It can be repeated.
func (r Rotation) Bridge(files Files, now time.Time) error {
	for _, succession := range r.Successions {
		if err := succession.reissue(files, now); err != nil {
			return err
		}
	}
	public, err := publicHalf(r.ServiceAccountKey)
	for name, content := range files {
		if path.Base(name) == verifyingKeyName && !bytes.Contains(content, public) {
			files[name] = slices.Concat(bytes.TrimSpace(content), []byte("\n"), public)
		}
	}
	return err
}

func (s Succession) reissue(files Files, now time.Time) error {
	old, oldErr := first(s.Old)
	bridge, bridgeErr := first(s.Bridge)
	authority, err := Parse(Pair{s.New, s.NewKey})
	if err = errors.Join(err, oldErr, bridgeErr); err != nil {
		return err
	}
	held, newKeys := files.heldKeys(), map[string][]byte{}
	// Whoever has an old key must not be able to use the new certificate, which is no secret.
	// Only where the key is not among the files does the certificate have to keep it.
	keyFor := func(leaf *x509.Certificate) (_ crypto.PublicKey, err error) {
		id := keyID(leaf.PublicKey)
		if !held[id] {
			return leaf.PublicKey, nil
		}
		if newKeys[id] == nil {
			if _, newKeys[id], err = newKeyLike(leaf.PublicKey); err != nil {
				return nil, err
			}
		}
		key, err := parseKey(newKeys[id])
		if err != nil {
			return nil, err
		}
		return key.Public(), nil
	}
	err = files.editCertificates(func(chain []*x509.Certificate) ([]*x509.Certificate, error) {
		leaf := chain[0]
		switch {
		case leaf.IsCA:
		case authority.issued(leaf):
			return []*x509.Certificate{leaf, bridge}, nil
		case leaf.CheckSignatureFrom(old) == nil:
			public, err := keyFor(leaf)
			if err == nil {
				leaf, err = authority.renew(*leaf, public, now)
			}
			return []*x509.Certificate{leaf, bridge}, err
		}
		return chain, nil
	})
	files.editKeys(newKeys)
	return err
}

// Switch puts the new CAs and keys in the place of the old ones. It first bridges what has been issued since Bridge ran.
func (r Rotation) Switch(files Files, now time.Time) error {
	if err := r.Bridge(files, now); err != nil {
		return err
	}
	for _, succession := range r.Successions {
		old, err := first(succession.Old)
		if err != nil {
			return err
		}
		files.editKeys(map[string][]byte{keyID(old.PublicKey): succession.NewKey})
		if err := files.ReplaceAuthority(succession.Old, succession.New); err != nil {
			return err
		}
	}
	for name := range files {
		if path.Base(name) == signingKeyName {
			files[name] = r.ServiceAccountKey
		}
	}
	return nil
}

// DropOld takes the bridges out, and leaves the API servers only the key that they sign tokens with.
func DropOld(files Files) (err error) {
	for name, content := range files {
		if path.Base(name) == signingKeyName {
			if files[path.Join(path.Dir(name), verifyingKeyName)], err = publicHalf(content); err != nil {
				return err
			}
		}
	}
	isBridge := func(each *x509.Certificate) bool {
		return facts.LineageOf(encode(each)).Generation > 0 && !selfSigned(each)
	}
	return files.editCertificates(func(chain []*x509.Certificate) ([]*x509.Certificate, error) {
		return append(chain[:1:1], lists.Reject(chain[1:], isBridge)...), nil
	})
}

func publicHalf(privateKey []byte) ([]byte, error) {
	key, err := parseKey(privateKey)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: []byte(keyID(key.Public()))}), nil
}
