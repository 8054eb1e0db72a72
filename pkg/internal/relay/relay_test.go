package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fake"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// site plays relay.sh on hosts that are known by their numbers. Each transfer takes a second.
type site struct {
	// reaches tells whether a connection gets through. A host in failing exits with that code at that verb.
	reaches func(from, to int) bool
	failing map[string]int

	mutex        sync.Mutex
	holds        map[int]map[string]bool
	lending      map[string]int
	sent, notes  int
	mostLending  int
	unitsRunning int
}

func (s *site) host(n int) Host {
	return Host{player{fake.NewHost(fmt.Sprint("w", n)), s, n}, netip.AddrFrom4([4]byte{10, 0, 0, byte(n)})}
}

type player struct {
	*fake.Host
	*site
	number int
}

func (p player) Run(_ context.Context, command remote.Command) (string, error) {
	verb, args := command.Args[0], command.Args[2:]
	code := p.failing[fmt.Sprint(p.number, " ", verb)]
	if code == 0 {
		code = p.play(verb, args)
	}
	if code < 0 {
		return "", remote.ErrLost
	} else if code > 0 {
		return "", &remote.ExitError{Code: code}
	}
	return "", nil
}

func (p player) play(verb string, args []string) int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	pass := func() {
		p.mutex.Unlock()
		time.Sleep(time.Second)
		p.mutex.Lock()
	}
	other := func(endpoint string) int { return int(netip.MustParseAddrPort(endpoint).Addr().As4()[3]) }
	switch verb {
	case "begin":
		p.holds[p.number] = map[string]bool{}
		p.unitsRunning++
	case "end":
		if p.holds[p.number] != nil {
			p.unitsRunning--
		}
	case "reach":
		if !p.reaches(p.number, other(args[0])) {
			return 7
		}
	case "take":
		pass()
		p.sent++
		p.holds[p.number][args[0]] = true
	case "copy":
		if from := other(args[2]); !p.reaches(p.number, from) || !p.holds[from][args[0]] {
			return exitDamaged
		}
		p.lending[args[2]+args[0]]++
		p.mostLending = max(p.mostLending, p.lending[args[2]+args[0]])
		pass()
		p.lending[args[2]+args[0]]--
		p.holds[p.number][args[0]] = true
	case "drop":
		for _, hex := range args {
			delete(p.holds[p.number], "sha256:"+hex)
		}
	}
	return 0
}

var blobs = lists.Map([]string{"a", "b", "c"}, func(text string) bundle.Blob { return bundle.Blob{Digest: digest.FromString(text), Size: 1} })

// spread has each host get each blob, starting at a random moment within the delay. It returns the hosts that have to be served another way.
func (s *site) spread(t *testing.T, hosts int, delay time.Duration, random *rand.Rand) (apart []int, errs error) {
	s.holds, s.lending = map[int]map[string]bool{}, map[string]int{}
	r := New(30083, func(event.Event) { s.notes++ })
	var steps sync.WaitGroup
	for n := 1; n <= hosts; n++ {
		for _, blob := range blobs {
			wait := time.Duration(random.Int64N(int64(delay)))
			steps.Go(func() {
				time.Sleep(wait)
				brought, err := r.Bring(t.Context(), s.host(n), blob, 1, func(bundle.Blob) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("")), nil })
				time.Sleep(3 * time.Second)
				s.mutex.Lock()
				if errs = errors.Join(errs, err); !brought {
					apart = append(apart, n)
				} else if !s.holds[n][blob.Digest.String()] {
					t.Errorf("w%d lacks a blob that it was brought", n)
				}
				if s.mutex.Unlock(); brought {
					r.Used(t.Context(), s.host(n), blob)
				}
			})
		}
	}
	steps.Wait()
	if r.Close(t.Context()); s.unitsRunning != 0 {
		t.Errorf("%d units still run", s.unitsRunning)
	}
	slices.Sort(apart)
	return slices.Compact(apart), errs
}

func always(_, _ int) bool { return true }

func TestEachBlobIsSentOnceToHostsThatReachEachOther(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			s, hosts := &site{reaches: always}, 2+random.IntN(60)
			apart, err := s.spread(t, hosts, time.Duration(1+random.IntN(60))*time.Second, random)
			if s.sent != len(blobs) || len(apart) > 0 || err != nil || s.notes > 0 || s.mostLending > mostLoans {
				t.Errorf("seed %d, %d hosts: %d sent, %d loans at once, %d notes, %v left out, error %v", seed, hosts, s.sent, s.mostLending, s.notes, apart, err)
			}
		})
	}
}

func TestManyHostsTakeFewRoundsAndFewKeepTheirCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := &site{reaches: always}, time.Now()
		if _, err := s.spread(t, 200, 1, rand.New(rand.NewPCG(1, 0))); err != nil {
			t.Fatal(err)
		}
		// The holders triple in each round, and the last host needs three seconds to use its blob.
		if took := time.Since(began); took > 10*time.Second {
			t.Errorf("it took %s", took)
		}
		kept := 0
		for _, held := range s.holds {
			kept += len(held)
		}
		if kept > 4*keepers*len(blobs) {
			t.Errorf("%d copies were kept", kept)
		}
	})
}

func TestFaultsCostOnlyMoreCopies(t *testing.T) {
	for name, each := range map[string]struct {
		*site
		mostCopies, notes int
		apart             []int
	}{
		"two networks":             {&site{reaches: func(from, to int) bool { return from%2 == to%2 }}, 2, 1, nil},
		"firewalls everywhere":     {&site{reaches: func(_, _ int) bool { return false }}, 12, 1, nil},
		"a unit that is not there": {&site{reaches: always, failing: map[string]int{"3 begin": 1}}, 1, 1, []int{3}},
		"a full disk":              {&site{reaches: always, failing: map[string]int{"4 take": 71, "4 copy": 71}}, 1, 0, []int{4}},
	} {
		for seed := range uint64(10) {
			synctest.Test(t, func(t *testing.T) {
				each.sent, each.site.notes = 0, 0
				apart, err := each.spread(t, 12, 5*time.Second, rand.New(rand.NewPCG(seed, 0)))
				if each.sent > each.mostCopies*len(blobs) || each.site.notes != each.notes || !slices.Equal(apart, each.apart) || err != nil {
					t.Errorf("%s, seed %d: %d sent, %d notes, %v left out, error %v", name, seed, each.sent, each.site.notes, apart, err)
				}
			})
		}
	}
}

func TestAHostThatGivesNothingIsPassedOver(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			s := &site{reaches: func(_, to int) bool { return to%3 != 0 }}
			if apart, err := s.spread(t, 12, 5*time.Second, rand.New(rand.NewPCG(seed, 0))); len(apart) > 0 || err != nil || s.sent > 6*len(blobs) {
				t.Errorf("seed %d: %d sent, %v left out, error %v", seed, s.sent, apart, err)
			}
		})
	}
}

func TestALostConnectionFailsOnlyItsHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{reaches: always, failing: map[string]int{"2 take": -1, "2 copy": -1}}
		if apart, err := s.spread(t, 5, 1, rand.New(rand.NewPCG(1, 0))); !slices.Equal(apart, []int{2}) || !remote.IsLost(err) || s.sent != len(blobs) {
			t.Errorf("%d sent, %v left out, error %v", s.sent, apart, err)
		}
	})
}
