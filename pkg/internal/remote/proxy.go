package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// turnedAway matches a proxy command's output, which may be empty, when an sshd drops it because of MaxStartups.
var turnedAway = regexp.MustCompile(`^\s*$|exchange_identification|Connection (reset|closed)`)

// dialRoute opens the stream that SSH runs over. For a proxy command it also gives a way to read its errors.
func (p *Pool) dialRoute(alive context.Context, to *route) (net.Conn, func() string, error) {
	if to.ProxyCommand != "" {
		return p.startProxy(alive, to)
	}
	dial := func() (net.Conn, error) { return dialDirect(alive, to) }
	if to.via != nil {
		bastion, err := p.bastion(to.via)
		if err != nil {
			return nil, nil, blameBastion(to, err)
		}
		dial = func() (net.Conn, error) {
			ctx, cancel := context.WithTimeout(alive, to.ConnectTimeout)
			defer cancel()
			return bastion.forward(ctx, to.address())
		}
	}
	conn, err := dial()
	switch {
	case err == nil:
		return conn, nil, nil
	case isProhibited(err):
		return nil, nil, bastionForbids(to)
	case IsLost(err):
		// The shared connection to the bastion had dropped unnoticed, and the next try makes a new one.
		return nil, nil, &passingError{unreachable(to, err)}
	case errors.Is(err, syscall.ECONNRESET):
		return nil, nil, &passingError{resetAtLogin(to, err)}
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no answer within %s", to.ConnectTimeout)
	}
	return nil, nil, unreachable(to, err)
}

// dialDirect starts ConnectTimeout only once the name is resolved, as ssh does. A name server that is down delays the resolver by five seconds,
// which would leave no time to connect.
func dialDirect(alive context.Context, to *route) (net.Conn, error) {
	ctx, cancel := context.WithCancelCause(alive)
	defer cancel(nil)
	start := sync.OnceFunc(func() { time.AfterFunc(to.ConnectTimeout, func() { cancel(context.DeadlineExceeded) }) })
	dialer := net.Dialer{Control: func(string, string, syscall.RawConn) error {
		start()
		return nil
	}}
	conn, err := dialer.DialContext(ctx, to.Network, to.address())
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return conn, err
}

// bastion returns the one connection that all hosts behind a bastion share. Forwarded connections do not count
// against its MaxSessions.
func (p *Pool) bastion(to *route) (*link, error) {
	identity := to.identity()
	return share(p.open, &p.bastionDials, identity, func() (*link, error) {
		p.mu.Lock()
		known := p.bastions[identity]
		p.mu.Unlock()
		if known != nil && known.alive.Err() == nil {
			return known, nil
		}
		created, err := p.login(to)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.bastions[identity] = created
		return created, err
	})
}

// blameBastion turns a bastion's problem into one of the host behind it.
func blameBastion(to *route, err error) error {
	problem, ok := errors.AsType[*fail.Problem](err)
	if !ok {
		return err
	}
	blamed := *problem
	blamed.Host, blamed.Cause = to.name, fmt.Sprintf("at the bastion %s: %s", to.via.name, problem.Cause)
	// Drop the inner error, so that a change of the bastion's host key is not taken for a change of the host's.
	blamed.Err = nil
	return &blamed
}

func (p *Pool) startProxy(alive context.Context, to *route) (net.Conn, func() string, error) {
	command := exec.Command("/bin/sh", "-c", "exec "+to.ProxyCommand)
	// An ssh with ControlPersist leaves a process behind that holds its output open.
	command.WaitDelay = time.Second
	proxy, err := startChild(alive, command)
	if err != nil {
		return nil, nil, proxyFailed(to, err.Error())
	}
	p.cleanUpAfter(alive, proxy.stop)
	var stderr tail
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(&stderr, proxy.stderr)
	}()
	return asConn(proxy.stdout, proxy.stdin, proxy.stop), func() string {
		<-drained
		return stderr.String()
	}, nil
}
