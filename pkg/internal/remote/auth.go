package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

var errNoMethodLeft = errors.New("no way to log in is left")

// authenticator chooses the methods of one login, and remembers them to explain a refusal.
type authenticator struct {
	pool    *Pool
	route   *route
	useKeys bool
	ctx     context.Context
	conn    *watchedConn
	hostKey *hostKeyCheck

	allowed []string
	// trial is set once the password has been sent.
	trial *passwordTrial
	// tried says what was offered and what was left out, a line each.
	tried []string
	// locked is the error of a key that might have worked, but whose passphrase was missing or wrong.
	locked error
	// heldBack is why the password was not sent.
	heldBack error
	// cutOff means that sshd ended the login for MaxAuthTries.
	cutOff bool
}

func (a *authenticator) nextMethod(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	a.allowed = state.AllowedMethods
	if slices.Contains(state.PartialSuccessMethods, "password") || slices.Contains(state.PartialSuccessMethods, "keyboard-interactive") {
		a.trial.accept()
	}
	for _, method := range a.route.Methods {
		if !slices.Contains(state.AllowedMethods, method) || slices.Contains(state.TriedMethods, method) {
			continue
		}
		// The two password methods check the same password, and each failure counts towards a lockout.
		hasPassword := a.route.password != "" && a.trial == nil && !a.hostKey.changed
		switch {
		case method == "publickey" && a.useKeys:
			return ssh.PublicKeys(a.signers()...), nil
		case method == "password" && hasPassword:
			if err := a.beginPassword(); err != nil {
				return nil, err
			}
			return ssh.Password(a.route.password), nil
		case method == "keyboard-interactive" && hasPassword:
			return ssh.KeyboardInteractive(a.answer), nil
		}
	}
	if a.heldBack != nil {
		return nil, a.heldBack
	}
	return nil, errNoMethodLeft
}

func (a *authenticator) beginPassword() (err error) {
	defer a.conn.pause()()
	a.trial, err = a.pool.passwords.begin(a.ctx, passwordID{"login", a.route.User, a.route.password}, a.route.name)
	if refusal, ok := errors.AsType[*earlierRefusal](err); ok {
		a.heldBack = loginPasswordNotTried(a.route.name, refusal.host)
		return a.heldBack
	}
	a.tried = append(a.tried, "Tried the password.")
	return err
}

// answer gives the password to the first hidden question, and to no other.
func (a *authenticator) answer(_, _ string, questions []string, echoes []bool) ([]string, error) {
	if len(questions) == 0 {
		return nil, nil
	}
	if len(questions) > 1 || echoes[0] || a.trial != nil {
		a.tried = append(a.tried, fmt.Sprintf("The host asked %q, which kubejet cannot answer.", questions))
		return nil, errNoMethodLeft
	}
	if err := a.beginPassword(); err != nil {
		return nil, err
	}
	return []string{a.route.password}, nil
}

func (a *authenticator) wasRefused(err error) bool {
	// The library does not export its type for a disconnect message.
	a.cutOff = strings.Contains(strings.ToLower(err.Error()), "too many authentication failures")
	return a.cutOff || errors.Is(err, errNoMethodLeft) && !a.conn.broken.Load()
}

// keysCrowdedOutPassword reports whether the keys used up MaxAuthTries before the password had its turn.
func (a *authenticator) keysCrowdedOutPassword() bool {
	return a.cutOff && a.useKeys && a.trial == nil && a.route.password != ""
}

func (a *authenticator) refusal() *fail.Problem {
	a.trial.refuse()
	if a.locked != nil && a.trial == nil {
		return keyLocked(a.route.name, a.locked)
	}
	if a.cutOff {
		a.tried = append(a.tried, "The host allows only a few attempts, so name the right key.")
	}
	if a.hostKey.changed && a.route.password != "" {
		a.tried = append(a.tried, "The password was not sent, since the host key has changed.")
	}
	if len(a.allowed) > 0 {
		a.tried = append(a.tried, "The host accepts: "+strings.Join(a.allowed, ", ")+".")
	}
	return loginRefused(a.route, a.tried)
}

// signers lists the keys to offer. Named ones go first, since a hardened sshd allows as few as three attempts.
func (a *authenticator) signers() []ssh.Signer {
	defer a.conn.pause()()
	inAgent := a.pool.keys.agentSigners(a.route.Agent)
	var offers []offer
	addFiles := func(files []string) {
		for _, file := range files {
			found, err := a.pool.keys.offers(file, a.route.CertificateFiles, inAgent)
			if _, locked := errors.AsType[*lockedError](err); locked {
				a.locked = err
			}
			if err != nil {
				a.tried = append(a.tried, fmt.Sprintf("Could not use %v.", err))
			}
			offers = append(offers, found...)
		}
	}
	addFiles(a.route.IdentityFiles)
	if !a.route.IdentitiesOnly {
		for _, signer := range inAgent {
			offers = append(offers, withCertificates(offer{"ssh-agent's key " + ssh.FingerprintSHA256(signer.PublicKey()), signer}, a.route.CertificateFiles)...)
		}
	}
	addFiles(a.route.DefaultIdentityFiles)

	var signers []ssh.Signer
	for _, each := range offers {
		if findSigner(signers, each.signer.PublicKey()) == nil {
			signers = append(signers, patientSigner{each.signer.(ssh.AlgorithmSigner), a})
			a.tried = append(a.tried, "Offered "+each.source+".")
		}
	}
	if len(signers) == 0 {
		a.tried = append(a.tried, "Found no key to offer.")
	}
	return signers
}

// patientSigner pauses the connection's silence timer while it signs, since that may wait for a passphrase or the touch of a hardware token.
type patientSigner struct {
	ssh.AlgorithmSigner
	auth *authenticator
}

func (s patientSigner) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	defer s.auth.conn.pause()()
	signature, err := s.AlgorithmSigner.SignWithAlgorithm(random, data, algorithm)
	if _, locked := errors.AsType[*lockedError](err); locked {
		s.auth.locked = err
	}
	return signature, err
}
