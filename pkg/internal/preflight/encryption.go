package preflight

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// encryption refuses whatever could leave an API server unable to read the Secrets.
func encryption(s converge.Scope) *fail.Problem {
	controlPlanes := lists.Filter(s.Targets, func(t converge.Target) bool { return t.ControlPlane })
	if len(controlPlanes) == 0 || !s.Site.Manages(facts.Encryption) {
		return nil
	}
	wanted := s.Cluster.ControlPlane.Encryption
	done := s.Site.API != nil && s.Site.API.Parts[spec.EncryptionPart].Inputs != ""
	held, encrypts, problem := heldKeys(s)
	switch {
	case wanted == nil && (encrypts || done) && inUse(s) && !namesKeyFile(s):
		return refusal("setting-fixed", "", "kube_encrypt_secret_data is off, and the cluster's Secrets are encrypted: no server could read them",
			"Set it back to true.")
	case wanted == nil:
		return nil
	case problem != nil:
		return problem
	case held == nil && (done || inUse(s)):
		return refusal("encryption-key-missing", "", "the cluster's Secrets are encrypted, and no control plane that was reached has the key",
			"Put "+spec.EncryptionConfig+" back from a backup or another control plane. Do not restart an API server until then.")
	case held != nil && (held.Algorithm() != wanted.Algorithm || !slices.Equal(held.Groups[0].Resources, wanted.Resources)):
		return refusal("setting-fixed", "",
			fmt.Sprintf("the cluster encrypts %s with %s, and what it has stored could not be read with other settings", strings.Join(held.Groups[0].Resources, ", "), held.Algorithm()),
			"Set kube_encryption_resources and kube_encryption_algorithm back.")
	case !done && (held == nil || s.Site.API != nil) && len(controlPlanes) < len(s.Cluster.API.Servers):
		return refusal("encryption-needs-all", "", "turning encryption on needs every control plane, since one without the key could read no Secret",
			"Bring all of them up, and leave none out with --limit.")
	}
	return nil
}

// heldKeys are the keys that the control planes agree on, or nil if none has any.
func heldKeys(s converge.Scope) (held *configfile.Encryption, encrypts bool, problem *fail.Problem) {
	for _, t := range s.ControlPlanes() {
		content := t.Seen.Text(spec.EncryptionConfig)
		if content == "" {
			continue
		}
		config, err := configfile.ReadEncryption(content)
		differs := err == nil && held != nil && !bytes.Equal(held.YAML(), config.Writing().YAML())
		// Two keys in one file are those of a rotation, and neither may be lost.
		if differs && len(held.AllKeys())+len(config.Writing().AllKeys()) > 2 {
			return held, true, refusal("encryption-keys-differ", t.Name, "its "+spec.EncryptionConfig+" differs from another control plane's, as it does during a rotation",
				"Run `kubejet encryption rotate` again.")
		}
		if err != nil || differs {
			return held, true, refusal("encryption-keys-differ", t.Name, "its "+spec.EncryptionConfig+" is damaged or differs from another control plane's",
				"Move the wrong file away, and `kubejet apply` copies the right one.")
		}
		held, encrypts = new(config.Writing()), encrypts || config.Encrypts()
	}
	return held, encrypts, nil
}

// inUse reports whether an API server has been started with the key.
func inUse(s converge.Scope) bool {
	return slices.ContainsFunc(s.ControlPlanes(), func(t converge.Target) bool {
		return facts.PodFlags(t.Seen.Rendered(spec.APIServer))[spec.EncryptionFlag] == spec.EncryptionConfig
	})
}

// namesKeyFile reports whether the inventory sets the API server's encryption config flag itself, as a site with a KMS does.
func namesKeyFile(s converge.Scope) bool {
	return s.Cluster.ControlPlane.Components[spec.APIServer].Args[spec.EncryptionFlag] != ""
}

// ownKeysDropped finds an API server that encrypts with the site's own key file, and would lose that file's flag.
func ownKeysDropped(t converge.Target) *finding {
	running := keyFileOf(t.Seen)
	wanted := t.Pods[spec.APIServer].Args[spec.EncryptionFlag]
	if running == "" || running == spec.EncryptionConfig || wanted != "" && wanted != spec.EncryptionConfig {
		return nil
	}
	return &finding{
		"its API server encrypts with the keys in " + running + ", and without them could read no Secret",
		"Keep " + spec.EncryptionFlag + " in kube_kubeadm_apiserver_extra_args. Skip this check only after all Secrets are stored unencrypted again.",
	}
}

// keyFileOf is the encryption config that a host's API server is started with, or "".
func keyFileOf(seen *facts.Host) string {
	return facts.PodFlags(seen.Manifest(spec.APIServer))[spec.EncryptionFlag]
}
