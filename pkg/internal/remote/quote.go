package remote

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

const rootPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// marker is a word that login scripts and sudo do not print by chance.
type marker struct{ kind, nonce string }

func newMarker(kind string) marker { return marker{kind, rand.Text()} }

func (m marker) String() string { return "kubejet-" + m.kind + "-" + m.nonce }

// source returns the marker as sh source text. Its extra quotes keep it from matching when an error message repeats the command line.
func (m marker) source() string { return `kubejet-"` + m.kind + `"-` + m.nonce }

// rootShell describes the command line that starts a root shell.
type rootShell struct {
	// ready is printed on both output streams once the shell is root. Anything before it is the login's own output. On stdout the shell's
	// /proc/PID/stat line follows, which is needed to stop it.
	ready marker
	// prompt is sudo's request for the password.
	prompt      marker
	hasPassword bool
	needsTTY    bool
}

// commandLine goes through the login shell, which may be csh or fish. So it holds nothing from the caller, and no
// newline, backslash or exclamation mark, which those read in their own ways.
func (r rootShell) commandLine() string {
	// Unlike head, dd reads no byte past the script in any coreutils, and the rest is the script's input.
	readScript := fmt.Sprintf(`read -r stat </proc/$$/stat; echo %[1]s; echo "$stat"; echo %[1]s >&2; read -r size || exit; `+
		`eval "$(dd bs="$size" count=1 iflag=fullblock status=none || echo exit 126)"`, r.ready.source())
	shell := shellescape.QuoteCommand([]string{"/usr/bin/env", "-i", "PATH=" + rootPath, "LC_ALL=C", "HOME=/root", "/bin/sh", "-c", readScript})

	sudo := "sudo -n"
	if r.hasPassword {
		sudo = "sudo -S -p " + r.prompt.source()
	}
	line := fmt.Sprintf(`set -- %s; [ "$(id -u)" = 0 ] || set -- %s -- "$@"; exec "$@"`, shell, sudo)
	if r.needsTTY {
		// The script command gives sudo a terminal, while stdin, stdout and stderr bypass it, so that data stays binary-safe.
		line = "SHELL=/bin/sh exec script -qec " + shellescape.Quote("exec <&3 >&4 2>&5 3<&- 4>&- 5>&-; "+line) +
			" /dev/null 3<&0 4>&1 5>&2 </dev/null >/dev/null"
	}
	// The C locale makes sudo's refusals recognisable, and exec skips the login's exit traps.
	return "exec /bin/sh -c " + shellescape.Quote(`export LC_ALL=C PATH="$PATH:`+rootPath+`"; `+line)
}

// scriptInput is what a root shell reads: a size, then the script with its arguments.
func scriptInput(command Command) (string, error) {
	if slices.ContainsFunc(append([]string{command.Script}, command.Args...), func(text string) bool { return strings.Contains(text, "\x00") }) {
		return "", fmt.Errorf("%s: a command's arguments cannot hold a NUL byte", command.Name)
	}
	// The braces make a text that was cut short a syntax error, so that no part of it runs.
	text := fmt.Sprintf("{ unset size stat; cd /; umask 022; set -eu; set -- %s; eval %s; }",
		shellescape.QuoteCommand(command.Args), shellescape.Quote(command.Script))
	return fmt.Sprintf("%d\n%s", len(text), text), nil
}
