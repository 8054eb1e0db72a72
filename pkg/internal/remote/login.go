package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"regexp"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/crypto/ssh"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// loginTries with the pauses below span about 10 seconds.
const loginTries = 10

// login connects to the end of a route. It tries again only when sshd dropped the connection before the login,
// which is how MaxStartups turns a crowd away.
func (p *Pool) login(to *route) (*link, error) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.7, Multiplier: 2, MaxInterval: 2 * time.Second}
	useKeys := true
	return backoff.Retry(p.open, func() (*link, error) {
		auth := &authenticator{pool: p, route: to, useKeys: useKeys}
		link, err := p.loginOnce(to, auth)
		if err != nil && auth.keysCrowdedOutPassword() {
			useKeys = false
		} else if _, passing := errors.AsType[*passingError](err); err != nil && !passing {
			return nil, backoff.Permanent(err)
		}
		return link, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(loginTries))
}

// passingError marks a problem that another try may not meet.
type passingError struct{ error }

func (e *passingError) Unwrap() error { return e.error }

func (p *Pool) loginOnce(to *route, auth *authenticator) (_ *link, err error) {
	if to.ProxyCommand != "" {
		select {
		case p.proxyLogins <- struct{}{}:
			defer func() { <-p.proxyLogins }()
		case <-p.open.Done():
			return nil, errClosed
		}
	}
	check, err := p.hostKeys.checkFor(to)
	if err != nil {
		return nil, err
	}
	created := p.newLink(to.name)
	defer func() {
		if err != nil {
			created.drop(err)
		}
	}()
	raw, proxyOutput, err := p.dialRoute(created.alive, to)
	if err != nil {
		return nil, err
	}
	conn := watch(raw)
	p.cleanUpAfter(created.alive, func() { _ = conn.Close() })
	go conn.guard(created, to.Silence)

	auth.ctx, auth.conn, auth.hostKey = created.alive, conn, check
	defer func() { auth.trial.abandon() }()
	session, channels, requests, err := ssh.NewClientConn(conn, to.address(), &ssh.ClientConfig{
		Config:            to.Algorithms,
		User:              to.User,
		AuthCallback:      auth.nextMethod,
		HostKeyCallback:   check.verify,
		HostKeyAlgorithms: check.algorithms(),
	})
	if err != nil {
		return nil, p.explainLogin(err, auth, proxyOutput)
	}
	auth.trial.accept()
	created.client = ssh.NewClient(session, channels, requests)
	go func() { _ = created.lost(session.Wait()) }()
	go conn.keepAlive(created, to.Silence)
	return created, nil
}

func (p *Pool) explainLogin(err error, auth *authenticator, proxyOutput func() string) error {
	to := auth.route
	if problem, ok := errors.AsType[*fail.Problem](err); ok {
		return problem
	}
	if _, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return noCommonAlgorithm(to, err)
	}
	switch {
	case p.open.Err() != nil:
		return errClosed
	case auth.conn.fellSilent.Load():
		return silentAtLogin(to)
	case auth.wasRefused(err):
		return auth.refusal()
	case auth.trial != nil:
		// The password has gone out, and is not sent twice.
		return resetAtLogin(to, err)
	case proxyOutput != nil:
		output := proxyOutput()
		if turnedAway.MatchString(output) {
			return &passingError{proxyFailed(to, output)}
		}
		return proxyFailed(to, output)
	}
	return &passingError{resetAtLogin(to, err)}
}

// turnedAway matches what a proxy command says, or its silence, when an sshd drops it for MaxStartups.
var turnedAway = regexp.MustCompile(`^\s*$|exchange_identification|Connection (reset|closed)`)

// dialRoute opens the stream that SSH runs over. For a proxy command it also gives a way to read its errors.
func (p *Pool) dialRoute(alive context.Context, to *route) (net.Conn, func() string, error) {
	if to.ProxyCommand != "" {
		return p.startProxy(alive, to)
	}
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, to.Network, address)
	}
	if to.via != nil {
		bastion, err := p.bastion(to.via)
		if err != nil {
			return nil, nil, blameBastion(to, err)
		}
		dial = bastion.forward
	}
	ctx, cancel := context.WithTimeout(alive, to.ConnectTimeout)
	defer cancel()
	conn, err := dial(ctx, to.address())
	switch {
	case err == nil:
		return conn, nil, nil
	case isProhibited(err):
		return nil, nil, bastionForbids(to)
	case errors.Is(err, syscall.ECONNRESET):
		return nil, nil, &passingError{resetAtLogin(to, err)}
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no answer within %s", to.ConnectTimeout)
	}
	return nil, nil, unreachable(to, err)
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
	// A changed key of the bastion must not pass for the host's.
	blamed.Err = nil
	return &blamed
}

func (p *Pool) startProxy(alive context.Context, to *route) (net.Conn, func() string, error) {
	proxy, err := startChild(alive, exec.Command("/bin/sh", "-c", "exec "+to.ProxyCommand))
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
