package relay

import (
	"context"
	"sync"

	"github.com/opencontainers/go-digest"
)

const (
	// mostLoans is how many hosts copy a blob from one holder at once. More would only share its link, and become holders later.
	mostLoans = 2
	// mostLenders is how many holders a host tries before it is sent the blob.
	mostLenders = 3
	// keepers is how many hosts keep a blob that they have used. The others free their disks.
	keepers = 8
)

// group knows which of the hosts that reach each other hold each blob.
type group struct {
	founder *member

	mutex sync.Mutex
	blobs map[digest.Digest]*spread
	// unfit are the hosts that have failed to give a blob.
	unfit map[*member]bool
	// changed is closed and replaced whenever a waiting host may be able to go on.
	changed chan struct{}
}

// spread is how far one blob has come.
type spread struct {
	// loans has, for each host that holds it, the number of hosts that are copying it from there.
	loans map[*member]int
	// getting are the hosts to which it is on its way, and keeping those that have used it and still hold it.
	getting, keeping map[*member]bool
	// users counts, for each holder, the steps that have been given it and have yet to use it.
	users map[*member]int
}

func newGroup(founder *member) *group {
	return &group{founder: founder, blobs: map[digest.Digest]*spread{}, unfit: map[*member]bool{}, changed: make(chan struct{})}
}

// borrow waits for a host from which m can copy the blob. The lender is nil if this machine has to send it.
// Unless m has the blob already, settle must follow.
func (g *group) borrow(ctx context.Context, blob digest.Digest, m *member, fromHosts bool) (lender *member, has bool, err error) {
	for {
		g.mutex.Lock()
		lender, has, decided := g.choose(g.spreadOf(blob), m, fromHosts)
		changed := g.changed
		g.mutex.Unlock()
		if decided {
			return lender, has, nil
		}

		select {
		case <-changed:
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

func (g *group) spreadOf(blob digest.Digest) *spread {
	if g.blobs[blob] == nil {
		g.blobs[blob] = &spread{loans: map[*member]int{}, getting: map[*member]bool{}, keeping: map[*member]bool{}, users: map[*member]int{}}
	}
	return g.blobs[blob]
}

func (g *group) choose(s *spread, m *member, fromHosts bool) (lender *member, has, decided bool) {
	if _, has = s.loans[m]; has {
		s.users[m]++
		return nil, true, true
	} else if s.getting[m] {
		return nil, false, false
	}

	for holder, loans := range s.loans {
		if fromHosts && !g.unfit[holder] && (lender == nil || loans < s.loans[lender]) {
			lender = holder
		}
	}
	busy := lender != nil && s.loans[lender] >= mostLoans
	comingSoon := lender == nil && fromHosts && len(s.getting) > 0
	if busy || comingSoon {
		return nil, false, false
	}

	if s.getting[m] = true; lender != nil {
		s.loans[lender]++
	}
	return lender, false, true
}

// settle records how a transfer has ended.
func (g *group) settle(blob digest.Digest, m, lender *member, arrived, lendersFault bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	s := g.blobs[blob]
	if delete(s.getting, m); arrived {
		s.loans[m], s.users[m] = 0, 1
	}
	if lender != nil {
		s.loans[lender]--
		g.unfit[lender] = g.unfit[lender] || lendersFault
	}
	close(g.changed)
	g.changed = make(chan struct{})
}

// giveUp notes that a step has used the blob, and reports whether its host is to delete it.
func (g *group) giveUp(blob digest.Digest, m *member) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	s := g.blobs[blob]
	if s.users[m]--; s.users[m] > 0 || s.keeping[m] || s.loans[m] > 0 || len(s.keeping) < keepers {
		s.keeping[m] = true
		return false
	}
	delete(s.loans, m)
	return true
}
