package remote

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

const noForwarding = "AllowTcpForwarding no\n"

func echoServer(t *testing.T) string {
	return fmt.Sprint("127.0.0.1:", serve(t, func(conn net.Conn) { _, _ = io.Copy(conn, conn) }))
}

func checkEcho(t *testing.T, conn net.Conn) {
	t.Helper()
	noError(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	sent := noise(1 << 20)
	go func() { _, _ = io.WriteString(conn, sent) }()
	received := make([]byte, len(sent))
	_, err := io.ReadFull(conn, received)
	noError(t, err)
	equal(t, "echo", string(received) == sent, true)
}

func TestDial(t *testing.T) {
	for tool, spec := range map[string]serverSpec{
		"ssh":   {},
		"bash":  {config: noForwarding},
		"socat": {config: noForwarding, hidden: []string{"bash"}},
		"nc":    {config: noForwarding, hidden: []string{"bash", "socat"}},
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			if spec.config != "" {
				needs(t, tool)
			}
			c := newClient(t)
			host := c.connect(startServer(t, spec).target(userAsked))
			conn, err := host.Dial(t.Context(), "tcp", echoServer(t))
			noError(t, err)
			checkEcho(t, conn)
			noError(t, conn.Close())
			eventually(t, "the relay has ended", func() bool { return strings.Contains(c.logs.String(), "relay to") == (spec.config != "") })

			_, err = host.Dial(t.Context(), "tcp", fmt.Sprint("127.0.0.1:", freePort()))
			contains(t, fmt.Sprint(err), "node1", "refused")
			equal(t, "lost", IsLost(err), false)
		})
	}
}

func TestRelaySeesThePeerClose(t *testing.T) {
	t.Parallel()
	host := newClient(t).connect(startServer(t, serverSpec{config: noForwarding}).target("root"))
	port := serve(t, func(conn net.Conn) { _, _ = io.WriteString(conn, "bye") })
	conn := must(host.Dial(t.Context(), "tcp", fmt.Sprint("127.0.0.1:", port)))
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second)) // It fails if the peer has closed already.
	equal(t, "all that was sent", string(must(io.ReadAll(conn))), "bye")
}

func TestDialNamesTheLackOfARelay(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{config: noForwarding, hidden: []string{"bash", "socat", "nc"}})
	_, err := newClient(t).connect(s.target("root")).Dial(t.Context(), "tcp", echoServer(t))
	equal(t, fmt.Sprint(err), fail.Is(err, "ssh-no-relay"), true)
}
