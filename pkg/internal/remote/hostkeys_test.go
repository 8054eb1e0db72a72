package remote

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func knownLine(name string, key ssh.PublicKey) string {
	return name + " " + string(ssh.MarshalAuthorizedKey(key))
}

func (s *server) knownName() string { return knownhosts.Normalize(s.address()) }

func strangeSigner() ssh.Signer { return must(ssh.NewSignerFromKey(strangeKeys(1)[0].PrivateKey)) }

// knowing returns a client with this known_hosts.
func knowing(t *testing.T, content string) *client {
	c := newClient(t)
	writeFile(t, c.sshFile("known_hosts"), content, 0o600)
	return c
}

func (c *client) knownHosts() string { return string(must(os.ReadFile(c.sshFile("known_hosts")))) }

func TestUnknownHostKey(t *testing.T) {
	t.Parallel()
	s, c := startServer(t, serverSpec{}), newClient(t)
	target, key := s.target("root"), s.hostKey.PublicKey()
	line := knownLine(s.knownName(), key)
	checkOutcomes(t, c.connectMany(target, 3), map[string]int{"ok": 3})
	equal(t, "known_hosts", c.knownHosts(), line)
	equal(t, "mode of .ssh", must(os.Stat(c.sshFile(""))).Mode().Perm(), 0o700)
	contains(t, c.notices.String(), "recorded", ssh.FingerprintSHA256(key))

	c = knowing(t, "# no newline")
	c.connect(target)
	equal(t, "known_hosts", c.knownHosts(), "# no newline\n"+line)

	for _, home := range []string{"", s.keyFile} {
		c = newClientWith(t, Options{Home: home})
		c.connect(target)
		contains(t, c.notices.String(), "for this run only")
	}

	other := filepath.Join(t.TempDir(), "hosts")
	target.SSHArgs = "-o StrictHostKeyChecking=yes"
	newClient(t).refused(target, "ssh-host-key-unknown", ssh.FingerprintSHA256(key))
	target.SSHArgs = "-o HashKnownHosts=yes -o UserKnownHostsFile=" + other
	newClient(t).connect(target)
	contains(t, string(must(os.ReadFile(other))), "|1|")
	target.SSHArgs += " -o StrictHostKeyChecking=yes"
	newClient(t).connect(target)
}

func TestChangedHostKey(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{})
	target, old, offered := s.target("root"), strangeSigner().PublicKey(), ssh.FingerprintSHA256(s.hostKey.PublicKey())
	before := knownLine(knownhosts.HashHostname(s.knownName()), old) + knownLine("other,"+s.knownName(), old)
	c := knowing(t, before)
	problem := c.refused(target, "ssh-host-key-changed", ssh.FingerprintSHA256(old), offered, "ssh-keygen", "node replace")
	if change, ok := errors.AsType[*HostKeyChange](problem.Err); !ok || change.Offered != offered {
		t.Errorf("got the change %v", change)
	}
	target.NewHostKey = ssh.FingerprintSHA256(strangeSigner().PublicKey())
	c.refused(target, "ssh-host-key-changed")
	equal(t, "known_hosts", c.knownHosts(), before)

	target.NewHostKey = offered
	c.connect(target)
	equal(t, "known_hosts", c.knownHosts(), knownLine("other", old)+knownLine(s.knownName(), s.hostKey.PublicKey()))

	target.NewHostKey, target.SSHArgs = "", "-o StrictHostKeyChecking=no"
	c = knowing(t, before)
	c.connect(target)
	contains(t, c.notices.String(), "has changed")
	target.KeyFile, target.Password = "", password
	knowing(t, before).refused(target, "ssh-login-refused", "password was not sent")

	knowing(t, knownLine("@revoked *", s.hostKey.PublicKey())).refused(target, "ssh-host-key-untrusted")
	knowing(t, "host ssh-ed25519 !\n").connect(s.target("root"))
	knowing(t, "@revoked host ssh-ed25519 !\n").refused(target, "ssh-known-hosts")
}

