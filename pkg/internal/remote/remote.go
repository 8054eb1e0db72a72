// Package remote runs commands as root on hosts, over SSH or locally. It is the only place that quotes a command.
//
// A Pool holds a Host for each machine. A Host reaches its machine by a route, which gives a link: one logged-in
// connection. Each command takes a session of the link and starts a root shell there, which reads the script and
// its arguments from standard input, so that neither the login shell nor sudo ever sees them.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"time"
)

// Runner is all that the rest of kubejet needs of a host. Host is the real one, and fake.Host is for tests.
type Runner interface {
	Name() string
	Run(context.Context, Command) (string, error)
	Dial(ctx context.Context, network, address string) (net.Conn, error)
	Upload(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error
}

// Target says how to reach a host and become root on it.
type Target struct {
	// Name is the inventory name. Address may be an alias of ~/.ssh/config, and defaults to Name.
	Name, Address string
	// Port 0 means the ssh config's, then 22.
	Port           int
	User, Password string
	KeyFile        string
	// SSHArgs holds options of the ssh command, quoted as for a shell.
	SSHArgs string
	// Local runs commands on this machine.
	Local bool
	// BecomePassword is given to sudo when it asks.
	BecomePassword string
	// Bastion is the host to go through, unless SSHArgs names a proxy.
	Bastion *Target
	// NewHostKey is the SHA256 fingerprint of a key that the user has confirmed. If the host shows that key,
	// it replaces those on record.
	NewHostKey string
}

// Options are shared by all hosts of a pool. Log and Notice may be nil, and are called from many goroutines.
type Options struct {
	// Home holds .ssh/config, known_hosts and the default keys. It may be empty or read-only.
	Home string
	// Passphrase is called at most once for each key. It is nil when there is no terminal.
	Passphrase func(keyFile string) ([]byte, error)
	// Log receives each command that ended.
	Log func(Record)
	// Notice receives what the user should know, such as a newly recorded host key. The host may be "".
	Notice func(host, text string)
}

// Command is a script to run as root.
type Command struct {
	// Name is for logs and errors.
	Name string
	// Script is constant POSIX sh text. It runs in / under `set -eu`, with umask 022 and only PATH, LC_ALL=C and HOME.
	Script string
	// Args are the script's $1 and on. They are always data.
	Args []string
	// Stdin carries content and secrets. Run does not wait for it to end.
	Stdin io.Reader
	// Stdout, when set, receives the output as it comes, and Run returns "".
	Stdout io.Writer
	// Secret keeps the output out of the log.
	Secret bool
	// Patience is how long it may neither read nor write before it counts as hung. Zero is DefaultPatience.
	Patience time.Duration
}

// Record describes a command that ended.
type Record struct {
	Host, Name string
	Duration   time.Duration
	// Code is the exit code, or -1 when the command was cancelled or its connection dropped.
	Code int
	// Stdout and Stderr are empty for a secret command. So is Stdout when it was streamed.
	Stdout, Stderr string
}

// ExitError is a command's non-zero exit.
type ExitError struct {
	Host, Name string
	Code       int
	Stderr     string
}

func (e *ExitError) Error() string {
	text := fmt.Sprintf("%s: %s exited with code %d", e.Host, e.Name, e.Code)
	if stderr := strings.TrimSpace(e.Stderr); stderr != "" {
		text += ": " + stderr
	}
	return text
}

// HostKeyChange is the error inside the problem "ssh-host-key-changed". It holds SHA256 fingerprints.
type HostKeyChange struct {
	Recorded []string
	Offered  string
}

func (c *HostKeyChange) Error() string {
	return fmt.Sprintf("host key %s is not the recorded %s", c.Offered, strings.Join(c.Recorded, ", "))
}

// ErrLost is inside the error of every command whose connection has dropped.
var ErrLost = errors.New("connection lost")

// IsLost reports whether the connection dropped, or the host has not come back since it did.
// The next Run or Dial connects again. This package never repeats a command.
func IsLost(err error) bool { return errors.Is(err, ErrLost) }
