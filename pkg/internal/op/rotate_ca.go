package op

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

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
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// RotateCA replaces the cluster's CAs and the key of its service accounts. Each host notes how far it has come, so the same command goes on from there.
type RotateCA struct{}

const readsAtStart = "it reads its certificates only when it starts"

// rotationStages is the order of a rotation. Each has the phase up to which it still has work to do.
var rotationStages = []rotationStage{
	{facts.Bridged, "trust both the old CAs and the new ones", planBridges},
	{facts.Switched, "switch etcd and the control planes to the new CAs, one at a time", planSwitch},
	{facts.Switched, "restart the kubelets in batches, and check the nodes", planKubelets},
	{facts.Switched, "replace the tokens in Secrets, and restart the pods that use the API", planRotatedPods},
	{facts.Dropped, "drop the old CAs and keys, and restart the control planes once more", planDrop},
	{facts.Dropped, "check the nodes", planRotationEnd},
}

// Propose gives the first stage that is left, with a list of the pods and tokens that the rotation concerns.
func (RotateCA) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, absent, err := lookAtAllCredentials(ctx, c)
	if err != nil {
		return nil, err
	}
	scope, phase := proposal.Scope, proposal.Seen.Rotation()
	if phase <= facts.Bridged {
		proposal.Refuse(unrotatable(scope))
	}
	if phase > facts.Bridged {
		proposal.Refuse(absent)
	}
	stages := lists.Filter(rotationStages, func(stage rotationStage) bool { return phase <= stage.until })
	work := stages[0].plan(scope)
	proposal.Title = "a rotation of its CAs"
	proposal.Notice = engine.Notice{
		Goals: []string{"replace the CAs and the key of the service accounts"}, Stops: []string{singleReplicas},
		Irreversible: []string{"every kubeconfig and token from before stops working"}, WayBack: "There is none. `kubejet kubeconfig` makes new kubeconfigs.",
	}
	if absent != nil {
		proposal.Notice = engine.Notice{Goals: []string{"trust new CAs beside the old ones, and wait for the absent nodes"}, WayBack: "None is needed: all credentials go on working."}
		// No harm comes of the first stage, however long the rest has to wait.
		proposal.Plan(scope, work)
		proposal.Incomplete = absent
		proposal.Warn(lists.Map(fail.List(absent), func(problem *fail.Problem) *fail.Problem {
			return &fail.Problem{
				ID: problem.ID, Host: problem.Host, Next: problem.Next,
				Cause: "without it only the first stage can be done, after which the old credentials still work",
			}
		})...)
		return proposal, nil
	}
	if phase < facts.PodsRestarted {
		holders, err := findHolders(ctx, proposal.Seen)
		if err != nil {
			return nil, err
		}
		work.Steps = append(work.Steps, forecastStep(slices.Concat(holders.PodChanges(), holders.TokenChanges())))
	}
	proposal.Plan(scope, work)
	proposal.Then = lists.Map(stages[1:], func(stage rotationStage) engine.Stage {
		return engine.Stage{Operation: stage, Outlook: stage.title, Sketch: stage.sketch(scope)}
	})
	return proposal, nil
}

func findHolders(ctx context.Context, seen *observe.Snapshot) (authority.Holders, error) {
	client, err := seen.Access.Client(ctx)
	if err != nil {
		return authority.Holders{}, err
	}
	return authority.FindHolders(ctx, client, nil)
}

// forecastStep shows in the first plan what a later stage will do to pods and tokens.
func forecastStep(changes []step.Change) step.Step {
	return step.Step{Name: "forecast", Title: "what this means for applications", Changes: changes, Run: func(context.Context, *step.Job) error { return nil }}
}

// lookAtAllCredentials makes targets of all the cluster's hosts, those in maintenance too. absent is the problem of each node that it could not read.
func lookAtAllCredentials(ctx context.Context, c engine.Command) (proposal *engine.Proposal, absent, err error) {
	if c.Limit != "" {
		return nil, nil, wholeClusterOnly("the CAs")
	}
	seen, err := c.SurveyRunning(ctx, observe.Request{Hosts: c.Inventory.Names()})
	if err != nil {
		return nil, nil, err
	}
	scope, err := everyMemberAsRunning(c, seen)
	if err != nil {
		return nil, nil, err
	}
	proposal = engine.NewProposal(seen, scope)
	proposal.Add(seen.RequireReached(func(name string) bool { return seen.IsCore(name) && seen.IsMember(name) }))
	proposal.Add(preflight.Membership(scope))
	for _, name := range lists.Except(slices.Sorted(maps.Keys(seen.API.Nodes)), converge.Names(scope.Targets)) {
		absent = errors.Join(absent, &fail.Problem{
			Kind: fail.Pending, ID: "rotation-waits", Host: name,
			Cause: "it cannot be given the new CAs, since it was not reached or is not in the inventory. Until it has them the old credentials go on working",
			Next:  fmt.Sprintf("Bring it back, or run `kubejet node remove %s --dead`. Then run the same command again.", name),
		})
	}
	return proposal, absent, nil
}

func wholeClusterOnly(subject string) error {
	return &fail.Problem{Kind: fail.Usage, ID: "usage", Cause: "--limit is given, and " + subject + " belong to the whole cluster", Next: "Leave it out."}
}

