package ops

import (
	"context"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Reboot is what `node reboot` was asked for.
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

// RebootNodes proposes to reboot hosts in turns, or those of them that an earlier run of the same request has left.
func (s *Session) RebootNodes(ctx context.Context, request Reboot) (*Proposal, error) {
	names, err := request.Names, s.requireListed(request.Names)
	if len(names) == 0 {
		names, err = s.Inventory.Limit(s.Limit)
	}
	if err != nil {
		return nil, err
	}
	site, err := s.surveyCluster(ctx, s.withCore(names))
	if err != nil {
		return nil, err
	}
	id := request.id(s.Limit)
	r := round{
		Session: s, command: upkeep.RebootCommand, resolve: s.running,
		awaits: func(t converge.Target) bool {
			return upkeep.AwaitReboot([]converge.Target{t}, id)[t.Name] && !upkeep.Serviced(t, upkeep.RebootCommand)
		},
		work: func(scope converge.Scope, _ *Proposal) (plan step.Plan) {
			for _, t := range scope.TargetHosts() {
				plan = append(plan, upkeep.Reboot(t, request.Run)...)
			}
			return plan
		},
	}
	joined := s.joined(site, names)
	scope, err := r.scope(site, joined)
	if err != nil {
		return nil, err
	}
	proposal := &Proposal{Identity: site.Identity(), Scope: scope}
	proposal.Add(unreachable(site, func(name string) bool {
		return slices.Contains(names, name) && (isMember(site, name) || len(request.Names) > 0)
	}))
	proposal.Add(preflight.Membership(scope))
	for _, name := range names {
		if site.Hosts[name] != nil && !slices.Contains(joined, name) && (len(request.Names) > 0 || isMember(site, name)) {
			proposal.Refuse(&fail.Problem{ID: "not-joined", Host: name, Cause: "it is no working part of this cluster", Next: "`kubejet plan` says what is wrong with it."})
		}
	}
	hosts := scope.TargetHosts()
	if left := upkeep.AwaitReboot(hosts, id); len(left) > 0 {
		hosts = slices.DeleteFunc(hosts, func(t converge.Target) bool { return !left[t.Name] })
	} else if len(hosts) > 0 {
		proposal.Plan = step.Plan{upkeep.MarkForReboot(hosts, id)}
	}
	all := turns(scope, hosts)
	for _, t := range hosts {
		if t.Login.Local {
			proposal.Refuse(&fail.Problem{
				ID: "reboots-itself", Host: t.Name, Cause: "kubejet runs on this host, and would go down with it", Next: "Run it from another machine, or leave the host out.",
			})
		}
		proposal.Refuse(missingManifest(t))
		// The turns of those that are down come first, and may mend the quorum.
		if findings := preflight.CanSpare(scope, t, true); t.Name == all[0][0] || len(findings.Refusals) == 0 || len(site.Unreachable) > 0 {
			proposal.Add(findings)
		}
	}
	if len(all) > 0 {
		work := "drain, reboot and check "
		if request.Run != "" {
			// The command may hold a password, and its digest binds the plan's hash to it.
			work = "drain, run the command (" + step.Digest([]byte(request.Run))[:8] + "), reboot and check: "
		}
		proposal.Next, proposal.Outlook = r.from(all, nil), []string{work + describeTurns(all)}
	}
	_, err = r.forecast(ctx, proposal, scope, all)
	return proposal, err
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

// running resolves targets of which only the addresses matter, so that no other setting stands in the way.
func (s *Session) running(site *facts.Site, names []string) (converge.Scope, *resolve.Resolver, error) {
	resolver := s.Inventory.Resolver(site, true)
	scope, err := s.scope(site, resolver, nil)
	scope.Targets, scope.Others, scope.Dedicated, scope.DedicatedOthers = scope.Others, nil, scope.DedicatedOthers, nil
	return scope.Only(func(t converge.Target) bool { return slices.Contains(names, t.Name) }), resolver, err
}
