// Package vault decrypts Ansible Vault, formats 1.1 and 1.2.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
)

// The two ways in which decryption fails.
var (
	ErrWrongPassword = errors.New("no vault password that was given opens it")
	ErrDamaged       = errors.New("its vault text is damaged or of an unknown format")
)

const (
	header     = "$ANSIBLE_VAULT"
	iterations = 10000
	keySize    = 32
)

// IsEncrypted reports whether text starts as vaulted content does.
func IsEncrypted(text string) bool { return strings.HasPrefix(text, header) }

// Decrypt tries each password in turn. Like Ansible by default, it does not match vault ids.
func Decrypt(text string, passwords [][]byte) (string, error) {
	salt, signature, sealed, err := parse(text)
	if err != nil {
		return "", err
	}
	for _, password := range passwords {
		keys, err := pbkdf2.Key(sha256.New, string(password), salt, iterations, 2*keySize+aes.BlockSize)
		if err != nil {
			return "", err
		}
		mac := hmac.New(sha256.New, keys[keySize:2*keySize])
		mac.Write(sealed)
		if !hmac.Equal(mac.Sum(nil), signature) {
			continue
		}
		block, err := aes.NewCipher(keys[:keySize])
		if err != nil {
			return "", err
		}
		plain := make([]byte, len(sealed))
		cipher.NewCTR(block, keys[2*keySize:]).XORKeyStream(plain, sealed)
		padding := int(plain[len(plain)-1])
		if padding == 0 || padding > len(plain) {
			return "", ErrDamaged
		}
		return string(plain[:len(plain)-padding]), nil
	}
	return "", ErrWrongPassword
}

func parse(text string) (salt, signature, sealed []byte, err error) {
	first, body, _ := strings.Cut(strings.TrimSpace(text), "\n")
	fields := strings.Split(strings.TrimSpace(first), ";")
	if len(fields) < 3 || fields[0] != header || fields[2] != "AES256" {
		return nil, nil, nil, ErrDamaged
	}
	envelope, err := hex.DecodeString(strings.Join(strings.Fields(body), ""))
	parts := bytes.Split(envelope, []byte("\n"))
	if err != nil || len(parts) != 3 {
		return nil, nil, nil, ErrDamaged
	}
	for i, part := range parts {
		if parts[i], err = hex.DecodeString(string(part)); err != nil || len(part) == 0 {
			return nil, nil, nil, ErrDamaged
		}
	}
	return parts[0], parts[1], parts[2], nil
}
