package preflight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	portID = "port-blocked"
	// dialLimit is long enough for a connection to succeed after two lost packets.
	dialLimit = 4 * time.Second
)

// passage is a connection that the cluster will need.
type passage struct {
	from string
	to   converge.Target
	port int
}

func (p passage) key() string { return fmt.Sprint(p.from, " ", p.to.Name, " ", p.port) }

// passages lists the connections to test: those between each new host and the control planes and etcd hosts, in both directions. Other workers
// play no part in a join.
func passages(s converge.Scope) (needed []passage) {
	api, seen := s.Cluster.API, map[string]bool{}
	add := func(from, to converge.Target, ports ...int) {
		for _, port := range ports {
			// Skip a new host whose firewall this run will open, since it still blocks the ports now.
			opensLater := to.Fresh() && (to.ManagesFirewalld() || to.ManagesUFW())
			if each := (passage{from.Name, to, port}); from.Name != to.Name && !opensLater && (untouched(to) || serves(to, port)) && !seen[each.key()] {
				needed, seen[each.key()] = append(needed, each), true
			}
		}
	}
	controlPlanes := s.ControlPlanes()
	for _, t := range s.Targets {
		if !t.Fresh() {
			continue
		}
		for _, controlPlane := range controlPlanes {
			add(controlPlane, t, spec.KubeletPort)
			if t.ControlPlane {
				add(controlPlane, t, api.Port)
			}
			// This is needed even with a balancer, since the "kubernetes" Service leads straight to the control planes.
			add(t, controlPlane, api.Port)
		}
	}
	isNew := func(t converge.Target) bool {
		return t.Seen.Blank() && slices.ContainsFunc(s.TargetHosts(), func(other converge.Target) bool { return other.Name == t.Name })
	}
	for _, member := range s.EtcdHosts() {
		for _, client := range slices.Concat(controlPlanes, s.EtcdHosts()) {
			if isNew(member) || isNew(client) {
				add(client, member, spec.EtcdClientPort)
			}
			if (isNew(member) || isNew(client)) && client.RunsEtcd() {
				add(client, member, spec.EtcdPeerPort)
			}
		}
	}
	return needed
}

func untouched(t converge.Target) bool {
	return t.Seen.Stage.BeforeKubeadm() && t.Seen.Tools["systemd-socket-activate"] && t.Seen.Text(spec.EtcdEnv) == ""
}

func serves(t converge.Target, port int) bool {
	if port == spec.EtcdClientPort || port == spec.EtcdPeerPort {
		return t.Seen.Health.Etcd
	}
	return t.ControlPlane && t.Seen.Health.API && port != spec.KubeletPort
}

// NeedsPorts reports whether Ports has anything to try.
func NeedsPorts(s converge.Scope) bool { return len(passages(s)) > 0 }

// Ports tests the needed ports with real connections between the hosts. Where nothing listens yet, systemd-socket-activate listens during the
// test.
func Ports(ctx context.Context, s converge.Scope, env step.Env, waived []string) (findings Findings) {
	byTarget := map[string][]passage{}
	for _, each := range passages(s) {
		byTarget[each.to.Name] = append(byTarget[each.to.Name], each)
	}
	var mutex sync.Mutex
	var group errgroup.Group
	// The test of each host dials from a control plane, which may use one of that control plane's ten SSH sessions.
	group.SetLimit(6)
	blocked := map[string]*finding{}
	for name, incoming := range byTarget {
		group.Go(func() error {
			found := tryPassages(ctx, env, incoming)
			mutex.Lock()
			defer mutex.Unlock()
			blocked[name] = found
			return nil
		})
	}
	_ = group.Wait() // the trials report through blocked
	for _, t := range s.Hosts() {
		if ctx.Err() == nil {
			findings.report(portID, t.Name, blocked[t.Name], waived)
		}
	}
	return findings
}

// tryPassages tests the connections that lead to one host, and returns a finding if any is blocked.
func tryPassages(ctx context.Context, env step.Env, incoming []passage) *finding {
	to := incoming[0].to
	if untouched(to) {
		stop, err := listen(ctx, env.Hosts[to.Name], incoming)
		defer stop()
		// The port-in-use check reports a port that is already taken.
		if err != nil {
			return nil
		}
	}
	failures := make([]string, len(incoming))
	var dials errgroup.Group
	dials.SetLimit(4 * parallelRequests)
	for i, each := range incoming {
		dials.Go(func() error {
			if why := dial(ctx, env.Hosts[each.from], each); why != "" {
				failures[i] = fmt.Sprintf("%s cannot reach its TCP port %d (%s)", each.from, each.port, why)
			}
			return nil
		})
	}
	_ = dials.Wait() // the dials report through failures
	if failures = lists.NonZero(failures); len(failures) == 0 {
		return nil
	}
	next := "Allow these connections in the firewalls of both hosts and of the network between them."
	if to.Seen.RunsFirewalld() {
		next += " With kubejet_manage_firewalld: true, kubejet opens this host's firewalld."
	}
	if to.Seen.Firewall.UFW {
		next += " With kubejet_manage_ufw: true, kubejet opens this host's ufw."
	}
	return &finding{strings.Join(failures, "; "), next}
}

func dial(ctx context.Context, from remote.Runner, each passage) (whyNot string) {
	// Only the API is dialled at the host's access address. The kubelet and etcd advertise the node address.
	address := each.to.Address
	if each.port == each.to.Cluster.API.Port {
		address = each.to.AccessAddress
	}
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	connection, err := from.Dial(ctx, "tcp", netip.AddrPortFrom(address, uint16(each.port)).String())
	switch {
	case err == nil:
		connection.Close()
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return "no answer"
	case fail.List(err)[0].ID != "":
		return "" // the host could not even try, which says nothing of the port
	}
	return "rejected"
}

// listen has the host listen on the connections' ports, and returns once it does. stop returns once the host has released the ports.
func listen(ctx context.Context, host remote.Runner, incoming []passage) (stop func(), err error) {
	var args []string
	for _, each := range incoming {
		if port := strconv.Itoa(each.port); !slices.Contains(args, port) {
			args = append(args, port)
		}
	}
	input, hold := io.Pipe()
	output, report := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, err := host.Run(ctx, remote.Command{Name: "listen", Script: render.Script("listen"), Args: args, Stdin: input, Stdout: report})
		report.CloseWithError(err)
	}()
	_, err = io.ReadFull(output, make([]byte, len("listening\n")))
	return func() {
		hold.Close()
		output.Close()
		<-ended
	}, err
}
