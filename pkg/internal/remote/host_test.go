package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// The ssh arguments impatient give up on a silent peer after impatience.
const (
	impatient  = "-o ServerAliveInterval=1 -o ServerAliveCountMax=2 -o ConnectTimeout=2"
	impatience = 2 * time.Second
)

// hold keeps a command open until the test ends.
func hold(t *testing.T, host *Host) <-chan error {
	input, send := io.Pipe()
	receive, output := io.Pipe()
	t.Cleanup(func() { _ = send.Close() })
	ended := make(chan error, 1)
	go func() {
		_, err := host.Run(context.Background(), Command{Script: "echo; cat", Stdin: input, Stdout: output})
		_ = output.CloseWithError(err)
		ended <- err
	}()
	must(receive.Read(make([]byte, 1)))
	return ended
}

func TestCommandsQueueWithinMaxSessions(t *testing.T) {
	for _, limit := range []int{2, 4, 10} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			t.Parallel()
			s, c := startServer(t, serverSpec{config: fmt.Sprint("MaxSessions ", limit)}), newClient(t)
			var all errgroup.Group
			hosts := make([]*Host, 20)
			for i := range hosts {
				all.Go(func() (err error) {
					hosts[i], err = c.Connect(t.Context(), s.target("root"))
					return err
				})
			}
			noError(t, all.Wait())
			hold(t, hosts[0])
			for _, host := range hosts {
				all.Go(func() error {
					_, err := host.Run(t.Context(), Command{Script: "sleep 0.02"})
					return err
				})
			}
			noError(t, all.Wait())
			equal(t, "connections", s.logged("Accepted publickey"), 1)
			if refusals := s.logged("no more sessions"); refusals > 2*(maxSessions-limit) {
				t.Errorf("sshd refused %d sessions", refusals)
			}
		})
	}
}

func TestOpenCommandsDoNotStarveOthers(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{config: noForwarding + "MaxSessions 2"})
	host := newClient(t).connect(s.target(userFree))
	hold(t, host)
	conn := must(host.Dial(t.Context(), "tcp", echoServer(t)))
	equal(t, "output", run(t, host, "echo through"), "through\n")
	checkEcho(t, conn)
}

func TestRoundTrips(t *testing.T) {
	t.Parallel()
	const roundTrip = 400 * time.Millisecond
	s := startServer(t, serverSpec{})
	path := newWire(t, s)
	host := newClient(t).connect(path.reroute(s.target(userAsked)))
	// A busy machine can only add time, so the first try that is fast enough settles it.
	eventually(t, "a command takes one round trip", func() bool {
		path.delay.Store(0)
		<-host.spare.done
		path.delay.Store(int64(roundTrip / 2))
		began := time.Now()
		run(t, host, "true")
		return time.Since(began)/roundTrip == 1
	})
}

func TestSilentPeerMidCommand(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{})
	path := newWire(t, s)
	target := path.reroute(s.target("root"))
	target.SSHArgs = impatient
	host := newClient(t).connect(target)
	ended := hold(t, host)
	select {
	case err := <-ended:
		t.Fatalf("a quiet command on a healthy host ended: %v", err)
	case <-time.After(impatience + 300*time.Millisecond):
	}

	path.silent.Store(true)
	err := <-ended
	equal(t, fmt.Sprint(err), IsLost(err) && fail.Is(err, "ssh-lost"), true)
	_, err = host.Run(t.Context(), Command{Script: "true"})
	equal(t, fmt.Sprint(err), IsLost(err) && fail.Is(err, "ssh-silent"), true)

	path.silent.Store(false)
	equal(t, "output", run(t, host, "echo back"), "back\n")
}

func TestLoginScriptThatWaits(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{shell: needs(t, "bash"), files: map[string]string{"home/.bashrc": "printf 'Ticket number? '; read -r ticket"}})
	target := s.target(userFree)
	target.SSHArgs = impatient
	newClient(t).refused(target, "ssh-shell-stuck", "Ticket number?")
}

func TestLostCommandIsNotRepeated(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{})
	path := newWire(t, s)
	host := newClient(t).connect(path.reroute(s.target(userFree)))
	receive, output := io.Pipe()
	go func() {
		_, _ = receive.Read(make([]byte, 1))
		path.cut()
	}()
	_, err := host.Run(t.Context(), Command{Script: `echo ran >>"$1"; echo; sleep 5`, Args: []string{s.path("runs")}, Stdout: output})
	equal(t, fmt.Sprint(err), IsLost(err), true)
	equal(t, "runs", run(t, host, `cat "$1"`, s.path("runs")), "ran\n")
}

func TestAbsentHostsAreNotRetried(t *testing.T) {
	t.Parallel()
	target := Target{Name: "node1", Address: "127.0.0.1", Port: freePort(), SSHArgs: impatient}
	equal(t, "lost", IsLost(newClient(t).refused(target, "ssh-unreachable", "refused").Err), false)

	var connections atomic.Int32
	target.Port = serve(t, func(conn net.Conn) {
		connections.Add(1)
		_, _ = io.Copy(io.Discard, conn)
	})
	c := newClient(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := c.Connect(ctx, target)
	equal(t, "gave up with its context", errors.Is(err, context.DeadlineExceeded), true)
	c.refused(target, "ssh-silent")
	equal(t, "connections", connections.Load(), 1)
}

func TestMaxStartupsIsRetried(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{config: "MaxStartups 3"})
	checkOutcomes(t, newClient(t).connectMany(s.target("root"), 10), map[string]int{"ok": 10})
	equal(t, "sshd turned some away", s.logged("MaxStartups") > 0, true)
}

func TestCloseEndsCommands(t *testing.T) {
	forEachLogin(t, func(t *testing.T, _ *server, c *client, host *Host) {
		ended := hold(t, host)
		noError(t, c.Close())
		equal(t, "the open command failed", <-ended != nil, true)
		_, err := host.Run(t.Context(), Command{Script: "true"})
		equal(t, "a later one", err, errClosed)
	})
}

func TestBadSettingsAreUsageProblems(t *testing.T) {
	for phrase, target := range map[string]Target{
		"BindAddress": {SSHArgs: "-o BindAddress=127.0.0.1"},
		"no-such-key": {KeyFile: filepath.Join(t.TempDir(), "no-such-key")},
		"loop":        {SSHArgs: "-F " + filepath.Join("testdata", "loop")},
	} {
		target.Name, target.Address, target.Port = "node1", "127.0.0.1", freePort()
		equal(t, "kind", newClient(t).refused(target, "ssh-setting", phrase).Kind, fail.Usage)
	}
}

func TestManualListsEveryProblem(t *testing.T) {
	manual := string(must(os.ReadFile("../../../docs/ssh.md")))
	id := regexp.MustCompile(`(?:ID: |= )"((?:ssh|sudo)-[a-z-]+)"`)
	for _, file := range []string{"problems.go", "hostkeys.go"} {
		for _, match := range id.FindAllStringSubmatch(string(must(os.ReadFile(file))), -1) {
			if !strings.Contains(manual, "`"+match[1]+"`") {
				t.Errorf("docs/ssh.md lacks %s", match[1])
			}
		}
	}
}
