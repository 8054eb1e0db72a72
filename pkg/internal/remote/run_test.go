package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

// forEachLogin runs a test on each way to root, against a host with noisy and strict login scripts.
func forEachLogin(t *testing.T, test func(t *testing.T, s *server, c *client, host *Host)) {
	t.Parallel()
	s := startServer(t, serverSpec{shell: needs(t, "bash"), files: map[string]string{
		"home/.bashrc": "echo Welcome; printf 'no newline'; printf warning >&2; trap 'echo Goodbye' EXIT\n" +
			"umask 077; export http_proxy=http://proxy.invalid LANG=ru_RU.UTF-8 LANGUAGE=ru PATH=/nowhere",
	}})
	targets := map[string]Target{"local": {Name: "node1", Local: true}}
	for _, user := range []string{"root", userFree, userAsked, userTTY} {
		targets[user] = s.target(user)
	}
	for name, target := range targets {
		t.Run(name, func(t *testing.T) {
			c := newClient(t)
			test(t, s, c, c.connect(target))
		})
	}
}

func TestRunGivesTheSameCleanShellEverywhere(t *testing.T) {
	forEachLogin(t, func(t *testing.T, _ *server, _ *client, host *Host) {
		equal(t, "environment", run(t, host, `env | grep -Ev '^(OLDPWD|PWD|SHLVL|_)=' | sort; umask; pwd; echo $#`),
			"HOME=/root\nLC_ALL=C\nPATH="+rootPath+"\n0022\n/\n0\n")
		equal(t, "a long script", run(t, host, strings.Repeat("# it's a comment\n", 4000)+"printf end # no newline"), "end")

		data := noise(2<<20 + 1)
		output, err := host.Run(t.Context(), Command{Script: "cat", Stdin: strings.NewReader(data)})
		noError(t, err)
		equal(t, "binary data", output == data, true)

		output, err = host.Run(t.Context(), Command{Name: "probe", Script: "echo out; echo err >&2; (exit 7); echo unreached"})
		exit, ok := errors.AsType[*ExitError](err)
		if !ok {
			t.Fatalf("got %v, want an exit error", err)
		}
		equal(t, "exit", *exit, ExitError{Host: "node1", Name: "probe", Code: 7, Stderr: "err\n"})
		equal(t, "output", output, "out\n")

		for _, script := range []string{`echo "$unset"`, "kill -9 $$"} {
			if _, err = host.Run(t.Context(), Command{Script: script}); !errors.As(err, &exit) {
				t.Errorf("%s: got %v, want an exit error", script, err)
			}
		}
	})
}

func TestRunStreamsWhileInputStaysOpen(t *testing.T) {
	forEachLogin(t, func(t *testing.T, _ *server, _ *client, host *Host) {
		input, send := io.Pipe()
		defer send.Close()
		receive, output := io.Pipe()
		ended := make(chan error)
		go func() {
			_, err := host.Run(t.Context(), Command{Script: `read -r a; echo "$a"; read -r b`, Stdin: input, Stdout: output})
			ended <- err
		}()
		fmt.Fprintln(send, "ping")
		var echoed string
		must(fmt.Fscanln(receive, &echoed))
		equal(t, "echo", echoed, "ping")
		fmt.Fprintln(send, "end")
		noError(t, <-ended)
	})
}

func TestCancelReturnsAtOnceAndStopsTheCommand(t *testing.T) {
	forEachLogin(t, func(t *testing.T, _ *server, _ *client, host *Host) {
		ctx, cancel := context.WithCancel(t.Context())
		receive, output := io.Pipe()
		var pid string
		var cancelled time.Time
		go func() {
			_, _ = fmt.Fscanln(receive, &pid)
			cancelled = time.Now()
			cancel()
		}()
		_, err := host.Run(ctx, Command{Script: `sh -c 'echo $$; exec sleep 60'; true`, Stdout: output})
		if !errors.Is(err, context.Canceled) || time.Since(cancelled) > 2*time.Second {
			t.Fatalf("got %v after %s", err, time.Since(cancelled))
		}
		eventually(t, "the command has stopped", func() bool {
			return run(t, host, `grep -s '^State:.[^Z]' "/proc/$1/status" || true`, pid) == ""
		})
	})
}

func TestBrokenInputIsNotTakenForWhole(t *testing.T) {
	forEachLogin(t, func(t *testing.T, s *server, _ *client, host *Host) {
		broken := errors.New("disk failed")
		input := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))
		_, err := host.Run(t.Context(), Command{Script: `cat >/dev/null; : >"$1"`, Args: []string{s.path("whole")}, Stdin: input})
		equal(t, "the reader's error", errors.Is(err, broken), true)
		run(t, host, "sleep 0.2")
		equal(t, "the script went on", os.Remove(s.path("whole")) == nil, false)
	})
}

func TestSecretsStayOutOfLogsAndArguments(t *testing.T) {
	forEachLogin(t, func(t *testing.T, s *server, c *client, host *Host) {
		_, err := host.Run(t.Context(), Command{Name: "token", Script: `cat; echo "$1" >&2`, Args: []string{"planted"}, Stdin: strings.NewReader("planted"), Secret: true})
		noError(t, err)
		run(t, host, "echo visible")
		contains(t, c.logs.String(), "Host:node1 Name:token", "Stdout:visible")
		seen := c.logs.String() + s.read("sudo.log") + s.read("sshd.log")
		if !host.target.Local {
			seen += run(t, host, "cat /proc/[0-9]*/cmdline 2>/dev/null || true")
		}
		for _, secret := range []string{"planted", "wörd"} {
			equal(t, "shows "+secret, strings.Contains(seen, secret), false)
		}
	})
}

func TestOtherLoginShells(t *testing.T) {
	for _, shell := range []string{"tcsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, serverSpec{shell: needs(t, shell)})
			for _, user := range []string{"root", userTTY} {
				equal(t, "argument", run(t, newClient(t).connect(s.target(user)), `printf %s "$1"`, "a!b\\'\n"), "a!b\\'\n")
			}
		})
	}
}
