package op

import (
	"context"
	"errors"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/authority"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Renew gives the hosts new certificates. It needs no API.
type Renew struct {
	// CA first extends the CAs, with the keys that they have.
	CA bool
}

// Propose renews them. A stage follows that checks the result.
func (r Renew) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	if r.CA && c.Limit != "" {
		return nil, wholeClusterOnly("the CAs")
	}
	proposal, err := surveyMembers(ctx, c)
	if err != nil {
		return nil, err
	}
	scope := proposal.Scope
	proposal.Add(preflight.Membership(scope))
	proposal.Warn(append(c.Inventory.Misspellings(converge.Names(scope.Targets)), passedOver(proposal.Seen, c.Inventory.Names())...)...)
	proposal.Refuse(errors.Join(preflight.MidRotation(scope.Site), scope.ClusterCA().KeyMissing("issue certificates")))
	proposal.Then = []engine.Stage{{Operation: renewalCheck{}, Outlook: "make sure that each server shows its new certificate, and check the nodes", Sketch: sketchChecks(scope)}}
	proposal.Notice = engine.Notice{Goals: []string{"renew the certificates of " + roles(scope.TargetHosts())}, WayBack: "None is needed: all kubeconfigs go on working."}
	// With the API down, new certificates for those that are left are better than none.
	proposal.Minority = scope.Site.API == nil
	if r.CA {
		return proposal, planWithCA(ctx, proposal)
	}
	proposal.Refuse(expiredCA(scope))
	proposal.Plan(scope, planner.Work{Steps: planRenewals(scope, false), Unchecked: true})
	return proposal, nil
}

func expiredCA(s converge.Scope) (errs error) {
	for _, t := range s.TargetHosts() {
		if ca, found := lists.Find(t.Seen.Certificates, func(each facts.Certificate) bool { return each.CA && t.Now().After(each.Expires) }); found {
			errs = errors.Join(errs, &fail.Problem{
				ID: "ca-expired", Host: t.Name, Cause: "the CA " + ca.Path + " has expired, so nothing that it signs would be valid",
				Next: "If the host's clock is right, run `kubejet certs renew --ca`.",
			})
		}
	}
	return errs
}

func planRenewals(s converge.Scope, newCA bool) step.Plan {
	ca, steps := kubeadm.Authority(s), etcd.PlanRenewal(s)
	for _, t := range s.TargetHosts() {
		steps = append(steps, kubeadm.PlanRenewalElsewhere(s, t)...)
		if t.ControlPlane {
			steps = append(steps, kubeadm.PlanRenewal(t, adopt.For(s.Site).ControlPlane, newCA)...)
		}
		if !t.Dedicated() {
			steps = append(steps, kubelet.PlanRenewal(t, ca)...)
		}
	}
	return steps
}

// planWithCA extends the CAs before the renewal, and then restarts all that has the old ones in its memory, where they would still end.
func planWithCA(ctx context.Context, proposal *engine.Proposal) error {
	scope, seen := proposal.Scope, proposal.Seen
	proposal.Refuse(errors.Join(authority.Unextendable(scope), preflight.Rotating(seen.Site)))
	for _, ca := range scope.Authorities() {
		proposal.Refuse(ca.KeyMissing("issue certificates"))
	}
	for _, t := range scope.TargetHosts() {
		proposal.Refuse(adopt.EventsEtcd(seen.Site, t.Name, t.Address, t.AccessAddress))
	}
	renewals := append(planRenewals(scope, true), etcd.InTurns(scope, func(t converge.Target) step.Plan { return etcd.PlanRestart(t, readsAtStart) })...)
	renewals.Require(authority.Extended)
	steps := append(authority.PlanExtension(scope), renewals...)
	if seen.API != nil {
		holders, err := findHolders(ctx, seen)
		if err != nil {
			return err
		}
		steps = append(steps, forecastStep(holders.PodChanges()))
	}
	proposal.Plan(scope, planner.Work{Steps: steps, Unchecked: true})
	proposal.Then = append(proposal.Then, engine.Stage{
		Operation: extendedPods{}, Outlook: "restart the pods that use the API", Sketch: []step.Plan{{authority.RestartPods(scope, upkeep.WorkloadsUnready)}},
	})
	proposal.Notice.Goals, proposal.Notice.Stops = append(proposal.Notice.Goals, "extend the CAs, which keep their keys"), []string{singleReplicas}
	proposal.Afterword = []string{"A kubeconfig from before stops working when the CA in it ends. `kubejet kubeconfig` makes new ones."}
	return nil
}

// extendedPods is the stage that gives the pods an extended CA.
type extendedPods struct{}

func (extendedPods) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, err := surveyMembers(ctx, c)
	if err == nil {
		err = proposal.Seen.RequireRunning()
	}
	if err != nil {
		return nil, err
	}
	scope := proposal.Scope
	proposal.Title = "restart the pods that use the API"
	proposal.Plan(scope, planner.Work{Steps: step.Plan{authority.Publish(scope), authority.RestartPods(scope, upkeep.WorkloadsUnready)}, Unchecked: true})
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
