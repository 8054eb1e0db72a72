package lock_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lock"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const isolated = "KUBEJET_TEST_ISOLATED"

// TestMain runs the tests as root with a /run of their own, so that they never take this machine's real lock.
func TestMain(m *testing.M) {
	if os.Getenv(isolated) != "" {
		if err := syscall.Mount("tmpfs", "/run", "tmpfs", 0, ""); err != nil {
			fmt.Println("skipped: cannot mount a private /run:", err)
			return
		}
		os.Exit(m.Run())
	}
	child := exec.Command("/proc/self/exe", os.Args[1:]...)
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), isolated+"=1"), os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Getuid() != 0 {
		child.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		child.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		child.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	if err := child.Start(); err != nil {
		fmt.Println("skipped: no private mount namespace:", err)
		return
	}
	if child.Wait() != nil {
		os.Exit(1)
	}
}

// connect gives this machine as one run sees it.
func connect(t *testing.T) []remote.Runner { return connectAs(t, "cp1") }

func connectAs(t *testing.T, name string) []remote.Runner {
	t.Helper()
	pool := remote.NewPool(remote.Options{})
	t.Cleanup(func() { pool.Close() })
	host, err := pool.Connect(t.Context(), remote.Target{Name: name, Local: true})
	if err != nil {
		t.Fatal(err)
	}
	return []remote.Runner{host}
}

func acquire(ctx context.Context, ordered, others []remote.Runner, holder string, lost func(string)) (*lock.Lock, error) {
	held := lock.New(holder, lost)
	if err := held.Extend(ctx, ordered, others); err != nil {
		held.Release()
		return nil, err
	}
	return held, nil
}

func neverLost(t *testing.T) func(string) {
	return func(host string) { t.Errorf("the lock on %s was lost", host) }
}

func TestSecondRunIsToldWhoHoldsIt(t *testing.T) {
	first := connect(t)
	second := connect(t)
	const holder = "`apply` by $USER's twin"
	ctx, cancel := context.WithCancel(t.Context())
	held, err := acquire(ctx, first, nil, holder, neverLost(t))
	// The clean-up of a cancelled run still needs the lock.
	if cancel(); err != nil {
		t.Fatal(err)
	}
	_, err = acquire(t.Context(), nil, second, "second", neverLost(t))
	if fail.ExitCode(err) != 5 || !strings.HasPrefix(err.Error(), "cp1: another run holds the lock: "+holder+"\n") {
		t.Errorf("got %v", err)
	}
	held.Release()
	if held, err = acquire(t.Context(), second, nil, "second", neverLost(t)); err != nil {
		t.Fatalf("not free after Release: %v", err)
	}
	held.Release()
}

func TestExactlyOneOfManyGetsThrough(t *testing.T) {
	locks, errs := make([]*lock.Lock, 5), make([]error, 5)
	var runs sync.WaitGroup
	for i := range locks {
		hosts := connect(t)
		runs.Go(func() { locks[i], errs[i] = acquire(t.Context(), hosts, nil, "run", neverLost(t)) })
	}
	runs.Wait()
	winners := 0
	for i, held := range locks {
		if held != nil {
			winners++
			held.Release()
		} else if !fail.Is(errs[i], "locked") {
			t.Error(errs[i])
		}
	}
	if winners != 1 {
		t.Errorf("%d runs got the lock", winners)
	}
}

func TestAHostIsGivenUpForItsRebootAndTakenAgain(t *testing.T) {
	hosts := connect(t)
	held, err := acquire(t.Context(), hosts, nil, "first", neverLost(t))
	if err != nil {
		t.Fatal(err)
	}
	defer held.Release()
	held.Drop("cp1")
	other, err := acquire(t.Context(), connect(t), nil, "second", neverLost(t))
	if err != nil {
		t.Fatal(err)
	}
	if err := held.Take(t.Context(), hosts[0]); !fail.Is(err, "locked") {
		t.Errorf("beside another run: got %v", err)
	}
	other.Release()
	if err := held.Take(t.Context(), hosts[0]); err != nil || !held.Holds("cp1") {
		t.Errorf("after it: got %v", err)
	}
}

func TestPartOfALockIsGivenBack(t *testing.T) {
	hosts := connect(t)
	twin := connectAs(t, "cp2")
	if _, err := acquire(t.Context(), hosts, twin, "first", neverLost(t)); !fail.Is(err, "locked") {
		t.Fatalf("got %v", err)
	}
	held, err := acquire(t.Context(), hosts, nil, "second", neverLost(t))
	if err != nil {
		t.Fatal(err)
	}
	held.Release()
}

func TestLossIsReportedAndFreesTheLock(t *testing.T) {
	hosts := connect(t)
	lost := make(chan string, 1)
	held, err := acquire(t.Context(), hosts, nil, "first", func(host string) { lost <- host })
	if err != nil {
		t.Fatal(err)
	}
	defer held.Release()
	content, _ := os.ReadFile(spec.LockFile)
	line, _, _ := strings.Cut(string(content), "\n")
	shell, _ := strconv.Atoi(line)
	group, err := syscall.Getpgid(shell)
	if err != nil || shell <= 1 || group == syscall.Getpgrp() {
		t.Fatalf("the lock file names no shell of its own: %q", content)
	}
	if err := syscall.Kill(-group, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if host := <-lost; host != "cp1" {
		t.Errorf("lost %s", host)
	}
	next, err := acquire(t.Context(), hosts, nil, "second", neverLost(t))
	if err != nil {
		t.Fatal(err)
	}
	next.Release()
}

// The probe and the relay tell a live holder by its descriptor, and a run that has come between by the lock's last use.
func TestOthersSeeThatItIsHeldAndThatItWas(t *testing.T) {
	hosts := connect(t)
	seen := func() *facts.Host {
		host, err := probe.Host(t.Context(), hosts[0], &spec.Machine{Name: "cp1", BinDir: t.TempDir()})
		if err != nil {
			t.Fatal(err)
		}
		return host
	}
	before := seen()
	held, err := acquire(t.Context(), hosts, nil, "first", neverLost(t))
	if err != nil {
		t.Fatal(err)
	}
	if found := held.LastUses()["cp1"]; found == "" || found != before.LockUsed {
		t.Errorf("the lock was last used %q, and the look before it had %q", found, before.LockUsed)
	}
	if holder := seen().LockHolder; holder != "first" {
		t.Errorf("the holder is seen as %q", holder)
	}
	held.Release()
	if after := seen(); after.LockHolder != "" || after.LockUsed == before.LockUsed {
		t.Errorf("after the run the holder is %q, and the last use %q", after.LockHolder, after.LockUsed)
	}
}
