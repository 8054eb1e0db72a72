package op

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/dns"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// convergence brings some hosts into line with the inventory. apply, node add and doctor --fix each set one up.
type convergence struct {
	engine.Command
	seen     *observe.Snapshot
	targets  []string
	resolver *resolve.Resolver
	purpose  resolve.Purpose
	options  planner.Options
	// only, if set, chooses among the steps.
	only func(step.Step) bool
	// extra are steps of the command's own.
	extra step.Plan
	// drains is set if a node whose change needs a drain gets one. Otherwise it is left as it is.
	drains bool
}

// propose resolves, checks and plans the targets. Found is what the command has found before.
func (v convergence) propose(found preflight.Findings) (*engine.Proposal, error) {
	scope, err := planner.Resolve(v.seen, v.resolver, v.targets, v.options)
	warnings, variablesErr := v.Inventory.CheckVariablesOn(v.seen.Site, v.targets, v.purpose)
	if err = errors.Join(err, variablesErr); err != nil {
		return nil, errors.Join(fail.Default(fail.Usage, err), found.Err())
	}
	proposal := engine.NewProposal(v.seen, scope)
	proposal.Add(found)
	proposal.Warn(slices.Concat(warnings, v.Inventory.Disagreements(v.seen.Site))...)
	membership := preflight.Membership(scope)
	proposal.Add(membership)
	proposal.Add(preflight.Versions(scope))
	proposal.Add(preflight.Cluster(scope, v.Waived))

	// Whatever else is wrong with a host that must not be touched is beside the point.
	fit := scope.Without(converge.Named(lists.Map(membership.Refusals, func(p *fail.Problem) string { return p.Host })...))
	proposal.Add(preflight.Hosts(fit, v.Waived))
	proposal.Add(preflight.Runtimes(fit, v.Waived))
	// With members of etcd or all control planes missing from it, a plan would only give misleading refusals.
	if len(fit.Dedicated) == len(scope.Dedicated) && len(fit.ControlPlanes()) > 0 {
		v.plan(proposal, fit)
	}
	return proposal, nil
}

func (v convergence) plan(proposal *engine.Proposal, scope converge.Scope) {
	// As in kubespray, a --limit with no control plane in it leaves the cluster's own objects alone.
	wholeCluster := v.purpose == resolve.Applying && scope.TargetsControlPlane()
	if scope.Site.API != nil {
		scope = v.setDrainsAside(proposal, scope)
	}
	work := planner.Everything(scope, wholeCluster)
	if v.only != nil {
		work.Steps = lists.Filter(work.Steps, v.only)
	}
	work.Steps = append(work.Steps, v.extra...)
	proposal.Plan(scope, work)
	if proposal.Notice = convergenceNotice(scope, proposal.Steps()); len(proposal.Then) > 0 {
		proposal.Notice.Stops = append(proposal.Notice.Stops, singleReplicas)
	}

	proposal.Add(preflight.Effect(scope, proposal.Steps(), v.Waived))
	proposal.Add(preflight.Images(scope, proposal.Steps()))
	warnOfMissedRoutes(scope, proposal)
	if len(scope.JoiningControlPlanes()) > 0 {
		warnOfMissedProxies(scope, proposal, nil)
		if balancer := siteBalancer(scope.Cluster.API); balancer != nil {
			proposal.Afterword = append(proposal.Afterword,
				fmt.Sprintf("The balancer at %s should now pass TCP on to %v.", balancer.Name, scope.Cluster.API.Servers))
		}
	}
	if wholeCluster {
		proposal.Warn(slices.Concat(dns.Retired(scope), keptNames(scope.Cluster), unserved(scope))...)
	} else if scope.Site.API != nil {
		proposal.Refuse(notApplied(scope))
	}
	if scope.NetworkPending() {
		proposal.Warn(&fail.Problem{
			ID:    "check-skipped",
			Cause: fmt.Sprintf("the network check does not run: kube_network_plugin is %s, and there is no pod network yet", scope.Cluster.Network.Plugin),
			Next:  "Install your network, then run `kubejet apply` to have the nodes checked.",
		})
	}
}

// setDrainsAside takes the nodes whose change needs a drain out of the targets. They get stages of their own.
func (v convergence) setDrainsAside(proposal *engine.Proposal, scope converge.Scope) converge.Scope {
	needsDrain := func(t converge.Target) bool { return kubelet.MovesRoot(t) || t.Note(spec.UpkeepNote) == applyCommand }
	if moving := lists.Filter(scope.Targets, needsDrain); len(moving) > 0 && v.drains {
		proposal.Then = maintenance{
			command: applyCommand, options: v.options, work: applyToTargets,
			resolver: func(seen *observe.Snapshot) *resolve.Resolver { return seen.Inventory.Resolver(seen.Site, false) },
			pending:  func(t converge.Target) bool { return kubelet.MovesRoot(t) || !upkeep.Serviced(t, applyCommand) },
		}.stages(scope, planner.Batches(scope, moving), "drain each node, move its kubelet's --root-dir and check it: ")
	}
	return scope.Only(func(t converge.Target) bool { return !needsDrain(t) })
}

// withAPIDown gives the hosts that can be repaired without the API, which are the control planes and etcd's hosts that have started.
// Nothing else can be compared or rolled out then. The error says why not even those can.
func withAPIDown(seen *observe.Snapshot) (repairable []string, err error) {
	controlPlanes := seen.Inventory.ControlPlanes()
	if len(seen.ControlPlanes()) <= len(controlPlanes)/2 || preflight.Expired(seen.Site, controlPlanes) != nil {
		err = seen.APIDown()
	}
	return lists.Filter(seen.Inventory.Core(), func(name string) bool {
		host := seen.Hosts[name]
		if host != nil && seen.Machines[name].Dedicated() {
			return host.EtcdStarted(seen.Machines[name].EtcdDir)
		}
		return host == nil || host.Joined() || host.Stage == facts.Founding
	}), err
}

// notApplied refuses to give a node settings that rely on something which the cluster does not run yet.
func notApplied(s converge.Scope) error {
	cluster := s.Cluster
	for _, part := range []struct {
		name   string
		wanted bool
	}{{facts.KubeProxyPart, !cluster.KubeProxy.Removed}, {facts.CoreDNSPart, cluster.DNS.Managed}, {facts.DNSCachePart, cluster.DNS.Cache != nil}} {
		if part.wanted && !s.Site.API.Has(part.name) {
			return &fail.Problem{
				ID: "install-unfinished", Cause: "the inventory asks for " + part.name + ", which nodes would rely on, and the cluster does not have it yet",
				Next: "Run `kubejet apply` for the whole cluster, which installs it and brings these hosts along.",
			}
		}
	}
	return nil
}
