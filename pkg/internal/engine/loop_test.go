package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/fake"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// loop runs Change on fake hosts, with plans that the test makes up.
type loop struct {
	Command
	hosts    map[string]remote.Runner
	proposal Proposal
	options  Options
	stop     context.CancelCauseFunc

	mutex sync.Mutex
	// locks ends each lock that is held, by host.
	locks  map[string]context.CancelFunc
	events []string
}

// inLoop has a false clock, so that no wait takes any time.
func inLoop(t *testing.T, test func(*testing.T, *loop)) {
	file := filepath.Join(t.TempDir(), "hosts.ini")
	written := os.WriteFile(file, []byte("[kube_control_plane]\ncp[1:3]\n[etcd]\ncp[1:3]\n[kube_node]\nw1\n"), 0o644)
	inventory, err := resolve.Read(t.Context(), resolve.Options{Sources: []string{file}})
	if err = errors.Join(written, err); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		l := &loop{hosts: map[string]remote.Runner{}, locks: map[string]context.CancelFunc{}}
		l.Command = Command{Fleet: observe.NewFleet(inventory, nil, 10, nil), Emit: func(event.Event) {}, Holder: "this run"}
		l.proposal.Seen = &observe.Snapshot{
			Site: &facts.Site{Hosts: map[string]*facts.Host{}}, Inventory: inventory, Runners: l.hosts, Access: fake.NewAPI().Access(),
			Machines: map[string]*spec.Machine{},
		}
		for _, name := range inventory.Names() {
			l.hosts[name] = fake.NewHost(name).On("lock", l.lock(name)).On("redial", fake.Says(""))
			l.proposal.Seen.Hosts[name] = &facts.Host{}
			l.proposal.Seen.Machines[name], _ = inventory.Machine(name)
		}
		l.options = Options{Show: func(*Proposal) {}, ShowStage: func(*Proposal) {}}
		l.options.Stop, l.stop = context.WithCancelCause(t.Context())
		test(t, l)
		same(t, "locks at the end", l.held(), 0)
	})
}

type proposing func() *Proposal

func (p proposing) Propose(context.Context, Command) (*Proposal, error) { return p(), nil }

func (l *loop) lock(host string) fake.Reply {
	return func(ctx context.Context, command remote.Command) (string, error) {
		ctx, end := context.WithCancel(ctx)
		l.mutex.Lock()
		l.locks[host] = end
		l.mutex.Unlock()
		fmt.Fprintln(command.Stdout, "held")
		go func() {
			_, _ = io.Copy(io.Discard, command.Stdin)
			end()
		}()
		<-ctx.Done()
		l.mutex.Lock()
		defer l.mutex.Unlock()
		delete(l.locks, host)
		return "", nil
	}
}

func (l *loop) held() int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.locks)
}

func (l *loop) endLocks() {
	l.mutex.Lock()
	for _, end := range l.locks {
		end()
	}
	l.mutex.Unlock()
	time.Sleep(time.Second)
}

func (l *loop) note(what string) {
	l.events = append(l.events, fmt.Sprintf("%s with %d locks", what, l.held()))
}

// step is one on w1, which does that and then fails with the first of the errors that it has not used.
func (l *loop) step(name string, do func(), failures ...error) step.Step {
	return step.Step{Name: name, Host: "w1", Provides: []step.Condition{{State: name}}, Run: func(context.Context, *step.Job) (err error) {
		if l.note(name); do != nil {
			do()
		}
		if len(failures) > 0 {
			err, failures = failures[0], failures[1:]
		}
		return err
	}}
}

// looks is an operation that calls during with the number of each look.
func (l *loop) looks(during func(look int, proposal *Proposal), plan ...step.Step) Operation {
	looks := 0
	return proposing(func() *Proposal {
		proposal := l.proposal
		l.note("look")
		if proposal.steps, looks = slices.Clone(plan), looks+1; during != nil {
			during(looks, &proposal)
		}
		return &proposal
	})
}

