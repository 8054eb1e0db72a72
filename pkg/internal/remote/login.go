package remote

import (
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/crypto/ssh"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// loginTries is the number of login attempts. With the pauses in login, they span about 10 seconds.
const loginTries = 10

// login connects to the end of a route. It tries again if the connection drops before the login, as sshd's MaxStartups causes, and without keys
// if they used up MaxAuthTries before the password.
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

// passingError marks a transient error, after which the login is tried again.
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
	if to.ProxyCommand != "" {
		conn.awaitFirstWord(to.ProxyPatience)
	}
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
	go keepAlive(created, to.Silence)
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
