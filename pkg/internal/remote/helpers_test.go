package remote

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300q, want %.300q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func needs(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skip(err)
	}
	return path
}

func writeFile(t *testing.T, path, content string, mode os.FileMode) {
	t.Helper()
	noError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	noError(t, os.WriteFile(path, []byte(content), mode))
}

// noise holds every byte value.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

// client is a pool with a home of its own, which keeps what it logs and notices.
type client struct {
	*Pool
	t             *testing.T
	home          string
	logs, notices tail
}

func newClient(t *testing.T) *client { return newClientWith(t, Options{Home: t.TempDir()}) }

func newClientWith(t *testing.T, options Options) *client {
	c := &client{t: t, home: options.Home}
	options.Log = func(record Record) { fmt.Fprintf(&c.logs, "%+v\n", record) }
	options.Notice = func(host, text string) { fmt.Fprintf(&c.notices, "%s: %s\n", host, text) }
	c.Pool = NewPool(options)
	c.config.SystemFile = ""
	t.Cleanup(func() { noError(t, c.Close()) })
	return c
}

func (c *client) sshFile(name string) string { return filepath.Join(c.home, ".ssh", name) }

// connect also proves that the host runs commands as root.
func (c *client) connect(target Target) *Host {
	c.t.Helper()
	host, err := c.Connect(c.t.Context(), target)
	noError(c.t, err)
	equal(c.t, "user id", run(c.t, host, "id -u"), "0\n")
	return host
}

// refused expects Connect to fail with a whole problem of this id, whose text has the phrases.
func (c *client) refused(target Target, id string, phrases ...string) fail.Problem {
	c.t.Helper()
	_, err := c.Connect(c.t.Context(), target)
	problem, ok := errors.AsType[*fail.Problem](err)
	if !ok || problem.ID != id || problem.Host != target.Name || problem.Cause == "" || problem.Next == "" {
		c.t.Fatalf("got %#v, want the problem %s", err, id)
	}
	contains(c.t, problem.Error(), phrases...)
	return *problem
}

// connectMany connects to one target under many names at once, and counts the outcomes by problem id or "ok".
func (c *client) connectMany(target Target, count int) map[string]int {
	var mu sync.Mutex
	var all sync.WaitGroup
	outcomes := map[string]int{}
	for i := range count {
		each := target
		each.Name = fmt.Sprint("node", i)
		all.Go(func() {
			outcome := "ok"
			if _, err := c.Connect(c.t.Context(), each); err != nil {
				c.t.Log(err)
				outcome = fail.List(err)[0].ID
			}
			mu.Lock()
			defer mu.Unlock()
			outcomes[outcome]++
		})
	}
	all.Wait()
	return outcomes
}

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func run(t *testing.T, host *Host, script string, args ...string) string {
	t.Helper()
	output, err := host.Run(t.Context(), Command{Name: "test", Script: script, Args: args})
	noError(t, err)
	return output
}

// serve handles connections on a loopback port, which it returns.
func serve(t *testing.T, handle func(net.Conn)) int {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// wire is a network path to a server that can be slow, go silent or be cut.
type wire struct {
	port   int
	silent atomic.Bool
	// delay is one way, in nanoseconds.
	delay atomic.Int64
	conns sync.Map
}

func newWire(t *testing.T, to *server) *wire {
	w := &wire{}
	w.port = serve(t, func(near net.Conn) {
		far, err := net.Dial("tcp", to.address())
		if err != nil {
			return
		}
		w.conns.Store(near, true)
		go w.carry(far, near)
		w.carry(near, far)
	})
	return w
}

func (w *wire) carry(to io.WriteCloser, from io.Reader) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if !w.silent.Load() {
				packets <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(time.Duration(w.delay.Load()))}
			}
		}
	}()
	for each := range packets {
		time.Sleep(time.Until(each.due))
		_, _ = to.Write(each.data)
	}
	_ = to.Close()
}

func (w *wire) cut() {
	for conn := range w.conns.Range {
		_ = conn.(net.Conn).Close()
	}
}

func (w *wire) reroute(target Target) Target {
	target.Port = w.port
	return target
}
