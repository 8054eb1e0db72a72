package remote

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

func checkOutcomes(t *testing.T, got, want map[string]int) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// startAgent returns the ssh arguments that use an ssh-agent with these keys.
func startAgent(t *testing.T, s *server, keys ...agent.AddedKey) string {
	ring := agent.NewKeyring()
	for _, key := range keys {
		noError(t, ring.Add(key))
	}
	socket := s.path(rand.Text())
	listener := must(net.Listen("unix", socket))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(ring, conn) }()
		}
	}()
	return "-o IdentityAgent=" + socket
}

func strangeKeys(count int) []agent.AddedKey {
	keys := make([]agent.AddedKey, count)
	for i := range keys {
		_, keys[i].PrivateKey, _ = ed25519.GenerateKey(nil)
	}
	return keys
}

func certify(t *testing.T, authority ssh.Signer, key ssh.PublicKey, kind uint32, principal string) *ssh.Certificate {
	certificate := &ssh.Certificate{Key: key, CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity}
	noError(t, certificate.SignCert(rand.Reader, authority))
	return certificate
}

func TestDefaultRSAKey(t *testing.T) {
	t.Parallel()
	s, c := startServer(t, serverSpec{}), newClient(t)
	target := s.target("root")
	target.KeyFile = ""
	c.refused(target, "ssh-login-refused", "root", "no key", "publickey")

	key, c := must(rsa.GenerateKey(rand.Reader, 2048)), newClient(t)
	writeFile(t, c.sshFile("id_rsa"), string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))), 0o600)
	writeFile(t, s.path("authorized_keys"), string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key.Public())))), 0o644)
	c.connect(target)
}

func TestKeyWithPassphrase(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{})
	target := s.target("root")
	target.KeyFile = s.path("locked")
	key := writeKey(t, target.KeyFile, "open")
	var asked atomic.Int32
	typing := func(answer string, slowness time.Duration) *client {
		asked.Store(0)
		return newClientWith(t, Options{Passphrase: func(string) ([]byte, error) {
			asked.Add(1)
			time.Sleep(slowness)
			return []byte(answer), nil
		}})
	}

	typing("open", 0).refused(target, "ssh-login-refused", target.KeyFile)
	equal(t, "questions about a key that the host does not know", asked.Load(), 0)

	writeFile(t, s.path("authorized_keys"), authorizedLine(key), 0o644)
	newClient(t).refused(target, "ssh-key-locked", target.KeyFile, "no terminal")
	typing("wrong", 0).refused(target, "ssh-key-locked", "wrong")

	target.SSHArgs = impatient
	checkOutcomes(t, typing("open", impatience).connectMany(target, 3), map[string]int{"ok": 3})
	equal(t, "questions", asked.Load(), 1)

	target.SSHArgs = startAgent(t, s, agent.AddedKey{PrivateKey: key})
	newClient(t).connect(target)
}

func TestAgentAndFewAttempts(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{config: "MaxAuthTries 3"})
	crowded := startAgent(t, s, strangeKeys(6)...)
	target := s.target(userFree)
	target.SSHArgs = crowded
	newClient(t).connect(target)

	target.KeyFile = ""
	newClient(t).refused(target, "ssh-login-refused", "only a few attempts")
	target.Password = password
	newClient(t).connect(target)

	target.Password, target.SSHArgs = "", startAgent(t, s, agent.AddedKey{PrivateKey: s.key})
	newClient(t).connect(target)
}

func TestUserCertificates(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{config: "TrustedUserCAKeys @DIR@/authorized_keys"})
	target := s.target(userFree)
	target.KeyFile = filepath.Join(t.TempDir(), "key")
	key := writeKey(t, target.KeyFile, "")
	certificate := certify(t, must(ssh.NewSignerFromKey(s.key)), must(ssh.NewPublicKey(key.Public())), ssh.UserCert, userFree)
	newClient(t).refused(target, "ssh-login-refused")

	writeFile(t, s.path("named"), string(ssh.MarshalAuthorizedKey(certificate)), 0o644)
	for _, target.SSHArgs = range []string{"-o CertificateFile=" + s.path("named"), startAgent(t, s, agent.AddedKey{PrivateKey: key, Certificate: certificate})} {
		newClient(t).connect(target)
	}
	target.SSHArgs = ""
	writeFile(t, target.KeyFile+"-cert.pub", s.read("named"), 0o644)
	newClient(t).connect(target)
}

func TestLoginPassword(t *testing.T) {
	for name, config := range map[string]string{
		"both methods":         "",
		"keyboard-interactive": "PasswordAuthentication no",
		"after a key":          "AuthenticationMethods publickey,password",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, serverSpec{config: config})
			target := s.target(userFree)
			if name != "after a key" {
				target.KeyFile = ""
			}
			target.Password = password
			checkOutcomes(t, newClient(t).connectMany(target, 3), map[string]int{"ok": 3})

			target.Password = "typo"
			checkOutcomes(t, newClient(t).connectMany(target, 4), map[string]int{"ssh-login-refused": 1, "ssh-password-not-tried": 3})
			// sshd answers first and logs afterwards. The end of the connection is its last line.
			eventually(t, "sshd has logged the refusal", func() bool { return s.logged("Connection closed by authenticating user") > 0 })
			equal(t, "failed attempts", s.logged("Failed password")+s.logged("Failed keyboard-interactive"), 1)
		})
	}
}

func TestWrongSudoPasswordGoesToOneHost(t *testing.T) {
	t.Parallel()
	s, c := startServer(t, serverSpec{}), newClient(t)
	target := s.target(userAsked)
	target.BecomePassword = "typo"
	checkOutcomes(t, c.connectMany(target, 5), map[string]int{"sudo-password-wrong": 1, "sudo-password-not-tried": 4})
	eventually(t, "sudo has logged one attempt", func() bool { return strings.Count(s.read("sudo.log"), "1 incorrect password") == 1 })

	target.BecomePassword = password
	checkOutcomes(t, c.connectMany(target, 5), map[string]int{"ok": 5})
}

func TestNoWayToRoot(t *testing.T) {
	t.Parallel()
	plain := startServer(t, serverSpec{})
	for i, each := range []struct {
		server             *server
		user, password, id string
	}{
		{plain, userAsked, "", "sudo-password-needed"},
		{plain, userAsked, password + "\n", "sudo-password-unusable"},
		{plain, userTTY, "typo", "sudo-password-wrong"},
		{plain, userNoSudo, password, "sudo-refused"},
		{plain, userNoLogin, password, "ssh-no-shell"},
		{startServer(t, serverSpec{hidden: []string{"sudo"}}), userFree, "", "sudo-missing"},
		{startServer(t, serverSpec{hidden: []string{"script"}}), userTTY, password, "sudo-needs-tty"},
		{startServer(t, serverSpec{config: "ForceCommand internal-sftp-only"}), "root", "", "ssh-no-shell"},
		{startServer(t, serverSpec{config: "MaxSessions 0"}), "root", "", "ssh-no-shell"},
		{startServer(t, serverSpec{config: "KexAlgorithms diffie-hellman-group1-sha1"}), "root", "", "ssh-algorithms"},
	} {
		t.Run(fmt.Sprint(i, each.id), func(t *testing.T) {
			target := each.server.target(each.user)
			target.BecomePassword = each.password
			newClient(t).refused(target, each.id)
		})
	}
}
