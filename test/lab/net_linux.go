package lab

import (
	"context"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Listen opens a port on the operator's address, for a server of the test's own.
func (s *Site) Listen(ctx context.Context, port string) (net.Listener, error) {
	return inside(func() (net.Listener, error) {
		return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(Operator, port))
	})
}

// Dial connects as the operator would. The address must not be a name.
func (s *Site) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return inside(func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

// inside makes a socket on a thread that has entered the lab's network. The thread ends with its goroutine.
func inside[T any](open func() (T, error)) (socket T, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		var namespace *os.File
		if namespace, err = os.Open(Netns); err != nil {
			return
		}
		defer namespace.Close()
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			socket, err = open()
		}
	}()
	<-done
	return socket, err
}
