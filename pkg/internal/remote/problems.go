package remote

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// The problem IDs that the code tests for. docs/ssh.md lists all IDs, and a test keeps that list complete.
const (
	idUnreachable       = "ssh-unreachable"
	idSilent            = "ssh-silent"
	idReset             = "ssh-reset"
	idProxyFailed       = "ssh-proxy-failed"
	idSudoPasswordWrong = "sudo-password-wrong"
)

// absenceIDs are the IDs of the problems that a host gives while it is off, shutting down or booting.
var absenceIDs = []string{idUnreachable, idSilent, idReset, idProxyFailed}

// Absent reports whether a failure to connect is that of a host which is off, as opposed to one that refuses us.
func Absent(err error) bool {
	return IsLost(err) || slices.ContainsFunc(absenceIDs, func(id string) bool { return fail.Is(err, id) })
}

var errNeedsTTY = errors.New("sudo needs a terminal")

func connectionLost(host string, err error) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-lost", Host: host, Cause: "the SSH connection dropped", Detail: err.Error(), Err: ErrLost,
		Next: "Check that the host is up and the network is steady, then run the same command again.",
	}
}

func badSetting(host string, err error) *fail.Problem {
	return &fail.Problem{
		Kind: fail.Usage, ID: "ssh-setting", Host: host, Cause: err.Error(), Err: err,
		Next: "Correct or remove it, in the inventory's ansible_* variables or in the ssh config. To skip the ssh config, add -F /dev/null to ansible_ssh_common_args.",
	}
}

func unreachable(to *route, err error) *fail.Problem {
	from := ""
	if to.via != nil {
		from = " from the bastion " + to.via.name
	}
	return &fail.Problem{
		ID: idUnreachable, Host: to.name, Cause: fmt.Sprintf("cannot reach %s%s", to.address(), from), Detail: err.Error(), Err: err,
		Next: "Check that the host is on, that sshd runs there, and that ansible_host and ansible_port are right.",
	}
}

func silentAtLogin(to *route) *fail.Problem {
	return &fail.Problem{
		ID: idSilent, Host: to.name, Cause: fmt.Sprintf("%s went silent during the SSH login", to.address()),
		Next: "Check that sshd listens on this port, that the host is not overloaded, and that no firewall or wrong MTU drops large packets.",
	}
}

func resetAtLogin(to *route, err error) *fail.Problem {
	return &fail.Problem{
		ID: idReset, Host: to.name, Cause: fmt.Sprintf("%s keeps closing the connection before the login", to.address()), Detail: err.Error(), Err: err,
		Next: "Wait a few minutes and try again. If that does not help, look in the host's sshd log for MaxStartups, a penalty for failed logins, or a ban on this machine's address.",
	}
}

func noCommonAlgorithm(to *route, err error) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-algorithms", Host: to.name, Cause: "the host's sshd and kubejet have no encryption method in common", Detail: err.Error(), Err: err,
		Next: "Have sshd allow a standard one as well, such as aes256-gcm@openssh.com with curve25519-sha256. GOST methods are not supported.",
	}
}

func proxyFailed(to *route, output string) *fail.Problem {
	return &fail.Problem{
		ID: idProxyFailed, Host: to.name, Cause: "the ProxyCommand did not connect to the host", Detail: lastLines(output),
		Next: "Check that plain ssh reaches the host with the same ProxyCommand, and asks no question on the way.",
	}
}

func bastionForbids(to *route) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-bastion-forwarding", Host: to.name, Cause: fmt.Sprintf("the bastion %s does not allow connections through it to %s", to.via.name, to.address()),
		Next: "Ask the bastion's administrator to allow them (AllowTcpForwarding and PermitOpen in sshd_config), or run kubejet on the bastion.",
	}
}

func loginRefused(to *route, tried []string) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-login-refused", Host: to.name, Cause: fmt.Sprintf("the host refused the login as %s", to.User), Detail: strings.Join(tried, "\n"),
		Next: "Check the user (-u or ansible_user), and give a key that the host knows with --private-key or a password with -k.",
	}
}