func (l *loop) expect(t *testing.T, operation Operation, code int, id string, events ...string) {
	t.Helper()
	_, err := Change(t.Context(), l.Command, operation, l.options)
	if fail.ExitCode(err) != code || id != "" && !fail.Is(err, id) {
		t.Errorf("want exit code %d with %q, got %d: %v", code, id, fail.ExitCode(err), err)
	}
	same(t, "events", l.events, events)
}

const firstLook, lockedLook = "look with 0 locks", "look with 4 locks"

func TestAChangeIsPlannedAgainUnderTheLock(t *testing.T) {
	inLoop(t, func(t *testing.T, l *loop) {
		l.expect(t, l.looks(nil, l.step("work", nil)), 0, "", firstLook, lockedLook, "work with 4 locks")
	})
}

func TestAnAgreedPlanThatHasChangedDoesNotRun(t *testing.T) {
	inLoop(t, func(t *testing.T, l *loop) {
		l.options.Confirm = func(*Proposal) error { return nil }
		renames := func(look int, proposal *Proposal) { proposal.steps[0].Title = fmt.Sprint(look) }
		l.expect(t, l.looks(renames, l.step("work", nil)), 3, "plan-stale", firstLook, lockedLook)
	})
}

func TestAnotherRunKeepsThisOneOut(t *testing.T) {
	inLoop(t, func(t *testing.T, l *loop) {
		l.hosts["cp2"] = fake.NewHost("cp2").On("lock", fake.Fails(&remote.ExitError{Code: 75, Stderr: "another run"}))
		l.expect(t, l.looks(nil, l.step("work", nil)), 5, "locked", firstLook)
	})
}

func TestALockThatEndsDuringTheSecondLookIsTakenAgain(t *testing.T) {
	inLoop(t, func(t *testing.T, l *loop) {
		once := func(look int, _ *Proposal) {
			if look == 2 {
				l.endLocks()
			}
		}
		l.expect(t, l.looks(once, l.step("work", nil)), 0, "", firstLook, lockedLook, lockedLook, "work with 4 locks")
	})
	inLoop(t, func(t *testing.T, l *loop) {
		always := func(int, *Proposal) { l.endLocks() }
		l.expect(t, l.looks(always, l.step("work", nil)), 3, "lock-lost", firstLook, lockedLook, lockedLook, lockedLook, lockedLook)
	})
}

func TestNoStepStartsOnceTheLockIsLost(t *testing.T) {
	inLoop(t, func(t *testing.T, l *loop) {
		first, second := l.step("first", sync.OnceFunc(l.endLocks)), l.step("second", nil)
		second.Requires = first.Provides
		l.expect(t, l.looks(nil, first, second), 0, "",
			firstLook, lockedLook, "first with 4 locks", firstLook, lockedLook, "first with 4 locks", "second with 4 locks")
	})
}

func TestADroppedConnectionIsDialledAndPlannedAgain(t *testing.T) {
	const work = "work with 4 locks"
	lost := &step.Timeout{What: "the kubelet", Last: remote.ErrLost}
	inLoop(t, func(t *testing.T, l *loop) {
		l.expect(t, l.looks(nil, l.step("work", nil, lost)), 0, "", firstLook, lockedLook, work, lockedLook, work)
	})
	inLoop(t, func(t *testing.T, l *loop) {
		l.hosts["w1"].(*fake.Host).On("redial", fake.Fails(remote.ErrLost))
		l.expect(t, l.looks(nil, l.step("work", nil, lost)), 1, "", firstLook, lockedLook, work)
	})
	inLoop(t, func(t *testing.T, l *loop) {
		l.expect(t, l.looks(nil, l.step("work", nil, errors.New("no connection's fault"))), 1, "", firstLook, lockedLook, work)
	})
}

