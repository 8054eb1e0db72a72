package main

import (
	"net"
	"sync"
	"time"
)

const (
	chunkSize = 32 << 10
	// inFlight stands for TCP's window, which on such a link grows past what the link holds.
	inFlight = 256
)

// link carries connections with a delay and at a rate that they share, since the lab's kernel has no netem.
type link struct {
	delay time.Duration
	rate  float64

	mutex sync.Mutex
	// free is when each direction has sent what it has been given.
	free    [2]time.Time
	counted counts
}

type counts struct {
	// trips is the longest chain of round trips of which each began after the one before had ended.
	trips    int
	up, down int
	// The uploads lie between the first and the last full chunk.
	firstBulk, lastBulk time.Time
}

type chunk struct {
	data []byte
	due  time.Time
	trip int
}

const up, down = 0, 1

func newLink(roundTrip time.Duration, rate float64) *link {
	return &link{delay: roundTrip / 2, rate: rate}
}

// reset returns the counts, and starts them anew.
func (l *link) reset() (before counts) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	before, l.counted = l.counted, counts{}
	return before
}

func (l *link) serve(listener net.Listener, dial func() (net.Conn, error)) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go l.carry(client, dial)
	}
}

func (l *link) carry(client net.Conn, dial func() (net.Conn, error)) {
	defer client.Close()
	// TCP's own handshake is a round trip, and answered is the latest one that has reached the server.
	l.mutex.Lock()
	answered := l.counted.trips + 1
	l.mutex.Unlock()
	time.Sleep(2 * l.delay)
	server, err := dial()
	if err != nil {
		return
	}
	l.arrive(down, chunk{trip: answered}, &answered)
	go l.pass(up, client, server, &answered)
	l.pass(down, server, client, &answered)
}

func (l *link) pass(way int, from, to net.Conn, answered *int) {
	chunks := make(chan chunk, inFlight)
	go func() {
		defer close(chunks)
		for {
			data := make([]byte, chunkSize)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			chunks <- l.depart(way, data[:n], answered)
		}
	}()
	defer to.Close()
	for each := range chunks {
		time.Sleep(time.Until(each.due))
		l.arrive(way, each, answered)
		if _, err := to.Write(each.data); err != nil {
			from.Close()
		}
	}
}

func (l *link) depart(way int, data []byte, answered *int) chunk {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := time.Now()
	l.free[way] = now.Add(max(0, l.free[way].Sub(now)) + time.Duration(float64(len(data))/l.rate*float64(time.Second)))
	sent := chunk{data: data, due: l.free[way].Add(l.delay), trip: *answered}
	if way == down {
		l.counted.down += len(data)
		return sent
	}
	l.counted.up, sent.trip = l.counted.up+len(data), l.counted.trips+1
	if len(data) == chunkSize {
		if l.counted.lastBulk = l.free[up]; l.counted.firstBulk.IsZero() {
			l.counted.firstBulk = now
		}
	}
	return sent
}

func (l *link) arrive(way int, arrived chunk, answered *int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if way == up {
		*answered = arrived.trip
	} else {
		l.counted.trips = max(l.counted.trips, arrived.trip)
	}
}
