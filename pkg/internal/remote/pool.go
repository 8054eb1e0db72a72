package remote

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/kubejet/kubejet/pkg/internal/remote/sshconfig"
)

// maxProxyLogins limits concurrent logins through a ProxyCommand. Each is likely a login to the same bastion, whose sshd by default drops some
// above 10 at once.
const maxProxyLogins = 8

const tidyTimeout = 3 * time.Second

var errClosed = errors.New("the connections were closed")

// Pool holds the connections of one run.
type Pool struct {
	options     Options
	open        context.Context
	close       context.CancelCauseFunc
	config      *sshconfig.Reader
	keys        *keyring
	hostKeys    *hostKeys
	passwords   passwordTrials
	proxyLogins chan struct{}
	noticed     sync.Map
	// cleanups counts the connections and child processes that Close waits for.
	cleanups sync.WaitGroup

	// tidying counts the work that cancelled commands have left, which Close lets finish first.
	tidying sync.WaitGroup

	mu           sync.Mutex
	closing      bool
	hosts        map[hostID]*Host
	bastions     map[string]*link
	bastionDials singleflight.Group
}

// hostID identifies a Host in the pool. It includes the login details, so that the same name at another address gets a Host of its own.
type hostID struct {
	name, address, user string
	port                int
}

// NewPool returns a pool with no connection yet.
func NewPool(options Options) *Pool {
	pool := &Pool{
		options:     options,
		config:      &sshconfig.Reader{Home: options.Home, SystemFile: "/etc/ssh/ssh_config"},
		keys:        &keyring{ask: options.Passphrase},
		proxyLogins: make(chan struct{}, maxProxyLogins),
		hosts:       map[hostID]*Host{},
		bastions:    map[string]*link{},
	}
	pool.hostKeys = newHostKeys(pool.notice)
	pool.open, pool.close = context.WithCancelCause(context.Background())
	return pool
}

// Connect logs in to the target and proves that root can be had there. All calls for one target share a Host.
func (p *Pool) Connect(ctx context.Context, target Target) (*Host, error) {
	host, err := p.host(target)
	if err != nil {
		return nil, err
	}
	if host.proven.Load() {
		return host, nil
	}
	if _, err := share(ctx, &host.flights, "prove", func() (*Host, error) { return host, host.prove() }); err != nil {
		p.forgetUnproven(host)
		return nil, err
	}
	return host, nil
}

func (p *Pool) host(target Target) (*Host, error) {
	if p.open.Err() != nil {
		return nil, errClosed
	}
	host := &Host{pool: p, target: target, changed: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, ok := p.hosts[host.id()]; ok {
		return known, nil
	}
	p.hosts[host.id()] = host
	return host, nil
}

// forgetUnproven removes a host whose connection failed, so that the next Connect can use other settings, such as a confirmed host key.
func (p *Pool) forgetUnproven(host *Host) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hosts[host.id()] == host && host.failed.Load() {
		delete(p.hosts, host.id())
	}
}

// Close ends all connections and the commands on them.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.closing = true
	p.mu.Unlock()
	p.tidying.Wait()
	p.mu.Lock()
	p.close(errClosed)
	p.mu.Unlock()
	p.cleanups.Wait()
	p.keys.close()
	return nil
}

// cleanUpAfter calls cleanup once ctx, which descends from the pool's, has ended. Close waits for it.
func (p *Pool) cleanUpAfter(ctx context.Context, cleanup func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open.Err() != nil {
		go cleanup()
		return
	}
	p.cleanups.Go(func() {
		<-ctx.Done()
		cleanup()
	})
}

// tidyUp runs work in the background for a short time, even if the pool is closed meanwhile.
func (p *Pool) tidyUp(work func(context.Context)) {
	bounded := func() {
		ctx, cancel := context.WithTimeout(p.open, tidyTimeout)
		defer cancel()
		work(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing {
		go bounded()
		return
	}
	p.tidying.Go(bounded)
}

// notice tells the user each thing once.
func (p *Pool) notice(host, text string) {
	if _, told := p.noticed.LoadOrStore([2]string{host, text}, true); !told && p.options.Notice != nil {
		p.options.Notice(host, text)
	}
}

// share runs work once for all concurrent callers. One who gives up leaves it running for the others.
func share[T any](ctx context.Context, flights *singleflight.Group, key string, work func() (T, error)) (T, error) {
	var none T
	select {
	case result := <-flights.DoChan(key, func() (any, error) { return work() }):
		if result.Err != nil {
			return none, result.Err
		}
		return result.Val.(T), nil
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
