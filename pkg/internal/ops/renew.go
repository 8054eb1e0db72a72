package ops

import (
	"context"
	"errors"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
)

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
		proposal.Plan = append(proposal.Plan, kubeadm.PlanRenewalElsewhere(scope, t)...)
		if t.ControlPlane {
			proposal.Plan = append(proposal.Plan, kubeadm.PlanRenewal(t)...)
		}
		if !t.Dedicated() {
			proposal.Plan = append(proposal.Plan, kubelet.PlanRenewal(t, authority)...)
		}
	}
	proposal.Plan = upkeep.AroundRestarts(scope, proposal.Plan)
	rollOut(scope, proposal.Plan)
	proposal.Plan = finish(scope, append(proposal.Plan, etcd.PlanRenewal(scope)...))
	// With the API down, new certificates for those that are left are better than none.
	proposal.minority = scope.Site.API == nil
	proposal.Next, proposal.Outlook = s.afterRenewal, []string{"make sure that each server shows its new certificate, and check the nodes"}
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
		certificate, _ := proposal.Scope.Site.Hosts[row.Host].Certificate(row.Name)
		if certificate.Elsewhere && row.State != "ok" {
			proposal.Incomplete = errors.Join(proposal.Incomplete, &fail.Problem{
				Kind: fail.Pending, ID: "renewal-incomplete", Host: row.Host, Cause: row.Name + " is " + row.State + ", and none of the cluster's CAs has issued it",
				Next: "Get a new one from whoever issued it, put it there, and run the same command again.",
			})
		} else if row.State != "ok" && row.State != "expiring" {
			err = errors.Join(err, &fail.Problem{
				ID: "renewal-incomplete", Host: row.Host, Cause: row.Name + " is " + row.State + " after the renewal", Next: "Run the same command again.",
			})
		}
	}
	proposal.Title, proposal.Plan = "check the nodes", finish(proposal.Scope, withChecks(proposal.Scope, nil, false))
	return proposal, err
}
