package op

import (
	"context"
	"errors"
	"maps"

	"github.com/kubejet/kubejet/pkg/internal/component/nodes"
	"github.com/kubejet/kubejet/pkg/internal/component/teardown"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// ReplaceNode clears what the cluster remembers of a reinstalled host, and then joins it under its old name.
type ReplaceNode struct {
	Name string
	// HostKey is the fingerprint of the host's new key. Without it, Trust is shown both keys; it is nil with no terminal.
	HostKey string
	Trust   func(keys string) bool
}

// Propose clears the name. The join follows as a stage.
func (r ReplaceNode) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	join := AddNodes{Names: []string{r.Name}}
	if err := c.Inventory.RequireListed(join.Names); err != nil {
		return nil, err
	}
	seen, err := r.survey(ctx, c)
	if err != nil {
		return nil, err
	}
	host, node := seen.Hosts[r.Name], seen.Node(r.Name)
	hasMember := host.Text(spec.EtcdEnv) != ""
	if !host.Stage.BeforeKubeadm() || !seen.IsMember(r.Name) || hasMember && node == nil {
		// An earlier run has cleared it already, or it was never lost.
		return join.Propose(ctx, c)
	}
	if problem := preflight.Untouchable(seen.Site, r.Name); problem != nil {
		return nil, problem
	}

	var keepLabels step.Plan
	if node != nil {
		keepLabels = step.Plan{nodes.SaveLabels(bareTarget(seen, nil, r.Name))}
	}
	clearName := r.removeAsDead
	if hasMember {
		clearName = r.deleteNode
	}
	proposal, err := clearName(ctx, c, seen, keepLabels)
	if err != nil {
		return nil, err
	}
	proposal.Afterword = nil
	proposal.Notice.Goals = []string{"forget the old " + r.Name + ", and join the reinstalled host under that name"}
	proposal.Notice.WayBack = "`kubejet node remove " + r.Name + "` takes the new host out again."
	proposal.Then = []engine.Stage{{Operation: join, Outlook: "join " + r.Name + " and check it"}}
	if proposal.Rehearsal != nil {
		proposal.Then[0].Sketch = []step.Plan{proposal.Rehearsal.Steps()}
	}
	return proposal, nil
}

// deleteNode is all that is left to do for a host to which a restore has given its member. The restore brought its old Node back too.
func (r ReplaceNode) deleteNode(_ context.Context, c engine.Command, seen *observe.Snapshot, steps step.Plan) (*engine.Proposal, error) {
	scope, err := asRunning(c, seen)
	proposal := engine.NewProposal(seen, scope)
	proposal.Plan(scope, planner.Work{Steps: append(steps, teardown.Delete(r.Name, scope.Cluster.Drain)), Unchecked: true})
	return proposal, err
}

// removeAsDead also finds what would stop the join, while the old Node is still there.
func (r ReplaceNode) removeAsDead(ctx context.Context, c engine.Command, seen *observe.Snapshot, steps step.Plan) (*engine.Proposal, error) {
	names := []string{r.Name}
	proposal, err := RemoveNodes{Names: names, Dead: true, AcceptDataLoss: true}.plan(ctx, c, seen, steps)
	if err != nil {
		return nil, err
	}
	cleared := seen.Assuming(func(site *facts.Site) {
		site.API = new(*site.API)
		site.API.Nodes = maps.Clone(site.API.Nodes)
		delete(site.API.Nodes, r.Name)
		site.Etcd = lists.Reject(site.Etcd, func(member facts.EtcdMember) bool { return member.Name == r.Name })
	})
	if proposal.Rehearsal, err = (AddNodes{names}).plan(c, cleared); err != nil {
		return nil, err
	}
	proposal.Refuse(proposal.Rehearsal.Err())
	return proposal, nil
}

// survey gets past a changed host key, with the user's consent.
func (r ReplaceNode) survey(ctx context.Context, c engine.Command) (*observe.Snapshot, error) {
	if r.HostKey != "" {
		c.TrustHostKey(r.Name, r.HostKey)
	}
	seen, err := surveyLeaving(ctx, c, []string{r.Name})
	if err != nil {
		return nil, err
	}
	change, changed := errors.AsType[*remote.HostKeyChange](seen.Unreachable[r.Name])
	if !changed {
		return seen, fail.Default(fail.Refused, seen.Unreachable[r.Name])
	}
	problem := *fail.List(seen.Unreachable[r.Name])[0]
	if r.HostKey == "" && r.Trust != nil && r.Trust(problem.Detail) {
		r.HostKey = change.Offered
		return r.survey(ctx, c)
	}
	problem.Next = "Compare the offered key with `ssh-keygen -lf /etc/ssh/ssh_host_*_key.pub` on the host's console. " +
		"If it is right, add --host-key " + change.Offered + "."
	return nil, &problem
}
