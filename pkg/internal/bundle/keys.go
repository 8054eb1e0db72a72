package bundle

import (
	"bytes"
	"os"

	"aead.dev/minisign"
	"golang.org/x/text/encoding/unicode"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// keyText reads a minisign key file, and removes the byte order mark, CRLF line ends and surrounding space that an editor may have added.
func keyText(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		content, err = unicode.UTF8BOM.NewDecoder().Bytes(content)
	}
	return bytes.TrimSpace(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))), err
}

func badKey(path, kind string, err error) error {
	return &fail.Problem{
		Kind: fail.Usage, ID: "bundle-key", Cause: "cannot read a " + kind + " key from " + path, Detail: err.Error(),
		Next: "Name the " + kind + " one of the two files that `minisign -G` writes.",
	}
}

// ReadPublicKey reads a key that verifies.
func ReadPublicKey(path string) (*minisign.PublicKey, error) {
	var key minisign.PublicKey
	text, err := keyText(path)
	if err == nil {
		err = key.UnmarshalText(text)
	}
	if err != nil {
		return nil, badKey(path, "public", err)
	}
	return &key, nil
}

// ReadSecretKey reads a key that signs, and asks for its password only if it has one.
func ReadSecretKey(path string, password func() (string, error)) (*minisign.PrivateKey, error) {
	var key minisign.PrivateKey
	text, err := keyText(path)
	if err == nil && minisign.IsEncrypted(text) {
		var secret string
		if secret, err = password(); err != nil {
			return nil, err
		}
		if key, err = minisign.DecryptKey(secret, text); err != nil {
			return nil, &fail.Problem{Kind: fail.Usage, ID: "bundle-key", Cause: "the password does not open " + path, Next: "Check the password."}
		}
	} else if err == nil {
		err = key.UnmarshalText(text)
	}
	if err != nil {
		return nil, badKey(path, "secret", err)
	}
	return &key, nil
}
