// Package relay sends each blob over the operator's link once, and has the hosts pass it on.
//
// Each host that takes part serves its blobs from a transient unit, and checks the digest of each that it gets. Hosts that reach each other
// form a group. A host that reaches no other is a group by itself, and so is sent everything.
package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	// mostGroups is how many groups a host tries, since each try that a firewall drops takes two seconds.
	mostGroups = 3
	// patience is for one blob over a slow link.
	patience   = 2 * time.Hour
	closeLimit = 20 * time.Second
)

// Host is one that gets blobs.
type Host struct {
	remote.Runner
	// Address is where the other hosts reach it.
	Address netip.Addr
}

// Relay serves one stage of a run. With a nil Relay, no host takes part.
type Relay struct {
	port  uint16
	token string
	emit  event.Sink
	apart sync.Once

	mutex   sync.Mutex
	members map[string]*member
	groups  []*group
}

// member is a host that was asked to take part.
type member struct {
	Host
	// joining is done once group is set. That stays nil if the host's unit does not start.
	joining sync.Once
	group   *group
}

// New returns a Relay whose hosts listen on the port.
func New(port uint16, emit event.Sink) *Relay {
	return &Relay{port: port, token: rand.Text(), emit: emit, members: map[string]*member{}}
}

// Folder is where a host has its blobs, each under the hex of its digest.
func (r *Relay) Folder() string { return spec.RelayDir + "/" + r.token }

// Names are those that the blobs have in the Folder.
func Names(blobs []bundle.Blob) []string {
	return lists.Map(blobs, func(blob bundle.Blob) string { return blob.Digest.Encoded() })
}

// Bring puts a blob into the host's Folder, if its disk can spare that and all that the step then makes of it, which is room bytes in all.
// It reports false if the caller has to send the blob another way.
func (r *Relay) Bring(ctx context.Context, host Host, blob bundle.Blob, room int64, open bundle.Source) (bool, error) {
	if r == nil {
		return false, nil
	}
	m := r.join(ctx, host)
	if m.group == nil {
		return false, nil
	}

	for failures := 0; ; failures++ {
		lender, has, err := m.group.borrow(ctx, blob.Digest, m, failures < mostLenders)
		if has || err != nil {
			return has, err
		}
		err = r.transfer(ctx, m, lender, blob, room, open)
		exit, failed := errors.AsType[*remote.ExitError](err)
		lendersFault := failed && lender != nil && exit.Code == exitDamaged
		m.group.settle(blob.Digest, m, lender, err == nil, lendersFault)
		if !failed {
			return err == nil, err
		} else if !lendersFault {
			return false, nil
		}
	}
}

// exitDamaged is relay.sh's code for a blob that did not arrive whole.
const exitDamaged = 72

// transfer has the host copy the blob from the lender. With none, it is sent from this machine.
func (r *Relay) transfer(ctx context.Context, m, lender *member, blob bundle.Blob, room int64, open bundle.Source) error {
	needed := strconv.FormatInt(room, 10)
	if lender != nil {
		return r.run(ctx, m, nil, "copy", blob.Digest.String(), needed, r.endpoint(lender))
	}
	content, err := open(blob)
	if err != nil {
		return err
	}
	defer content.Close()
	return r.run(ctx, m, content, "take", blob.Digest.String(), needed)
}

// Used says that the host is done with blobs that Bring gave it. It deletes those that enough other hosts keep.
func (r *Relay) Used(ctx context.Context, host Host, blobs ...bundle.Blob) {
	if len(blobs) == 0 {
		return
	}
	m := r.join(ctx, host)
	spare := lists.Filter(blobs, func(blob bundle.Blob) bool { return m.group.giveUp(blob.Digest, m) })
	if len(spare) > 0 {
		_ = r.run(ctx, m, nil, "drop", Names(spare)...) // Close deletes them too
	}
}

// Close stops the hosts' units. One that it does not reach ends with the host's lock.
func (r *Relay) Close(ctx context.Context) {
	if r == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeLimit)
	defer cancel()
	members := slices.Collect(maps.Values(r.members))
	lists.InParallel(len(members), members, func(m *member) error { return r.run(ctx, m, nil, "end") })
}

// join starts the host's unit and finds its group, once.
func (r *Relay) join(ctx context.Context, host Host) *member {
	r.mutex.Lock()
	if r.members[host.Name()] == nil {
		r.members[host.Name()] = &member{Host: host}
	}
	m := r.members[host.Name()]
	r.mutex.Unlock()

	m.joining.Do(func() {
		if r.run(ctx, m, strings.NewReader(render.Script("relay-unit")), "begin", r.endpoint(m)) == nil {
			m.group = r.findGroup(ctx, m)
		} else if ctx.Err() == nil {
			r.noteApart(m, "it cannot serve other hosts at "+r.endpoint(m))
		}
	})
	return m
}

func (r *Relay) findGroup(ctx context.Context, m *member) *group {
	for tried := 0; ; tried++ {
		r.mutex.Lock()
		if tried == min(len(r.groups), mostGroups) {
			own := newGroup(m)
			r.groups = append(r.groups, own)
			r.mutex.Unlock()
			return own
		}
		next := r.groups[tried]
		r.mutex.Unlock()

		if r.run(ctx, m, nil, "reach", r.endpoint(next.founder)) == nil {
			return next
		}
		r.noteApart(m, "it does not reach "+next.founder.Name()+" at "+r.endpoint(next.founder))
	}
}

// noteApart says once why the run may take longer.
func (r *Relay) noteApart(m *member, why string) {
	r.apart.Do(func() {
		r.emit(event.Event{Kind: event.Note, Host: m.Name(), Text: why + ", so this machine has more copies of the files and images to send"})
	})
}

func (r *Relay) endpoint(m *member) string { return netip.AddrPortFrom(m.Address, r.port).String() }

func (r *Relay) run(ctx context.Context, m *member, stdin io.Reader, verb string, args ...string) error {
	_, err := m.Run(ctx, remote.Command{
		Name: "relay " + verb, Script: render.Script("relay"), Args: append([]string{verb, r.token}, args...), Stdin: stdin, Patience: patience,
	})
	return err
}
