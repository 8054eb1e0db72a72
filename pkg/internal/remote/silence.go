package remote

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// watchedConn notices a peer that has stopped sending, which TCP alone takes hours to detect.
type watchedConn struct {
	net.Conn
	// heard is set by every read, and cleared by the guard.
	heard atomic.Bool
	// pauses counts the waits on our own side, such as for a passphrase.
	pauses     atomic.Int32
	fellSilent atomic.Bool
	// broken is set once the peer has closed or reset the connection.
	broken atomic.Bool
	// greeted is called whenever the peer has sent something.
	greeted func()
}

func watch(conn net.Conn) *watchedConn { return &watchedConn{Conn: conn, greeted: func() {}} }

func (c *watchedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if n > 0 {
		c.heard.Store(true)
		c.greeted()
	}
	if err != nil && !errors.Is(err, net.ErrClosed) && !errors.Is(err, io.ErrClosedPipe) {
		c.broken.Store(true)
	}
	return n, err
}

// awaitFirstWord stops the clock until the peer has sent something, but for no longer than the limit.
func (c *watchedConn) awaitFirstWord(limit time.Duration) {
	c.greeted = sync.OnceFunc(c.pause())
	time.AfterFunc(limit, c.greeted)
}

// pause stops the clock until resume is called.
func (c *watchedConn) pause() (resume func()) {
	c.pauses.Add(1)
	return func() { c.pauses.Add(-1) }
}

// guard drops the link once the peer has been silent for the limit. It counts ticks and not time, so that a
// workstation that was suspended or starved does not blame the peer.
func (c *watchedConn) guard(link *link, limit time.Duration) {
	const ticks = 15
	ticker := time.NewTicker(limit / ticks)
	defer ticker.Stop()
	for silent := 0; silent < ticks; {
		select {
		case <-link.alive.Done():
			return
		case <-ticker.C:
		}
		if silent++; c.heard.Swap(false) || c.pauses.Load() > 0 {
			silent = 0
		}
	}
	c.fellSilent.Store(true)
	_ = link.lost(fmt.Errorf("the host sent nothing for %s", limit))
}

// keepAlive sends regular keepalive requests, so that a healthy peer is never silent for the limit.
func keepAlive(link *link, limit time.Duration) {
	ticker := time.NewTicker(limit / 3)
	defer ticker.Stop()
	for {
		select {
		case <-link.alive.Done():
			return
		case <-ticker.C:
			_ = link.check()
		}
	}
}
