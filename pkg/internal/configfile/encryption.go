package configfile

import (
	"errors"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/lists"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Encryption is the API server's EncryptionConfiguration, as far as it holds keys of its own.
type Encryption struct {
	metav1.TypeMeta `json:",inline"`
	Groups          []EncryptedGroup `json:"resources"`
}

// EncryptedGroup is resources that are written by the first provider, and read by any.
type EncryptedGroup struct {
	Resources []string `json:"resources"`
	// Each provider has one entry, by its algorithm.
	Providers []map[string]Keys `json:"providers"`
}

// Keys are those of one algorithm.
type Keys struct {
	Keys []Key `json:"keys,omitempty"`
}

// Key has its secret in base64.
type Key struct {
	Name   string `json:"name"`
	Secret string `json:"secret"`
}

const inTheClear = "identity"

// NewEncryption returns a config that can decrypt with the key, and still writes unencrypted.
func NewEncryption(settings *spec.Encryption, secret string) Encryption {
	return Encryption{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiserver.config.k8s.io/v1", Kind: "EncryptionConfiguration"},
		Groups: []EncryptedGroup{{
			Resources: settings.Resources,
			Providers: []map[string]Keys{{inTheClear: {}}, {settings.Algorithm: {[]Key{{"key", secret}}}}},
		}},
	}
}

// ReadEncryption parses a control plane's file. Its error does not quote the file.
func ReadEncryption(content string) (config Encryption, err error) {
	if yaml.UnmarshalStrict([]byte(content), &config) != nil || len(config.Groups) != 1 || config.Writing().Algorithm() == inTheClear {
		return config, errors.New("it is not an EncryptionConfiguration with one group of resources and keys of its own")
	}
	return config, nil
}

// Algorithm returns the algorithm of the first provider, which is the one used for writing.
func (e Encryption) Algorithm() string {
	for _, provider := range e.Groups[0].Providers {
		for algorithm := range provider {
			return algorithm
		}
	}
	return inTheClear
}

// Encrypts reports whether what is written is encrypted.
func (e Encryption) Encrypts() bool { return e.Algorithm() != inTheClear }

// Writing returns the config with the identity provider moved last, so that writes are encrypted and unencrypted data can still be read.
func (e Encryption) Writing() Encryption {
	group := e.Groups[0]
	group.Providers = append(lists.Reject(group.Providers, func(provider map[string]Keys) bool {
		_, isClear := provider[inTheClear]
		return isClear
	}), map[string]Keys{inTheClear: {}})
	e.Groups = []EncryptedGroup{group}
	return e
}

// AllKeys are those of the first provider. It writes with the first of them.
func (e Encryption) AllKeys() []Key {
	return slices.Clone(e.Groups[0].Providers[0][e.Algorithm()].Keys)
}

// WithKeys is the config with other keys for its first provider. With alone, the keys of any other algorithm go.
func (e Encryption) WithKeys(keys []Key, alone bool) Encryption {
	group := e.Groups[0]
	others := lists.Filter(group.Providers[1:], func(provider map[string]Keys) bool {
		_, isClear := provider[inTheClear]
		return isClear || !alone
	})
	group.Providers = append([]map[string]Keys{{e.Algorithm(): {keys}}}, others...)
	e.Groups = []EncryptedGroup{group}
	return e
}

// YAML returns the content of the config file.
func (e Encryption) YAML() []byte { return render.YAML(e) }
