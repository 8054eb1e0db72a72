package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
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
	if !found || stateOf(first, time.Now().Add(seen.ClockOffset)) == "ok" {
		return nil
	}
	problem := &fail.Problem{
		Kind: fail.Refused, ID: "certificates-" + stateOf(first, time.Now().Add(seen.ClockOffset)), Host: name,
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
	site, err := s.survey(ctx, s.withCore(names))
	if err == nil {
		err = s.requireInstalled(site)
	}
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	scope, err := s.scope(site, s.Inventory.Resolver(site, true).WithControlPlanes(), s.joined(site, names))
	proposal := &Proposal{Identity: site.Identity(), Scope: scope}
	proposal.Add(unreachable(site, func(name string) bool { return s.Limit != "" && slices.Contains(names, name) }))
	return proposal, fail.Default(fail.Usage, err)
}

// joined are those of the hosts that were reached and have become part of this cluster.
func (s *Session) joined(site *facts.Site, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		seen := site.Hosts[name]
		if seen == nil || preflight.Stranger(site, name) != nil {
			return true
		}
		if machine := s.machines[name]; machine.Dedicated() {
			return !seen.Present[machine.EtcdDir+"/member"] || seen.Text(spec.EtcdStart) != ""
		}
		return !seen.Joined()
	})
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
	return rows, len(rows) > 0 && len(proposal.Scope.Site.Unreachable) == 0 && !slices.ContainsFunc(rows, func(row Certificate) bool { return row.State != "ok" }), nil
}

func (s *Session) certificates(ctx context.Context, scope converge.Scope) []Certificate {
	hosts := scope.TargetHosts()
	rows := make([][]Certificate, len(hosts))
	var group errgroup.Group
	group.SetLimit(s.Forks)
	for i, t := range hosts {
		group.Go(func() error {
			for _, file := range t.Seen.Certificates {
				rows[i] = append(rows[i], Certificate{Host: t.Name, Name: file.Path, CA: file.CA, Expires: file.Expires, State: stateOf(file, t.Now())})
			}
			for _, server := range serversOf(t) {
				rows[i] = append(rows[i], s.served(ctx, t, server))
			}
			return nil
		})
	}
	_ = group.Wait() // failures are in the rows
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
	if file, found := t.Seen.Certificate(by.file); found && row.State == "ok" && (file.Serial != shown.Serial || !file.Expires.Equal(shown.Expires)) {
		row.State = "stale"
	}
	return row
}

// RenewCertificates proposes new certificates for all but the CAs. It needs no API.
func (s *Session) RenewCertificates(ctx context.Context) (*Proposal, error) {
	proposal, err := s.members(ctx)
	if err != nil {
		return nil, err
	}
	scope := proposal.Scope
	proposal.Add(preflight.Membership(scope))
	authority := kubeadm.Authority(scope)
	for _, t := range scope.TargetHosts() {
		if i := slices.IndexFunc(t.Seen.Certificates, func(c facts.Certificate) bool { return c.CA && t.Now().After(c.Expires) }); i >= 0 {
			proposal.Refuse(&fail.Problem{
				ID: "ca-expired", Host: t.Name, Cause: "the CA " + t.Seen.Certificates[i].Path + " has expired, so nothing that it signs would be valid",
				Next: "If the host's clock is right, call the third line: kubejet cannot renew a CA.",
			})
		}
		if t.ControlPlane {
			proposal.Plan = append(proposal.Plan, kubeadm.PlanRenewal(t)...)
		}
		if !t.Dedicated() {
			proposal.Plan = append(proposal.Plan, kubelet.PlanRenewal(t, authority)...)
		}
	}
	rollOut(scope, proposal.Plan)
	proposal.Plan = finish(scope, append(proposal.Plan, etcd.PlanRenewal(scope)...))
	// With the API down, new certificates for those that are left are better than none.
	proposal.minority = scope.Site.API == nil
	proposal.Next, proposal.Outlook = s.afterRenewal, []string{"make sure that each server shows its new certificate, and check the nodes"}
	if len(scope.Site.Unreachable) > 0 {
		proposal.Afterword = []string{"Some hosts were not reached. Run the command again with --limit for those, once they are back."}
	}
	return proposal, nil
}

func (s *Session) afterRenewal(ctx context.Context) (*Proposal, error) {
	proposal, err := s.members(ctx)
	if err == nil {
		err = s.requireCluster(proposal.Scope.Site)
	}
	if err != nil {
		return nil, err
	}
	for _, row := range s.certificates(ctx, proposal.Scope) {
		if row.State != "ok" && row.State != "expiring" {
			err = errors.Join(err, &fail.Problem{
				ID: "renewal-incomplete", Host: row.Host, Cause: row.Name + " is " + row.State + " after the renewal", Next: "Run the same command again.",
			})
		}
	}
	proposal.Title, proposal.Plan = "check the nodes", finish(proposal.Scope, withChecks(proposal.Scope, nil, false))
	return proposal, err
}
