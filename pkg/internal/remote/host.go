package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

const (
	// maxSessions is sshd's default for one connection.
	maxSessions = 10
	// stallTime is how long commands may wait for a session before another connection is opened, on a host with a low MaxSessions.
	stallTime = 2 * time.Second
)

// Host runs commands on one machine. It is safe for concurrent use.
type Host struct {
	pool    *Pool
	target  Target
	route   *route // nil for a local host
	flights singleflight.Group

	proven, failed atomic.Bool
	// needsTTY, noSFTP and noForwarding record what the host has turned out to require or refuse.
	needsTTY, noSFTP, noForwarding atomic.Bool

	mu    sync.Mutex
	links []*link
	// spare is a root shell started ahead of need, which cuts a command's cost to one round trip.
	spare *launch
	// changed is closed and replaced whenever a waiting command may be able to go on.
	changed chan struct{}
}

// Name returns the inventory name.
func (h *Host) Name() string { return h.target.Name }

func (h *Host) id() hostID {
	return hostID{h.target.Name, h.target.Address, h.target.User, h.target.Port}
}

// prove checks that a root shell can be started. It keeps the shell for the first command, so the check costs no extra session.
func (h *Host) prove() (err error) {
	if h.proven.Load() {
		return nil
	}
	defer func() { h.failed.Store(err != nil) }()
	if !h.target.Local {
		if h.route, err = h.pool.routeTo(h.target); err != nil {
			return err
		}
	}
	started, err := h.takeShell(h.pool.open)
	if errors.Is(err, errNeedsTTY) {
		h.needsTTY.Store(true)
		started, err = h.takeShell(h.pool.open)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil {
		for _, link := range h.links {
			link.drop(err)
		}
		return err
	}
	h.spare = started
	h.proven.Store(true)
	return nil
}

// takeShell returns a launch whose shell is waiting for a script.
func (h *Host) takeShell(ctx context.Context) (*launch, error) {
	for {
		started, err := h.nextLaunch(ctx)
		if err != nil {
			return nil, err
		}
		select {
		case <-started.done:
		case <-ctx.Done():
			go started.discard()
			return nil, ctx.Err()
		}
		if !errors.Is(started.err, errLinkFull) {
			return started, started.err
		}
	}
}

// nextLaunch takes the spare shell or starts one, and queues while all sessions are in use.
func (h *Host) nextLaunch(ctx context.Context) (*launch, error) {
	for {
		if _, err := h.connected(ctx); err != nil {
			return nil, err
		}
		h.mu.Lock()
		started := h.spare
		if started == nil || started.stale() {
			started = h.launchIfRoom()
		}
		h.spare = nil
		if started != nil && h.proven.Load() {
			h.spare = h.launchIfRoom()
		}
		changed, capacity := h.changed, 0
		for _, link := range h.links {
			capacity += link.limit
		}
		h.mu.Unlock()
		if started != nil {
			return started, nil
		}

		// With a MaxSessions of 1 or 2, the commands that stay open for the whole run would block all others.
		var stalled <-chan time.Time
		if capacity < maxSessions {
			stalled = time.After(stallTime)
		}
		select {
		case <-changed:
		case <-stalled:
			if _, err := share(ctx, &h.flights, "widen", h.addLink); err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// launchIfRoom starts a root shell if a link has a free session, and otherwise returns nil. The caller must hold h.mu.
func (h *Host) launchIfRoom() *launch {
	if link := h.reserveSession(); link != nil {
		return h.launch(link)
	}
	return nil
}

// reserveSession returns a link with room for one more session, or nil. It needs h.mu.
func (h *Host) reserveSession() *link {
	for _, link := range h.links {
		if link.alive.Err() == nil && link.used < link.limit {
			link.used++
			return link
		}
	}
	return nil
}

// startReserved starts a process in a reserved session, gives the session back when it ends, and learns the
// host's MaxSessions from refusals.
func (h *Host) startReserved(link *link, request, argument string) (*process, error) {
	started, err := link.start(request, argument)
	if err == nil {
		h.update(func() { link.refusals = 0 })
		go func() {
			started.waitUntilFreed()
			h.update(func() { link.used-- })
		}()
		return started, nil
	}
	h.update(func() {
		link.used--
		if !errors.Is(err, errLinkFull) {
			return
		}
		link.limit = max(1, min(link.limit, link.used))
		// One refusal does not show that the host allows no sessions: the session that filled the link may have ended since.
		if link.used == 0 {
			if link.refusals++; link.refusals >= 3 {
				err = noSession(h.Name(), "")
			}
		}
	})
	return nil, err
}

// update changes the state and wakes the queue.
func (h *Host) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	close(h.changed)
	h.changed = make(chan struct{})
}

// connected returns a live link, and dials when there is none.
func (h *Host) connected(ctx context.Context) (*link, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if link := h.liveLink(); link != nil {
		return link, nil
	}
	return share(ctx, &h.flights, "dial", func() (*link, error) {
		if link := h.liveLink(); link != nil {
			return link, nil
		}
		return h.addLink()
	})
}

func (h *Host) liveLink() *link {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.links = slices.DeleteFunc(h.links, func(link *link) bool { return link.alive.Err() != nil })
	if len(h.links) == 0 {
		return nil
	}
	return h.links[0]
}

func (h *Host) addLink() (*link, error) {
	if h.pool.open.Err() != nil {
		return nil, errClosed
	}
	var added *link
	if h.target.Local {
		added = h.pool.newLink(h.Name())
	} else {
		var err error
		if added, err = h.pool.login(h.route); err != nil {
			return nil, h.markLost(err)
		}
	}
	h.update(func() {
		if len(h.links) > 0 {
			added.limit = h.links[0].limit
		}
		h.links = append(h.links, added)
	})
	return added, nil
}

// markLost makes IsLost true for a failed login to a host that was reached earlier and is now absent, as during a reboot.
func (h *Host) markLost(err error) error {
	var problem *fail.Problem
	if !h.proven.Load() || !errors.As(err, &problem) || !slices.Contains(absenceIDs, problem.ID) {
		return err
	}
	marked := *problem
	marked.Err = fmt.Errorf("%w: %w", ErrLost, err)
	return &marked
}
