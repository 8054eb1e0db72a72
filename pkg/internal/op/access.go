package op

import (
	"context"
	"slices"
	"strings"
	"time"

	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubejet/kubejet/pkg/internal/component/access"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
)

// GiveAccess makes a person a credential of their own, and gives it as a kubeconfig. It also clears away those that have run out.
func GiveAccess(ctx context.Context, c engine.Command, grant *access.Grant, life time.Duration) (kubeconfig []byte, err error) {
	seen, client, grants, err := readGrants(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := grant.Check(ctx, client); err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	grant.By = c.Operator
	defer engine.Remember(ctx, c, engine.NewProposal(seen, converge.Scope{}))(&err)
	for _, each := range lists.Filter(grants, access.Grant.Expired) {
		_ = each.Revoke(ctx, client) // its token opens nothing, and the next run tries again
	}
	token, err := grant.Give(ctx, client, life)
	if err != nil {
		return nil, err
	}
	return kubeconfigFor(ctx, c, seen, grant.ID, grant.Namespace, clientv1.AuthInfo{Token: token})
}

func readGrants(ctx context.Context, c engine.Command) (*observe.Snapshot, *kube.Client, []access.Grant, error) {
	seen, err := surveyAPI(ctx, c)
	if err != nil {
		return nil, nil, nil, err
	}
	client, err := seen.Access.Client(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	grants, err := access.List(ctx, client)
	return seen, client, grants, err
}

// ListAccess gives the credentials that people have.
func ListAccess(ctx context.Context, c engine.Command) ([]access.Grant, error) {
	_, _, grants, err := readGrants(ctx, c)
	return append([]access.Grant{}, lists.Reject(grants, access.Grant.Expired)...), err
}

// RevokeAccess ends credentials, each given by its ID or by the name of its person.
type RevokeAccess struct{ Names []string }

// Propose is the whole of it.
func (r RevokeAccess) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, _, grants, err := readGrants(ctx, c)
	if err != nil {
		return nil, err
	}
	scope, _ := asRunning(c, seen) // a broken setting must not keep a credential alive
	proposal := engine.NewProposal(seen, scope)
	named := func(grant access.Grant, name string) bool {
		return grant.ID == name || strings.EqualFold(grant.Person, name)
	}
	for _, name := range r.Names {
		// A misspelt name must not pass for a revocation.
		if !slices.ContainsFunc(grants, func(grant access.Grant) bool { return named(grant, name) }) {
			proposal.Refuse(&fail.Problem{
				Kind: fail.Usage, ID: "access-unknown", Cause: "no credential has the name or the ID " + name,
				Next: "`kubejet access list` shows those that work. If it was revoked before, there is nothing to do.",
			})
		}
	}
	ending := lists.Filter(grants, func(grant access.Grant) bool {
		return slices.ContainsFunc(r.Names, func(name string) bool { return named(grant, name) })
	})
	proposal.Minority = true
	proposal.Notice = engine.Notice{
		Goals:        lists.Map(ending, func(grant access.Grant) string { return "revoke " + grant.ID + ", of " + grant.Person }),
		Irreversible: []string{"these kubeconfigs stop working"}, WayBack: "`kubejet kubeconfig --for NAME --role ROLE` makes a new one.",
	}
	proposal.Plan(scope, planner.Work{Steps: access.PlanRevocation(ending), Unchecked: true})
	return proposal, nil
}
