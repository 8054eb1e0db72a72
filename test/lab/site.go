// Package lab drives the test lab from Go: real hosts on a closed network, with a mirror.
// The scripts beside it do the work, and docs/lab.md is the manual. It needs root.
package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	// Operator is the address of the workstation, and of the mirror.
	Operator = "10.77.0.1"
	// Registry is the mirror's image registry, which speaks plain HTTP.
	Registry = Operator + ":5000"
	// FileServer is the URL of the mirror's file server.
	FileServer = "http://" + Operator + ":8080"
	// BusyboxImage has a shell, wget, nslookup and httpd, for test workloads.
	BusyboxImage = Registry + "/busybox:lab"
	// Netns is the operator's network namespace, in a running lab.
	Netns = "/run/netns/kubejet-lab"

	liveDir  = "/run/kubejet-lab"
	lockFile = "/run/kubejet-lab.lock"
)

// Site is the running lab. A machine has at most one.
type Site struct {
	scripts string
	lock    *flock.Flock
	// renumbered holds the numbers that Renumber has given, by the host's name.
	renumbered sync.Map
}

// Start waits until no other program holds the lab, builds what is missing, and starts a site with no
// hosts. A lab that is already up, from a killed run or a demo, is destroyed.
func Start(ctx context.Context) (*Site, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("the lab needs root: run this through sudo")
	}
	scripts, err := findScripts()
	if err != nil {
		return nil, err
	}
	site := &Site{scripts: scripts, lock: flock.New(lockFile)}
	if err := site.takeLock(ctx); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lockFile, err)
	}
	if err := site.restart(ctx); err != nil {
		return nil, errors.Join(err, site.Close())
	}
	return site, nil
}

func (s *Site) takeLock(ctx context.Context) error {
	if locked, err := s.lock.TryLock(); locked || err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "lab: waiting for the program that holds", lockFile)
	_, err := s.lock.TryLockContext(ctx, 200*time.Millisecond)
	return err
}

func (s *Site) restart(ctx context.Context) error {
	if err := s.call(ctx, "site", "down"); err != nil {
		return err
	}
	up := s.Script(ctx, "site", "up")
	up.Stderr = os.Stderr // The first build takes minutes, and should not look like a hang.
	_, err := capture(ctx, up, "site up")
	return err
}

// Close destroys every host, stops the site and frees the lab. A second call does nothing.
func (s *Site) Close() error {
	if !s.lock.Locked() {
		return nil
	}
	return errors.Join(s.call(context.Background(), "site", "down"), s.lock.Unlock())
}

// Clear destroys every host.
func (s *Site) Clear(ctx context.Context) error {
	s.renumbered.Clear()
	return s.call(ctx, "site", "clear")
}

// Command returns a command that runs as the operator, with no proxy variables. The process is the
// program itself, so signals reach it.
func (s *Site) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{"--net=" + Netns, "--", program}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasSuffix(strings.ToLower(name), "_proxy")
	})
	return cmd
}
