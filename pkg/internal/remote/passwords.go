package remote

import (
	"context"
	"sync"
)

// passwordTrials lets a password go to one host at a time until one accepts it, and to no other once the first
// has refused it. A typo then costs one failed attempt, where it could lock an account on every host.
type passwordTrials struct {
	mu      sync.Mutex
	records map[passwordID]*passwordRecord
}

type passwordID struct{ purpose, user, password string }

type passwordRecord struct {
	accepted  bool
	refusedBy map[string]bool
	// testing is set while the first host has the password, and closed when it has answered.
	testing chan struct{}
}

// earlierRefusal is the error for a password that was not sent, because the named host had refused it.
type earlierRefusal struct{ host string }

func (e *earlierRefusal) Error() string { return e.host + " has refused this password" }

// passwordTrial is one use of a password. Only the first call of accept, refuse or abandon counts, and calls on a nil trial do nothing.
type passwordTrial struct {
	trials  *passwordTrials
	record  *passwordRecord
	host    string
	isFirst bool
	ended   bool
}

// begin waits until the password may be sent to the host.
func (t *passwordTrials) begin(ctx context.Context, id passwordID, host string) (*passwordTrial, error) {
	for {
		trial, testing, err := t.tryBegin(id, host)
		if testing == nil {
			return trial, err
		}
		select {
		case <-testing:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (t *passwordTrials) tryBegin(id passwordID, host string) (*passwordTrial, <-chan struct{}, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.records == nil {
		t.records = map[passwordID]*passwordRecord{}
	}
	record := t.records[id]
	if record == nil {
		record = &passwordRecord{refusedBy: map[string]bool{}}
		t.records[id] = record
	}
	for refuser := range record.refusedBy {
		if refuser == host || !record.accepted {
			return nil, nil, &earlierRefusal{refuser}
		}
	}
	if record.testing != nil {
		return nil, record.testing, nil
	}
	if !record.accepted {
		record.testing = make(chan struct{})
	}
	return &passwordTrial{trials: t, record: record, host: host, isFirst: !record.accepted}, nil, nil
}

func (t *passwordTrial) accept() { t.end(func() { t.record.accepted = true }) }

func (t *passwordTrial) refuse() { t.end(func() { t.record.refusedBy[t.host] = true }) }

// abandon ends a trial that showed nothing about the password.
func (t *passwordTrial) abandon() { t.end(func() {}) }

func (t *passwordTrial) end(verdict func()) {
	if t == nil {
		return
	}
	t.trials.mu.Lock()
	defer t.trials.mu.Unlock()
	if t.ended {
		return
	}
	t.ended = true
	verdict()
	if t.isFirst {
		close(t.record.testing)
		t.record.testing = nil
	}
}
