//go:build !race

package encryption_test

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/encryption"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestSimulatedEveryServerHasTheKeyBeforeAnyWritesWithIt(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Set("kube_encrypt_secret_data: true")
		ran := c.Do(encryption.Plan(c.Scope(), true))
		c.Holds(ran, "cp1 change encryption-key", "cp2 change encryption-key", "cp1 static-pod /usr/local/bin kube-apiserver stop", "cp2 static-pod /usr/local/bin kube-apiserver stop")
		if first := c.Host("cp1").Text(spec.EncryptionConfig); first == "" || first != c.Host("cp2").Text(spec.EncryptionConfig) {
			t.Error("the control planes have different keys, or none")
		}
		c.Idle(encryption.Plan(c.Scope(), true))
	})
}

func TestSimulatedALostKeyIsCopiedAndNotMadeAnew(t *testing.T) {
	bench.With(t, "kube_encrypt_secret_data: true", func(t *testing.T, c *bench.Cluster) {
		key := c.Host("cp1").Text(spec.EncryptionConfig)
		delete(c.Host("cp1").Files, spec.EncryptionConfig)
		c.Do(encryption.Plan(c.Scope(), false))
		if key == "" || c.Host("cp1").Text(spec.EncryptionConfig) != key {
			t.Error("cp1 did not get its key back")
		}
	})
}
