package remote

import (
	"crypto/ed25519"
	"encoding/pem"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	sshdPath = "/usr/sbin/sshd"
	// Every user of a test server has this password.
	password     = "pa ss'$wörd"
	passwordHash = "$6$kubejettest$1SmLQNd6TPQvjSiVyWpjB/PjP8R43OqJiCg6IybPN2bY.7FLBC5nFUoX8BF8rAXonoxbKDxE7yDOkHeqUB.6N/"
)

// The users of a test server, beside root, by how they become root.
const (
	userFree    = "free"    // sudo with no password
	userAsked   = "asked"   // sudo with a password
	userTTY     = "tty"     // sudo with a password and requiretty
	userNoSudo  = "nosudo"  // not in sudoers
	userNoLogin = "nologin" // has no shell
)

func TestMain(m *testing.M) {
	// The keys of whoever runs the tests stay out of them.
	_ = os.Unsetenv("SSH_AUTH_SOCK")
	// Most tests wait more than they work.
	_ = flag.Set("test.parallel", "8")
	os.Exit(m.Run())
}

// serverSpec says how a test server differs from a plain one.
type serverSpec struct {
	// config goes before the defaults, and so wins over them. @DIR@ stands for the server's folder.
	config string
	// shell is every user's login shell.
	shell string
	// files are written in the server's folder: etc/ is its /etc, and home/ every user's home.
	files map[string]string
	// hidden are programs that the host lacks.
	hidden []string
	noSFTP bool
}

// server is a real sshd on loopback, with its own /etc, /run and processes, and a /tmp that is noexec.
type server struct {
	t       *testing.T
	dir     string
	port    int
	keyFile string
	key     ed25519.PrivateKey
	hostKey ssh.Signer
}

var canIsolate = sync.OnceValue(func() error {
	for _, program := range []string{sshdPath, "sudo"} {
		if _, err := exec.LookPath(program); err != nil {
			return err
		}
	}
	return exec.Command("unshare", "--mount", "--pid", "--fork", "--mount-proc", "true").Run()
})

func startServer(t *testing.T, spec serverSpec) *server {
	t.Helper()
	if err := canIsolate(); err != nil || testing.Short() {
		t.Skipf("needs root, sshd, sudo and namespaces, and is not short: %v", err)
	}
	// The folder of t.TempDir is closed to other users.
	dir := must(os.MkdirTemp("", "kubejet-sshd-"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	noError(t, os.Chmod(dir, 0o755))
	s := &server{t: t, dir: dir, port: freePort(), keyFile: filepath.Join(dir, "client_key")}
	s.key = writeKey(t, s.keyFile, "")
	s.hostKey = must(ssh.NewSignerFromKey(writeKey(t, s.path("host_key"), "")))
	for name, content := range s.files(spec) {
		writeFile(t, s.path(name), strings.ReplaceAll(content, "@DIR@", dir), 0o644)
	}

	const isolate = `
		dir=$1 sshd=$2; shift 2
		for name in alternatives ld.so.cache; do [ ! -e "/etc/$name" ] || cp -a "/etc/$name" "$dir/etc/"; done
		for program; do
			for file in /bin/"$program" /usr/bin/"$program"; do [ ! -e "$file" ] || mount --bind /dev/null "$file"; done
		done
		mount --bind "$dir/etc" /etc
		mount -t tmpfs -o mode=755 tmpfs /run
		mkdir /run/sshd
		mount --rbind /tmp /tmp
		mount -o remount,bind,noexec /tmp
		exec "$sshd" -D -f "$dir/sshd_config" -E "$dir/sshd.log"`
	command := exec.Command("unshare", append([]string{"--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", isolate, "sh", dir, sshdPath}, spec.hidden...)...)
	var output tail
	command.Stderr = &output
	noError(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		if t.Failed() {
			t.Logf("sshd: %s\n%s", output.String(), lastLines(s.read("sshd.log")))
		}
	})
	eventually(t, "sshd listens", func() bool { return s.logged("Server listening") > 0 })
	return s
}

func (s *server) files(spec serverSpec) map[string]string {
	shell := spec.shell
	if shell == "" {
		shell = "/bin/sh"
	}
	passwd, shadow := "sshd:x:99:99::/run/sshd:/bin/false\n", ""
	for i, user := range []string{"root", userFree, userAsked, userTTY, userNoSudo, userNoLogin} {
		if user == userNoLogin {
			shell = "/usr/sbin/nologin"
		}
		passwd += fmt.Sprintf("%s:x:%[2]d:%[2]d::@DIR@/home:%s\n", user, i*10000, shell)
		shadow += fmt.Sprintf("%s:%s:20000::::::\n", user, passwordHash)
	}
	subsystem := "Subsystem sftp internal-sftp\n"
	if spec.noSFTP {
		subsystem = ""
	}
	const pam = "auth required pam_unix.so nodelay\naccount required pam_unix.so\nsession required pam_permit.so\n"
	files := map[string]string{
		"sshd_config": spec.config + fmt.Sprintf(`
			ListenAddress 127.0.0.1:%d
			HostKey @DIR@/host_key
			AuthorizedKeysFile @DIR@/authorized_keys
			PidFile none
			StrictModes no
			UsePAM yes
			PermitRootLogin yes
			LogLevel VERBOSE
			%s`, s.port, subsystem),
		"authorized_keys":   authorizedLine(s.key),
		"home/.keep":        "",
		"etc/passwd":        passwd,
		"etc/shadow":        shadow,
		"etc/group":         "root:x:0:\n",
		"etc/nsswitch.conf": "passwd: files\nshadow: files\ngroup: files\nhosts: files\n",
		"etc/hosts":         "127.0.0.1 localhost " + must(os.Hostname()) + "\n",
		"etc/pam.d/sshd":    pam,
		"etc/pam.d/sudo":    pam,
		"etc/sudoers": `
			Defaults !fqdn, !syslog, !lecture, logfile=@DIR@/sudo.log, loglinelen=0, timestamp_timeout=0, use_pty, umask=0077
			Defaults secure_path=/nowhere, passprompt="Пароль: ", badpass_message="Неверно.", env_keep+=http_proxy
			Defaults:tty requiretty
			free ALL=(ALL) NOPASSWD: ALL
			asked, tty ALL=(ALL) ALL
			`,
	}
	for name, content := range spec.files {
		files[name] = content
	}
	return files
}

// target logs in with the key that the server knows.
func (s *server) target(user string) Target {
	return Target{Name: "node1", Address: "127.0.0.1", Port: s.port, User: user, KeyFile: s.keyFile, BecomePassword: password}
}

func (s *server) address() string { return fmt.Sprintf("127.0.0.1:%d", s.port) }

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *server) read(name string) string {
	content, _ := os.ReadFile(s.path(name))
	return string(content)
}

// logged counts a phrase in sshd's log.
func (s *server) logged(phrase string) int { return strings.Count(s.read("sshd.log"), phrase) }

// writeKey makes a private key file.
func writeKey(t *testing.T, path, passphrase string) ed25519.PrivateKey {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	noError(t, err)
	writeFile(t, path, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))), 0o600)
	if passphrase != "" {
		// The usual 16 rounds take seconds under the race detector.
		noError(t, exec.Command(needs(t, "ssh-keygen"), "-q", "-p", "-a", "1", "-P", "", "-N", passphrase, "-f", path).Run())
	}
	return key
}

func authorizedLine(key ed25519.PrivateKey) string {
	return string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key.Public()))))
}

func freePort() int {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(15 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}
