package op

import (
	"context"
	"errors"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Reboot drains, reboots and checks hosts in batches. The same request again goes on with the hosts that it has left.
type Reboot struct {
	// Names is empty for all hosts of --limit.
	Names []string
	// Run is a shell command for each host, before it reboots.
	Run string
}

// id tells a repeated request from a new one.
func (r Reboot) id(limit string) string {
	return step.Digest([]byte(strings.Join(r.Names, ",") + "\n" + limit + "\n" + r.Run))
}

func (r Reboot) maintenance(c engine.Command) maintenance {
	options := optionsOf(c)
	// A node in maintenance is rebooted if it is named, and stays out of service.
	options.AddressesOnly, options.InMaintenance = true, len(r.Names) > 0
	return maintenance{
		command: upkeep.RebootCommand, options: options, stopsAll: true,
		resolver: func(seen *observe.Snapshot) *resolve.Resolver { return c.Inventory.Resolver(seen.Site, true) },
		pending: func(t converge.Target) bool {
			return upkeep.AwaitReboot([]converge.Target{t}, r.id(c.Limit))[t.Name] && !upkeep.Serviced(t, upkeep.RebootCommand)
		},
		work: func(scope converge.Scope) step.Plan {
			return converge.EachOf(scope.TargetHosts(), func(t converge.Target) step.Plan { return upkeep.Reboot(t, r.Run) })
		},
	}
}

// Propose notes the request on all its hosts. A stage for each batch follows.
func (r Reboot) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	names, err := r.Names, c.Inventory.RequireListed(r.Names)
	if len(names) == 0 {
		names, err = c.Inventory.Limit(c.Limit)
	}
	if err != nil {
		return nil, err
	}
	seen, err := c.SurveyRunning(ctx, observe.Request{Hosts: c.Inventory.WithCore(names)})
	if err != nil {
		return nil, err
	}
	reboots := r.maintenance(c)
	scope, err := reboots.scope(c, seen, names)
	if err != nil {
		return nil, err
	}
	proposal := engine.NewProposal(seen, scope)
	proposal.Warn(c.Inventory.Misspellings(names)...)
	// --all passes over a host that has yet to join or is in maintenance.
	needed := lists.Filter(names, func(name string) bool { return len(r.Names) > 0 || seen.IsMember(name) && !seen.InMaintenance(name) })
	proposal.Warn(passedOver(seen, lists.Except(names, needed))...)
	proposal.Add(seen.RequireReached(lists.In(needed)))
	proposal.Add(preflight.Membership(scope))
	for _, name := range lists.Except(lists.Filter(needed, seen.Reached), seen.Joined(needed)) {
		proposal.Refuse(notJoined(name))
	}

	hosts := scope.TargetHosts()
	if left := upkeep.AwaitReboot(hosts, r.id(c.Limit)); len(left) > 0 {
		hosts = lists.Filter(hosts, func(t converge.Target) bool { return left[t.Name] })
	} else if len(hosts) > 0 {
		mark := upkeep.MarkForReboot(hosts, r.id(c.Limit))
		// The note of an older request may hide the command from the sketches until this step has replaced it.
		if r.Run != "" {
			mark.Effect.Commands = []step.Command{{Text: r.Run}}
		}
		proposal.Plan(scope, planner.Work{Steps: step.Plan{mark}, Unchecked: true})
	}
	batches := planner.Batches(scope, hosts)
	for _, t := range hosts {
		proposal.Refuse(errors.Join(rebootsItself(t), missingManifest(t)))
		// The hosts that are down go first and may mend the quorum, so a later one is refused only when its own batch comes.
		if findings := preflight.CanSpare(scope, t, true); t.Name == batches[0][0] || len(findings.Refusals) == 0 || len(seen.Unreachable) > 0 {
			proposal.Add(findings)
		}
	}

	outlook := "drain, reboot and check "
	proposal.Notice = engine.Notice{Goals: []string{"reboot " + lists.Brief(converge.Names(hosts), "hosts")}, WayBack: "None is needed: each node is checked, and then gets pods again."}
	if r.Run != "" {
		outlook = "drain each node, run the command of --run, reboot it and check it: "
		proposal.Notice.Irreversible = []string{"whatever the command of --run does"}
	}
	proposal.Then = reboots.stages(scope, batches, outlook)
	_, err = reboots.forecast(ctx, c, proposal, batches)
	return proposal, err
}

func rebootsItself(t converge.Target) error {
	if !t.Login.Local {
		return nil
	}
	return &fail.Problem{
		ID: "reboots-itself", Host: t.Name, Cause: "kubejet runs on this host, and would go down with it",
		Next: "Run it from another machine, or leave the host out.",
	}
}

// missingManifest refuses a control plane that no reboot could bring back.
func missingManifest(t converge.Target) error {
	for _, pod := range spec.ControlPlanePods {
		if t.ControlPlane && t.Seen.StaticPod(pod) == "" && (pod != spec.Etcd || !t.Cluster.Etcd.OnHost) {
			return &fail.Problem{
				ID: "node-unwell", Host: t.Name, Cause: "its " + pod + " would not start after a reboot, since its manifest is missing",
				Next: "Mend it with `kubejet doctor --fix`, then run the same command again.",
			}
		}
	}
	return nil
}
