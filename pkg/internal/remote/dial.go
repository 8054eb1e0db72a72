package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const noRelayTool = 99

// relayScript prints an empty line once the address has answered, and then passes bytes both ways.
// curl cannot stand in: its only raw mode is telnet, which rewrites the byte 0xff.
const relayScript = `
if command -v bash >/dev/null; then
	exec bash -c '
		exec 3<>"/dev/tcp/$1/$2" 4<&0 || exit 1
		echo
		cat <&3 & down=$!
		{ cat <&4 >&3; kill $down; } >/dev/null 2>&1 & up=$!
		wait $down
		kill $up 2>/dev/null
		exit 0' relay "$1" "$2"
elif command -v socat >/dev/null; then
	socat -u /dev/null "TCP:$3"
	echo
	exec socat - "TCP:$3"
elif command -v nc >/dev/null; then
	nc -vz "$1" "$2" </dev/null >&2
	echo
	exec nc "$1" "$2"
fi
exit 99
`

// Dial opens a TCP connection as seen from the host. Where sshd forbids forwarding, a command relays it, and
// holds one of the host's sessions until the connection is closed. ctx bounds only the dialling.
func (h *Host) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil || !strings.HasPrefix(network, "tcp") || !plainWord(host) || !plainWord(port) {
		return nil, fmt.Errorf("%s: cannot dial %s %q: not a TCP address", h.Name(), network, address)
	}
	if h.target.Local {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	if !h.noForwarding.Load() {
		link, err := h.connected(ctx)
		if err != nil {
			return nil, err
		}
		conn, err := link.forward(ctx, address)
		if err == nil || IsLost(err) {
			return conn, err
		} else if !isProhibited(err) {
			return nil, fmt.Errorf("%s: dialling %s: %w", h.Name(), address, err)
		}
		h.noForwarding.Store(true)
	}
	return h.relay(ctx, relayScript, host, port)
}

// forward has sshd open a TCP connection.
func (l *link) forward(ctx context.Context, address string) (net.Conn, error) {
	channel, err := l.client.DialContext(ctx, "tcp", address)
	if err == nil {
		return asConn(channel, channel, func() { _ = channel.Close() }), nil
	}
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); !refused && ctx.Err() == nil {
		if lost := l.check(); lost != nil {
			return nil, lost
		}
	}
	return nil, err
}

func isProhibited(err error) bool {
	refusal, ok := errors.AsType[*ssh.OpenChannelError](err)
	return ok && refusal.Reason == ssh.Prohibited
}

func (h *Host) relay(ctx context.Context, script, host, port string) (net.Conn, error) {
	address := net.JoinHostPort(host, port)
	running, stop := context.WithCancel(h.pool.open)
	input, toRelay := io.Pipe()
	fromRelay, output := io.Pipe()
	go func() {
		defer stop()
		_, err := h.Run(running, Command{Name: "relay to " + address, Script: script, Args: []string{host, port, address}, Stdin: input, Stdout: output})
		_, _ = output.CloseWithError(err), input.Close()
	}()

	keep := context.AfterFunc(ctx, stop)
	_, err := io.ReadFull(fromRelay, make([]byte, 1))
	if !keep() {
		return nil, ctx.Err()
	}
	if exit, ok := errors.AsType[*ExitError](err); ok && exit.Code == noRelayTool {
		return nil, noRelay(h.Name())
	} else if err != nil {
		return nil, err
	}
	return asConn(fromRelay, toRelay, func() {
		// Closing the relay's input lets it deliver the remaining data. If it has not exited a second later, it is stopped.
		_ = toRelay.Close()
		go func() { _, _ = io.Copy(io.Discard, fromRelay) }()
		time.AfterFunc(time.Second, stop)
	}), nil
}

// plainWord reports whether the text is safe as an argument of the relay tools, which could otherwise read it as an option or a list of options.
func plainWord(text string) bool {
	return text != "" && text[0] != '-' && !strings.ContainsAny(text, ",/!'\"\\ \t\n")
}