func TestASignalDoesNotLeaveTheClusterDown(t *testing.T) {
	for leavesDown, events := range map[bool][]string{false: {lockedLook}, true: {lockedLook, "start with 4 locks"}} {
		inLoop(t, func(t *testing.T, l *loop) {
			start := l.looks(nil, l.step("start", nil))
			stages := func(_ int, proposal *Proposal) {
				proposal.LeavesDown, proposal.Then = leavesDown, []Stage{{Operation: start}}
			}
			swap := l.step("swap", func() { l.stop(errors.New("interrupted")) })
			l.expect(t, l.looks(stages, swap), 2-len(events), "", append([]string{firstLook, lockedLook, "swap with 4 locks"}, events...)...)
		})
	}
}

func TestATimeoutCutsOffAllButAChangeThatHasBegun(t *testing.T) {
	inLoop(t, func(t *testing.T, l *loop) {
		overdue, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		l.options.Stop, l.options.Overdue = overdue, overdue
		lasts := func(name string, changes bool) step.Step {
			return step.Step{Name: name, Host: "w1", Run: func(ctx context.Context, job *step.Job) error {
				if changes {
					job.Finishing()
				}
				select {
				case <-time.After(time.Hour):
					l.note(name + " has ended")
				case <-ctx.Done():
					l.note(name + " was cut off")
				}
				return ctx.Err()
			}}
		}
		l.expect(t, l.looks(nil, lasts("download", false), lasts("restart", true)), 1, "",
			firstLook, lockedLook, "download was cut off with 4 locks", "restart has ended with 4 locks")
	})
}

func TestTheEndOfTheWindowDoesNotLeaveProvisionalSettings(t *testing.T) {
	for provisional, events := range map[bool][]string{false: nil, true: {lockedLook, "settle with 4 locks"}} {
		inLoop(t, func(t *testing.T, l *loop) {
			l.options.PauseAt = time.Now().Add(time.Minute)
			settle := l.step("settle", nil)
			settle.Opens = true
			stages := func(_ int, proposal *Proposal) {
				proposal.Provisional, proposal.Then = provisional, []Stage{{Operation: l.looks(nil, settle)}, {Operation: l.looks(nil, l.step("more", nil))}}
			}
			slow := l.step("slow", func() { time.Sleep(2 * time.Minute) })
			l.expect(t, l.looks(stages, slow), 6, "", append([]string{firstLook, lockedLook, "slow with 4 locks"}, events...)...)
		})
	}
}

func TestAPanicStillCleansUp(t *testing.T) {
	inLoop(t, func(t *testing.T, l *loop) {
		tidy := l.step("tidy", nil)
		tidy.Cleanup = true
		l.expect(t, l.looks(nil, l.step("work", func() { panic("a bug") }), tidy), 1, "bug", firstLook, lockedLook, "work with 4 locks", "tidy with 4 locks")
	})
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestAStagesOwnStagesComeBeforeThoseListedEarlier(t *testing.T) {
	inLoop(t, func(t *testing.T, l *loop) {
		then := func(operations ...Operation) func(int, *Proposal) {
			return func(_ int, proposal *Proposal) {
				proposal.Then = lists.Map(operations, func(each Operation) Stage { return Stage{Operation: each} })
			}
		}
		batches := l.looks(then(l.looks(nil, l.step("batch", nil))))
		first := l.looks(then(batches, l.looks(nil, l.step("finish", nil))), l.step("prepare", nil))
		l.expect(t, first, 0, "", firstLook, lockedLook, "prepare with 4 locks", lockedLook, lockedLook, "batch with 4 locks", lockedLook, "finish with 4 locks")
	})
}

func TestWhatAnEarlierStageLeftUndoneIsNoSuccess(t *testing.T) {
	inLoop(t, func(t *testing.T, l *loop) {
		last := l.looks(nil)
		incomplete := func(_ int, proposal *Proposal) {
			proposal.Then, proposal.Incomplete = []Stage{{Operation: last}}, &fail.Problem{Kind: fail.Pending, ID: "host-left-out"}
		}
		l.expect(t, l.looks(incomplete, l.step("work", nil)), 4, "host-left-out", firstLook, lockedLook, "work with 4 locks", lockedLook)
	})
}
