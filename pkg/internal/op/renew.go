package op

import (
	"context"
	"errors"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
)

// Renew gives the hosts new certificates, all but the CAs. It needs no API.
type Renew struct{}

// Propose renews them. A stage follows that checks the result.
func (Renew) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, err := surveyMembers(ctx, c)
	if err != nil {
		return nil, err
	}
	scope := proposal.Scope
	proposal.Add(preflight.Membership(scope))
	proposal.Warn(c.Inventory.Misspellings(converge.Names(scope.Targets))...)
	authority, steps := kubeadm.Authority(scope), etcd.PlanRenewal(scope)
	for _, t := range scope.TargetHosts() {
		if ca, found := lists.Find(t.Seen.Certificates, func(each facts.Certificate) bool { return each.CA && t.Now().After(each.Expires) }); found {
			proposal.Refuse(&fail.Problem{
				ID: "ca-expired", Host: t.Name, Cause: "the CA " + ca.Path + " has expired, so nothing that it signs would be valid",
				Next: "If the host's clock is right, call the third line: kubejet cannot renew a CA.",
			})
		}
		steps = append(steps, kubeadm.PlanRenewalElsewhere(scope, t)...)
		if t.ControlPlane {
			steps = append(steps, kubeadm.PlanRenewal(t, adopt.For(scope.Site).ControlPlane)...)
		}
		if !t.Dedicated() {
			steps = append(steps, kubelet.PlanRenewal(t, authority)...)
		}
	}
	proposal.Plan(scope, planner.Work{Steps: steps, Unchecked: true})
	// With the API down, new certificates for those that are left are better than none.
	proposal.Minority = scope.Site.API == nil
	proposal.Then = []engine.Stage{{Operation: renewalCheck{}, Outlook: "make sure that each server shows its new certificate, and check the nodes"}}
	return proposal, nil
}

type renewalCheck struct{}

func (renewalCheck) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, err := surveyMembers(ctx, c)
	if err == nil {
		err = proposal.Seen.RequireRunning()
	}
	if err != nil {
		return nil, err
	}
	for _, row := range certificatesOf(ctx, c, proposal) {
		certificate, _ := proposal.Seen.Hosts[row.Host].Certificate(row.Name)
		switch {
		case row.State == facts.CertificateOK:
		case certificate.Elsewhere:
			proposal.Incomplete = errors.Join(proposal.Incomplete, &fail.Problem{
				Kind: fail.Pending, ID: "renewal-incomplete", Host: row.Host,
				Cause: row.Name + " is " + row.State + ", and none of the cluster's CAs has issued it",
				Next:  "Get a new one from whoever issued it, put it there, and run the same command again.",
			})
		case row.State != facts.CertificateExpiring:
			err = errors.Join(err, &fail.Problem{
				ID: "renewal-incomplete", Host: row.Host, Cause: row.Name + " is " + row.State + " after the renewal", Next: "Run the same command again.",
			})
		}
	}
	proposal.Title = "check the nodes"
	// The planner adds the check of each node that the renewal has changed.
	proposal.Plan(proposal.Scope, planner.Work{})
	return proposal, err
}
