// Package observe reads the hosts and the API into a Snapshot, which nobody changes afterwards.
package observe

import (
	"context"
	"slices"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Fleet is one command's connections to its hosts.
type Fleet struct {
	Inventory *resolve.Inventory
	// Connect logs in to a host.
	Connect func(context.Context, remote.Target) (remote.Runner, error)
	// Forks is how many hosts are worked on at once.
	Forks int
	// Waived are the ids of --ignore-check.
	Waived []string

	mutex   sync.Mutex
	runners map[string]remote.Runner
	// failures are remembered, so that a host that has never answered costs its timeout only once.
	failures map[string]error
	// newHostKeys are the fingerprints that the user has confirmed, by host.
	newHostKeys map[string]string
	latest      *Snapshot
}

// NewFleet returns a fleet with no open connections. Each host is dialled when it is first read.
func NewFleet(inv *resolve.Inventory, connect func(context.Context, remote.Target) (remote.Runner, error), forks int, waived []string) *Fleet {
	return &Fleet{
		Inventory: inv, Connect: connect, Forks: forks, Waived: waived,
		runners: map[string]remote.Runner{}, failures: map[string]error{}, newHostKeys: map[string]string{},
		latest: &Snapshot{Site: &facts.Site{}, Inventory: inv},
	}
}

// Latest is the last snapshot that was made. It tells why an operation was refused, even one that gave no proposal.
func (f *Fleet) Latest() *Snapshot { return f.latest }

// Waives reports whether --ignore-check names the id.
func (f *Fleet) Waives(id string) bool { return slices.Contains(f.Waived, id) }

// TrustHostKey has the next connection to a host accept this key in place of the known one.
func (f *Fleet) TrustHostKey(name, fingerprint string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.newHostKeys[name] != fingerprint {
		f.newHostKeys[name] = fingerprint
		delete(f.failures, name)
	}
}

// Visit is one look at one host.
type Visit struct {
	Machine *spec.Machine
	Runner  remote.Runner
	Seen    *facts.Host
	Err     error
}

// Visit reads a host, which need not be in the inventory.
func (f *Fleet) Visit(ctx context.Context, machine *spec.Machine) Visit {
	visit := Visit{Machine: machine}
	visit.Runner, visit.Err = f.login(ctx, machine)
	if visit.Err == nil {
		visit.Seen, visit.Err = probe.Host(ctx, visit.Runner, machine)
	}
	return visit
}

// visitListed reads hosts of the inventory, several at once.
func (f *Fleet) visitListed(ctx context.Context, names []string) []Visit {
	return lists.InParallel(f.Forks, names, func(name string) Visit {
		machine, err := f.Inventory.Machine(name)
		if err != nil {
			return Visit{Machine: machine, Err: err}
		}
		return f.Visit(ctx, machine)
	})
}

func (f *Fleet) login(ctx context.Context, machine *spec.Machine) (remote.Runner, error) {
	target := targetOf(&machine.Login)
	f.mutex.Lock()
	target.NewHostKey = f.newHostKeys[machine.Name]
	err := f.failures[machine.Name]
	f.mutex.Unlock()
	if err != nil {
		return nil, err
	}
	runner, err := f.Connect(ctx, *target)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if err == nil {
		f.runners[machine.Name] = runner
	} else if f.runners[machine.Name] == nil {
		f.failures[machine.Name] = err
	}
	return runner, err
}

func targetOf(login *spec.Login) *remote.Target {
	if login == nil {
		return nil
	}
	return &remote.Target{
		Name: login.Name, Address: login.Address, Port: login.Port, User: login.User, Password: login.Password, KeyFile: login.KeyFile,
		SSHArgs: login.SSHArgs, Local: login.Local, BecomePassword: login.BecomePassword, Bastion: targetOf(login.Bastion),
	}
}
