// Package sim simulates a site for tests: hosts that answer kubejet's scripts, an API server and etcd.
//
// A host is a set of files, and each script changes them as the real one would. So a test can install a cluster,
// look at it again and go on, in a fraction of a second. Nothing opens a socket, so it works on the false clock of testing/synctest.
package sim

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/fake"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// Site is the hosts and what runs on them.
type Site struct {
	API *fake.API
	// Metrics are what every API server reports.
	Metrics string
	// EtcdErrors are in every member's status, and with EtcdRefusal none gives it.
	EtcdErrors  []string
	EtcdRefusal error
	// mutex guards all of the site, since steps run in parallel.
	mutex   sync.Mutex
	hosts   map[string]*Host
	members facts.EtcdMembers
	calls   []Call

	// One CA and one certificate stand for all that kubeadm would make.
	ca      *pki.Authority
	leaf    pki.Pair
	servers *listener
	scratch string
}

// Call is a command that a host has run, or a request that has changed an object. Host is "" for a request.
type Call struct {
	Host, Name string
	Args       []string
	Input      []byte
}

// New is a site of blank hosts. Their names are cp1 and on, w1 and on, and etcd1 and on.
func New(t *testing.T, names ...string) *Site {
	t.Helper()
	s := &Site{API: fake.NewAPI(), hosts: map[string]*Host{}, scratch: t.TempDir()}
	s.API.Reconcile = rollOut
	year := 365 * 24 * time.Hour
	s.ca = must(pki.Parse(must(pki.NewAuthority(pki.Request{CommonName: "kubernetes", Now: time.Now(), Life: 10 * year}))))
	certified := []string{kube.ServerName, "127.0.0.1", "localhost"}
	for number := 1; number <= 9; number++ {
		certified = append(certified, Address(fmt.Sprint("cp", number)).String())
	}
	s.leaf = must(s.ca.Issue(pki.Request{CommonName: "all", Names: certified, Server: true, Client: true, Now: time.Now(), Life: year}))
	for _, name := range names {
		s.Blank(name)
	}
	s.serve(t)
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Address is 192.0.2.11 for cp1, 192.0.2.21 for w1 and 192.0.2.31 for etcd1.
func Address(name string) netip.Addr {
	role := strings.TrimRight(name, "0123456789")
	last := map[string]byte{"cp": 10, "w": 20, "etcd": 30}[role] + name[len(role)] - '0'
	return netip.AddrFrom4([4]byte{192, 0, 2, last})
}

// Host is nil for one that is switched off.
func (s *Site) Host(name string) *Host {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.hosts[name]
}

// Blank adds a host, or reinstalls one.
func (s *Site) Blank(name string) *Host {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.hosts[name] = newHost(s, name)
	return s.hosts[name]
}

// SwitchOff makes a host unreachable, and its Node NotReady.
func (s *Site) SwitchOff(name string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.hosts, name)
	s.API.Edit("nodes", name, func(node *kube.Object) {
		node.Object["status"].(map[string]any)["conditions"] = []any{map[string]any{"type": "Ready", "status": "Unknown"}}
	})
}

// Connect logs in to a host.
func (s *Site) Connect(_ context.Context, target remote.Target) (remote.Runner, error) {
	if host := s.Host(target.Name); host != nil {
		return host, nil
	}
	return nil, &fail.Problem{ID: "ssh-unreachable", Host: target.Name, Cause: "it does not answer"}
}

// Calls are those since it was last asked.
func (s *Site) Calls() []Call {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	calls := s.calls
	s.calls = nil
	return calls
}

// rollOut plays the controllers of workloads, whose pods are all ready at once.
func rollOut(object *kube.Object) {
	switch object.GetKind() {
	case "Deployment":
		object.Object["status"] = map[string]any{"replicas": int64(9), "updatedReplicas": int64(9), "readyReplicas": int64(9), "availableReplicas": int64(9)}
	case "DaemonSet":
		object.Object["status"] = map[string]any{"desiredNumberScheduled": int64(9), "updatedNumberScheduled": int64(9), "numberReady": int64(9), "numberAvailable": int64(9)}
	}
}
