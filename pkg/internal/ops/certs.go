package ops

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Certificate is one row of `certs check`. Its JSON is a contract with scripts.
type Certificate struct {
	Host string `json:"host"`
	// Name is a path, or a server with its port.
	Name    string    `json:"name"`
	Served  bool      `json:"served"`
	CA      bool      `json:"ca"`
	Expires time.Time `json:"expires,omitzero"`
	// State is ok, expiring or expired. A server may also be stale, which shows another certificate than its file has, or down.
	State string `json:"state"`
}

func stateOf(certificate facts.Certificate, now time.Time) string {
	switch {
	case now.After(certificate.Expires):
		return "expired"
	case certificate.Lapsing(now):
		return "expiring"
	}
	return "ok"
}

// lapsing is the problem with the host's first certificate to expire, or nil.
func lapsing(name string, seen *facts.Host) *fail.Problem {
	first, found := seen.FirstToExpire()
	if !found {
		return nil
	}
	state := stateOf(first, time.Now().Add(seen.ClockOffset))
	if state == "ok" {
		return nil
	}
	problem := &fail.Problem{
		Kind: fail.Refused, ID: "certificates-" + state, Host: name,
		Cause: "its certificates are valid only until " + first.Expires.UTC().Format(time.DateOnly), Next: "Run `kubejet certs renew`.",
	}
	if first.CA {
		problem.Cause, problem.Next = "the CA "+first.Path+" is valid only until "+first.Expires.UTC().Format(time.DateOnly), "kubejet cannot renew a CA. Call the third line."
	}
	return problem
}

// expiring are the warnings that every command gives.
func expiring(site *facts.Site) (warnings []*fail.Problem) {
	if site == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(site.Hosts)) {
		if problem := lapsing(name, site.Hosts[name]); problem != nil && preflight.Stranger(site, name) == nil {
			warnings = append(warnings, problem)
		}
	}
	return warnings
}

// expired is the problem of the first of these hosts whose certificates have lapsed, or nil.
func expired(site *facts.Site, names []string) *fail.Problem {
	for _, problem := range expiring(site) {
		if problem.ID == "certificates-expired" && slices.Contains(names, problem.Host) {
			return problem
		}
	}
	return nil
}

// members surveys the hosts of --limit, with or without the API, and makes targets of those that belong to the cluster.
func (s *Session) members(ctx context.Context) (*Proposal, error) {
	names, err := s.Inventory.Limit(s.Limit)
	if err != nil {
		return nil, err
	}
	site, err := s.surveyInstalled(ctx, s.withCore(names))
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	scope, err := s.scope(site, s.Inventory.Resolver(site, true).WithControlPlanes(), s.joined(site, names))
	proposal := &Proposal{Identity: site.Identity(), Scope: scope}
	proposal.Add(unreachable(site, func(name string) bool { return s.Limit != "" && slices.Contains(names, name) }))
	proposal.Incomplete = notReached(site, names, "Once it is back, run the same command with --limit for it.")
	return proposal, fail.Default(fail.Usage, err)
}

// CheckCertificates lists the certificates on the hosts, and those that their servers show. It is not well if it is not sure of all.
func (s *Session) CheckCertificates(ctx context.Context) (rows []Certificate, well bool, err error) {
	s.Emit(event.Event{Kind: event.Phase, Text: "Reading the hosts"})
	proposal, err := s.members(ctx)
	if proposal == nil {
		return nil, false, err
	}
	// A broken setting costs nothing here.
	rows = s.certificates(ctx, proposal.Scope)
	s.warn(slices.Concat(proposal.Refusals, proposal.Warnings, expiring(proposal.Scope.Site)))
	return rows, len(rows) > 0 && proposal.Incomplete == nil && !slices.ContainsFunc(rows, func(row Certificate) bool { return row.State != "ok" }), nil
}

func (s *Session) certificates(ctx context.Context, scope converge.Scope) []Certificate {
	hosts := scope.TargetHosts()
	rows := make([][]Certificate, len(hosts))
	forEach(s.Forks, hosts, func(i int, t converge.Target) {
		for _, file := range t.Seen.Certificates {
			rows[i] = append(rows[i], Certificate{Host: t.Name, Name: file.Path, CA: file.CA, Expires: file.Expires, State: stateOf(file, t.Now())})
		}
		for _, server := range serversOf(t) {
			rows[i] = append(rows[i], s.served(ctx, t, server))
		}
	})
	return slices.Concat(rows...)
}

// server is a program that shows a certificate.
type server struct {
	name, file string
	port       int
}

func serversOf(t converge.Target) (servers []server) {
	if t.ControlPlane {
		servers = append(servers, server{spec.APIServer, spec.PKIDir + "/apiserver.crt", t.APIPort})
	}
	if file := spec.PKIDir + "/etcd/server.crt"; t.RunsEtcd() {
		if t.Cluster.Etcd.OnHost {
			file = spec.EtcdCertDir + "/member-" + t.Name + ".pem"
		}
		servers = append(servers, server{spec.Etcd, file, spec.EtcdClientPort})
	}
	if file := spec.KubeletDir + "/pki/kubelet.crt"; !t.Dedicated() {
		if t.Kubelet.SignedByCluster {
			file = spec.KubeletServerPEM
		}
		servers = append(servers, server{"kubelet", file, spec.KubeletPort})
	}
	return servers
}

func (s *Session) served(ctx context.Context, t converge.Target, by server) Certificate {
	row := Certificate{Host: t.Name, Name: fmt.Sprintf("%s on port %d", by.name, by.port), Served: true, State: "down"}
	shown, err := probe.Served(ctx, s.hosts[t.Name], netip.AddrPortFrom(t.Address, uint16(by.port)))
	if err != nil {
		return row
	}
	row.Expires, row.State = shown.Expires, stateOf(shown, t.Now())
	// The server may be set to use another file than the usual one.
	inAFile := slices.ContainsFunc(t.Seen.Certificates, func(file facts.Certificate) bool { return bytes.Equal(file.DER, shown.DER) })
	if _, found := t.Seen.Certificate(by.file); found && row.State == "ok" && !inAFile {
		row.State = "stale"
	}
	return row
}