// unrotatable is all that speaks against the start of a rotation.
func unrotatable(s converge.Scope) (errs error) {
	for _, ca := range s.Authorities() {
		errs = errors.Join(errs, ca.KeyMissing("replace that CA without an outage"))
		if pki.IsIntermediate(ca.Certificate) {
			errs = errors.Join(errs, &fail.Problem{
				ID: "ca-not-ours", Cause: "another CA has issued " + ca.Path + ", and kubejet would put one of its own making in that one's place",
				Next: "If its key has leaked, have it revoked, and move the applications to a new cluster with a new CA.",
			})
		}
	}
	for _, t := range s.TargetHosts() {
		errs = errors.Join(errs, adopt.EventsEtcd(s.Site, t.Name, t.Address, t.AccessAddress), ownSigningKey(t))
	}
	if expired := preflight.Expired(s.Site, converge.Names(s.TargetHosts())); expired != nil {
		errs = errors.Join(errs, expired)
	}
	return errs
}

// ownSigningKey refuses an API server whose tokens depend on other files than kubeadm's, since the old tokens would outlive the rotation.
func ownSigningKey(t converge.Target) error {
	flags := facts.PodFlags(t.Seen.Manifest(spec.APIServer))
	for _, pair := range [][2]string{{"service-account-key-file", "sa.pub"}, {"service-account-signing-key-file", "sa.key"}} {
		if file := flags[pair[0]]; file != "" && path.Base(file) != pair[1] {
			return &fail.Problem{
				ID: "ca-not-ours", Host: t.Name, Cause: fmt.Sprintf("its API server has --%s=%s, a key of the site's own that kubejet cannot replace", pair[0], file),
				Next: "Have the third line go back to " + spec.PKIDir + "/" + pair[1] + " first.",
			}
		}
	}
	return nil
}

// rotationStage is one stage of a rotation.
type rotationStage struct {
	until facts.Rotation
	title string
	plan  func(converge.Scope) planner.Work
}

// sketch has a cluster of its own, since a stage may change the options of the run.
func (r rotationStage) sketch(scope converge.Scope) []step.Plan {
	scope.Cluster = new(*scope.Cluster)
	return sketch(scope, r.plan(scope))
}

func (r rotationStage) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, absent, err := lookAtAllCredentials(ctx, c)
	if err != nil {
		return nil, err
	}
	proposal.Refuse(absent)
	proposal.Title = r.title
	proposal.Plan(proposal.Scope, r.plan(proposal.Scope))
	if r.until == facts.Dropped {
		proposal.Afterword = []string{
			"No kubeconfig or token from before works any more. `kubejet kubeconfig` makes new ones.",
			"Take a new backup now: an older one lacks the new keys. The applications' own Secrets have not changed.",
		}
	}
	return proposal, nil
}

// rewriting gives the step if a host is due for it, and the reason for its restarts. Otherwise only the restarts that it still owes are planned.
func rewriting(due bool, rewrite step.Step) (step.Plan, string) {
	if !due {
		return nil, ""
	}
	return step.Plan{rewrite}, readsAtStart
}

func planBridges(s converge.Scope) planner.Work {
	rotator, layout := authority.NewRotator(s), adopt.For(s.Site).ControlPlane
	steps := converge.EachOf(s.TargetHosts(), func(t converge.Target) step.Plan {
		rewrite, reason := rewriting(rotator.Unbridged(t), rotator.Bridge(t))
		return slices.Concat(rewrite, kubelet.PlanRestart(t, reason), kubeadm.PlanRestart(t, layout, reason, false))
	})
	if steps.Achieves(step.Renewed) {
		steps = append(step.Plan{rotator.KeepKeys()}, steps...)
	}
	return planner.Work{Steps: steps, Unchecked: true}
}

// planSwitch leaves the kubelets to the next stage. A kubelet that restarts gets its pods new tokens, which by then are all signed with the new key.
func planSwitch(s converge.Scope) planner.Work {
	rotator, layout := authority.NewRotator(s), adopt.For(s.Site).ControlPlane
	var steps step.Plan
	reasons := map[string]string{}
	for _, t := range s.TargetHosts() {
		var rewrite step.Plan
		rewrite, reasons[t.Name] = rewriting(t.Seen.Rotation() < facts.Switched, rotator.Switch(t))
		steps = slices.Concat(steps, rewrite, kubeadm.PlanRestart(t, layout, reasons[t.Name], true))
	}
	members := etcd.InTurns(s, func(t converge.Target) step.Plan { return etcd.PlanRestart(t, reasons[t.Name]) })
	return planner.Work{Steps: append(steps, members...), Unchecked: true}
}

func planKubelets(s converge.Scope) planner.Work {
	return planner.Work{Steps: converge.EachOf(s.Targets, func(t converge.Target) step.Plan { return kubelet.PlanRestart(t, "") })}
}

func planRotatedPods(s converge.Scope) planner.Work {
	return planner.Work{Unchecked: true, Steps: step.Plan{
		authority.Publish(s), authority.RevokeTokens(), authority.RestartPods(s, upkeep.WorkloadsUnready), authority.NotePodsRestarted(s),
	}}
}

func planDrop(s converge.Scope) planner.Work {
	return planner.Work{Unchecked: true, Steps: converge.EachOf(s.TargetHosts(), func(t converge.Target) step.Plan {
		rewrite, reason := rewriting(t.Seen.Rotation() < facts.Dropped, authority.Drop(t))
		return append(rewrite, kubeadm.PlanRestart(t, adopt.For(s.Site).ControlPlane, reason, false)...)
	})}
}

func planRotationEnd(s converge.Scope) planner.Work {
	s.Cluster.Run.CheckAll = true
	return planner.Work{Steps: step.Plan{authority.End(s)}}
}
