package inventory

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
	"github.com/kubejet/kubejet/pkg/internal/inventory/vault"
	"github.com/kubejet/kubejet/pkg/internal/inventory/yaml11"
)

// keyring decrypts, and remembers the secrets that it has let out.
type keyring struct {
	passwords func() ([][]byte, error)
	// opened holds the outcome for each vault text, since deriving a key is slow by design.
	opened sync.Map

	mutex   sync.Mutex
	secrets map[string]bool
}

func newKeyring(passwords func() ([][]byte, error)) *keyring {
	if passwords == nil {
		passwords = func() ([][]byte, error) { return nil, nil }
	}
	return &keyring{passwords: sync.OnceValues(passwords), secrets: map[string]bool{}}
}

// once gives the first outcome of compute for the key.
func once(cache *sync.Map, key any, compute func() (string, error)) (string, error) {
	stored, _ := cache.LoadOrStore(key, sync.OnceValues(compute))
	return stored.(func() (string, error))()
}

func (k *keyring) decrypt(text string, at Position, what string) (string, *fail.Problem) {
	const give = "Give the password with --ask-vault-pass or --vault-password-file."
	passwords, err := k.passwords()
	if err != nil {
		p := problem("vault-password", at, give, "%s is encrypted, and the vault password could not be read: %v", what, err)
		p.Err = err
		return "", p
	}
	if len(passwords) == 0 {
		return "", problem("vault-password", at, give, "%s is encrypted, and no vault password was given", what)
	}
	plain, err := once(&k.opened, text, func() (string, error) { return vault.Decrypt(text, passwords) })
	switch {
	case errors.Is(err, vault.ErrWrongPassword):
		return "", problem("vault-password", at, "Check the vault password.", "cannot decrypt %s: %v", what, err)
	case err != nil:
		return "", problem("vault-damaged", at, "Restore it, or encrypt it anew with ansible-vault.", "cannot decrypt %s: %v", what, err)
	}
	return plain, nil
}

func (k *keyring) empty() bool {
	passwords, err := k.passwords()
	return len(passwords) == 0 && err == nil
}

func (k *keyring) remember(secret string) {
	// A secret is often used without the line break that its file ended in.
	if secret = strings.TrimSpace(secret); secret != "" {
		k.mutex.Lock()
		defer k.mutex.Unlock()
		k.secrets[secret] = true
	}
}

func (k *keyring) rememberAll(value any) {
	py.Any(value, func(leaf any) bool {
		switch leaf := leaf.(type) {
		case string, int, float64:
			k.remember(py.Str(leaf))
		case yaml11.Unsafe:
			k.remember(string(leaf))
		}
		return false
	})
}

func (k *keyring) known() []string {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return slices.Sorted(maps.Keys(k.secrets))
}
