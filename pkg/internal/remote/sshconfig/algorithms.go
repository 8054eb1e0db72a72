package sshconfig

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

func (w *applying) setAlgorithms(settings *Settings) error {
	secure, legacy := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	for _, kind := range []struct {
		key            string
		chosen         *[]string
		secure, legacy []string
	}{
		// AES-GCM runs in hardware, at several times the speed of the others.
		{"ciphers", &settings.Algorithms.Ciphers, prefer(secure.Ciphers, "-gcm@"), legacy.Ciphers},
		{"macs", &settings.Algorithms.MACs, secure.MACs, legacy.MACs},
		{"kexalgorithms", &settings.Algorithms.KeyExchanges, secure.KeyExchanges, append(legacy.KeyExchanges, "curve25519-sha256@libssh.org")},
		{"hostkeyalgorithms", &settings.HostKeyAlgorithms, prefer(secure.HostKeys, "ed25519"), legacy.HostKeys},
	} {
		if *kind.chosen = choose(w.word(kind.key), kind.secure, kind.legacy); len(*kind.chosen) == 0 {
			asked := w.first(kind.key)
			return &UnsupportedError{fmt.Sprintf("%s %s", asked.name, asked.value), asked.origin}
		}
	}
	return nil
}

// choose applies a list in ssh's notation, where +, - and ^ add to the defaults, take from them and go before them.
func choose(list string, defaults, legacy []string) []string {
	if list == "" {
		return defaults
	}
	var named []string
	for pattern := range strings.SplitSeq(strings.TrimLeft(list, "+-^"), ",") {
		for _, name := range slices.Concat(defaults, legacy) {
			if Matches([]string{pattern}, name) {
				named = append(named, name)
			}
		}
	}
	rest := lists.Reject(defaults, func(name string) bool { return slices.Contains(named, name) })
	switch list[0] {
	case '+':
		return slices.Concat(defaults, named)
	case '-':
		return rest
	case '^':
		return slices.Concat(named, rest)
	}
	return named
}

// prefer moves the names that hold part to the front.
func prefer(names []string, part string) []string {
	var front, back []string
	for _, name := range names {
		if strings.Contains(name, part) {
			front = append(front, name)
		} else {
			back = append(back, name)
		}
	}
	return append(front, back...)
}