func TestKeyTypeOnRecordIsAskedFor(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	config := ""
	for _, kind := range []string{"ecdsa", "rsa"} {
		noError(t, exec.Command(needs(t, "ssh-keygen"), "-q", "-N", "", "-t", kind, "-b", map[string]string{"ecdsa": "256", "rsa": "2048"}[kind], "-f", filepath.Join(dir, kind)).Run())
		config += fmt.Sprintf("HostKey %s/%s\n", dir, kind)
	}
	s := startServer(t, serverSpec{config: config})
	for _, key := range []ssh.PublicKey{s.hostKey.PublicKey(), readPublicKey(dir + "/ecdsa.pub"), readPublicKey(dir + "/rsa.pub")} {
		c := knowing(t, knownLine(s.knownName(), key))
		c.connect(s.target("root"))
		equal(t, "notices", c.notices.String(), "")
	}

	s = startServer(t, serverSpec{})
	knowing(t, knownLine(s.knownName(), readPublicKey(dir+"/rsa.pub"))).refused(s.target("root"), "ssh-host-key-changed")
}

func TestHostCertificates(t *testing.T) {
	t.Parallel()
	authority, keyFile := strangeSigner(), filepath.Join(t.TempDir(), "key")
	key := must(ssh.NewPublicKey(writeKey(t, keyFile, "").Public()))
	writeFile(t, keyFile+"-cert.pub", string(ssh.MarshalAuthorizedKey(certify(t, authority, key, ssh.HostCert, "127.0.0.1"))), 0o644)
	s := startServer(t, serverSpec{config: strings.ReplaceAll("HostKey KEY\nHostCertificate KEY-cert.pub", "KEY", keyFile)})
	trusting := func(s *server, signer ssh.Signer) *client {
		return knowing(t, knownLine(fmt.Sprintf("@cert-authority [*]:%d", s.port), signer.PublicKey()))
	}

	target := s.target("root")
	target.SSHArgs = "-o StrictHostKeyChecking=yes"
	trusting(s, authority).connect(target)
	trusting(s, strangeSigner()).refused(target, "ssh-host-key-unknown")
	knowing(t, knownLine(s.knownName(), key)).connect(target)
	target.Address = "localhost"
	trusting(s, authority).refused(target, "ssh-host-key-untrusted", "principal")

	// An authority for a whole network does not make a host without a certificate a changed one.
	s = startServer(t, serverSpec{})
	c := trusting(s, authority)
	c.connect(s.target("root"))
	contains(t, c.notices.String(), "recorded")
}

func TestKnownHostsAreReadAsSSHReadsThem(t *testing.T) {
	t.Parallel()
	authority, keyFile := strangeSigner(), filepath.Join(t.TempDir(), "key")
	key := must(ssh.NewPublicKey(writeKey(t, keyFile, "").Public()))
	writeFile(t, keyFile+"-cert.pub", string(ssh.MarshalAuthorizedKey(certify(t, authority, key, ssh.HostCert, "localhost"))), 0o644)
	s := startServer(t, serverSpec{config: strings.ReplaceAll("HostKey KEY\nHostCertificate KEY-cert.pub\nHostKeyAlgorithms ssh-ed25519-cert-v01@openssh.com", "KEY", keyFile)})
	names := []string{"localhost", "LocalHost", "[localhost]:PORT", "[LOCAL*]:*", "[localhost]:1", "other,local?ost", "*,!localhost", "localhost?", knownhosts.HashHostname("localhost")}
	keys := [][2]any{{"", key}, {"", key}, {"@cert-authority ", authority.PublicKey()}, {"@cert-authority ", strangeSigner().PublicKey()}}
	accepted := 0
	const seeds = 24
	for seed := range uint64(seeds) {
		random, content := rand.New(rand.NewPCG(seed, 0)), ""
		for range 1 + random.IntN(2) {
			chosen, name := keys[random.IntN(len(keys))], strings.Replace(names[random.IntN(len(names))], "PORT", fmt.Sprint(s.port), 1)
			content += strings.TrimSpace(knownLine(chosen[0].(string)+name, chosen[1].(ssh.PublicKey))) + " a comment of words\n"
		}
		c, target := knowing(t, content), s.target("root")
		target.Address, target.SSHArgs = "localhost", "-4 -o StrictHostKeyChecking=yes"
		out, err := exec.Command(needs(t, "ssh"), "-4nF", "none", "-oBatchMode=yes", "-oStrictHostKeyChecking=yes", "-oUpdateHostKeys=no", "-oUserKnownHostsFile="+c.sshFile("known_hosts"),
			"-i", target.KeyFile, "-p", fmt.Sprint(s.port), "root@localhost", "true").CombinedOutput()
		if t.Logf("seed %d: %s%s", seed, content, out); err != nil {
			c.refused(target, "ssh-host-key-unknown")
			continue
		}
		c.connect(target)
		accepted++
	}
	if accepted == 0 || accepted == seeds {
		t.Errorf("ssh accepted %d of %d, so the files tell nothing", accepted, seeds)
	}
}