func loginPasswordNotTried(host, refusedBy string) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-password-not-tried", Host: host, Cause: fmt.Sprintf("the login password was not tried, since %s refused it and more attempts could lock the account", refusedBy),
		Next: "Run again with the right password. If that host has a password of its own, set ansible_password for it.",
	}
}

func keyLocked(host string, err error) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-key-locked", Host: host, Cause: "the SSH key is protected by a passphrase and could not be unlocked", Detail: err.Error(), Err: err,
		Next: "Run again in a terminal and type the key's passphrase, or load the key with ssh-add first.",
	}
}

func noSession(host, output string) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-no-shell", Host: host, Cause: "the login worked, but the host did not run a command", Detail: lastLines(output),
		Next: "Log in with ssh and see what it says. The account needs a real shell and a password that has not expired, and sshd must not set ForceCommand or MaxSessions 0 for it.",
	}
}

func shellStuck(host string, waited time.Duration, output string) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-shell-stuck", Host: host, Cause: fmt.Sprintf("no root shell started within %s of the login", waited), Detail: lastLines(output),
		Next: "Check that `ssh HOST sudo true` returns. A login script may be waiting for an answer, or sudo for DNS or a directory server.",
	}
}

func noRelay(host string) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-no-relay", Host: host, Cause: "sshd forbids forwarding, and the host has no tool to relay a connection",
		Next: "Install bash, socat or nc on the host, or set AllowTcpForwarding local in its sshd_config.",
	}
}

func sudoPasswordWrong(host string) *fail.Problem {
	return &fail.Problem{
		ID: idSudoPasswordWrong, Host: host, Cause: "sudo refused the password",
		Next: "Run again with -K and the right password, or correct ansible_become_password. If it is right, the account may be locked.",
	}
}

func sudoPasswordNotTried(host, refusedBy string) *fail.Problem {
	if host == refusedBy {
		return sudoPasswordWrong(host)
	}
	return &fail.Problem{
		ID: "sudo-password-not-tried", Host: host, Cause: fmt.Sprintf("the sudo password was not tried, since %s refused it and more attempts could lock the account", refusedBy),
		Next: "Run again with the right password. If that host has a password of its own, set ansible_become_password for it.",
	}
}

func sudoPasswordUnusable(host string) *fail.Problem {
	return &fail.Problem{
		Kind: fail.Usage, ID: "sudo-password-unusable", Host: host, Cause: "the sudo password holds a line break, which sudo cannot read",
		Next: "Remove it from ansible_become_password. A YAML value written with | ends in one.",
	}
}

// explainNoRoot reads the output of a session that ended before its shell was root.
func explainNoRoot(host, output string, hadTTY bool) *fail.Problem {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(output, phrase) })
	}
	problem := &fail.Problem{Host: host, Detail: lastLines(output)}
	switch {
	case says("must have a tty"), hadTTY && says("script: "):
		problem.ID, problem.Cause = "sudo-needs-tty", "sudo requires a terminal, and the script command could not provide one"
		problem.Next = "Install script on the host (the package is util-linux, util-linux-script or bsdutils)."
		if !hadTTY {
			problem.Err = errNeedsTTY
		}
	case says("sudo: not found", "sudo: command not found", "sudo: Permission denied"):
		problem.ID, problem.Cause = "sudo-missing", "the login is not root, and the host has no sudo that it may run"
		problem.Next = "Install sudo on the host and allow this user to use it, or log in as root."
	case says("a password is required", "authentication is required"):
		problem.ID, problem.Cause = "sudo-password-needed", "sudo wants a password"
		problem.Next = "Run again with -K, or set ansible_become_password."
	case says("incorrect password attempt", "incorrect authentication attempt"):
		return sudoPasswordWrong(host)
	case says("sudoers", "not allowed to", "may not run sudo", "sudo: ", "sudo-rs: "):
		problem.ID, problem.Cause = "sudo-refused", "sudo does not let this user run commands as root"
		problem.Next = "Ask the host's administrator to allow this user all commands in sudoers, or log in as another user."
	default:
		return noSession(host, output)
	}
	return problem
}

func lastLines(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return strings.Join(lines[max(0, len(lines)-5):], "\n")
}
