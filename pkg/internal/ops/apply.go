package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/component/cni/bridge"
	"github.com/kubejet/kubejet/pkg/internal/component/dns"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const applyCommand = "apply"

// Apply proposes to make the cluster match the inventory.
func (s *Session) Apply(ctx context.Context) (*Proposal, error) { return s.apply(ctx, nil) }

// apply takes the nodes' steps that only accepts, or with nil all.
func (s *Session) apply(ctx context.Context, only func(step.Step) bool) (*Proposal, error) {
	targets, err := s.Inventory.Limit(s.Limit)
	if err != nil {
		return nil, err
	}
	site, err := s.survey(ctx, s.concerned(targets))
	if err != nil {
		return nil, err
	}
	return s.planWithAddons(ctx, site, targets, only)
}

func (s *Session) planApply(site *facts.Site, targets []string, only func(step.Step) bool) (*Proposal, error) {
	s.undoesEdits = only == nil
	planes := s.Inventory.ControlPlanes()
	if problem := preflight.Ownership(site, planes); problem != nil {
		return nil, problem
	}
	proposal := &Proposal{Identity: site.Identity(), only: only}
	// A control plane that cannot be seen might hold a cluster, so none is founded without them all.
	// A running cluster can do without any member that is down, but not without a host that is to join.
	core := s.core()
	proposal.Add(unreachable(site, func(name string) bool {
		if site.Founding && slices.Contains(core, name) {
			return true
		}
		return slices.Contains(targets, name) && (site.Founding || s.Limit != "" || site.API != nil && !isMember(site, name))
	}))
	if site.Founding && len(except(core, targets)) > 0 {
		proposal.Refuse(&fail.Problem{
			Kind: fail.Usage, ID: "limit-founding", Cause: "--limit leaves out a control plane or etcd host of a cluster that has yet to be installed",
			Next: "Add kube_control_plane and etcd to the pattern.",
		})
	}
	if only == nil {
		proposal.Incomplete = notReached(site, targets, "Bring it back and run the same command again. If it is gone for good, run `kubejet node remove NAME --dead`.")
	}
	if !site.Founding && site.API == nil {
		targets = s.repairOnly(site, proposal)
	}
	proposal.Refuse(s.requireMendableEtcd(site))
	if len(s.ownControlPlanes(site)) == 0 {
		return proposal, proposal.Err()
	}
	if err := s.propose(proposal, site, s.Inventory.Resolver(site, false), targets, resolve.Applying); err != nil {
		return nil, err
	}
	proposal.Plan = append(proposal.Plan, s.acceptData(site)...)
	if fail.Is(proposal.Incomplete, "repair-only") && proposal.Idle() {
		proposal.Refuse(s.apiDown(site))
	}
	proposal.Warnings = slices.Concat(proposal.Warnings, s.unlisted(site), unfinishedUpkeep(proposal.Scope))
	if site.Founding {
		proposal.Warnings = append(proposal.Warnings, preflight.EndOfLife(proposal.Scope.Cluster, time.Now())...)
	}
	if !site.Founding && !site.Foreign() && site.HostEtcd != s.Inventory.HostEtcd() {
		proposal.Warnings = append(proposal.Warnings, &fail.Problem{
			ID: "etcd-kind-kept", Cause: "etcd_deployment_type differs from the cluster, which keeps the kind of etcd that it has",
			Next: "Set it to " + proposal.Scope.Cluster.Etcd.Kind() + ".",
		})
	}
	return proposal, nil
}

// repairOnly narrows a run to the control planes when the API is down: without it nothing else can be compared or rolled out.
func (s *Session) repairOnly(site *facts.Site, proposal *Proposal) []string {
	planes := s.Inventory.ControlPlanes()
	proposal.Incomplete = &fail.Problem{
		Kind: fail.Pending, ID: "repair-only", Cause: "the API was down, so only the control planes were repaired",
		Next: "Run `kubejet apply` again for the rest of the cluster.",
	}
	if len(s.ownControlPlanes(site)) <= len(planes)/2 || expired(site, planes) != nil {
		proposal.Refuse(s.apiDown(site))
	}
	return slices.DeleteFunc(s.core(), func(name string) bool {
		seen := site.Hosts[name]
		if seen != nil && s.machines[name].Dedicated() {
			return !hasStartedMember(s.machines[name], seen)
		}
		return seen != nil && !seen.Joined() && seen.Stage != facts.Founding
	})
}

// propose resolves, checks and plans the targets.
func (s *Session) propose(proposal *Proposal, site *facts.Site, resolver *resolve.Resolver, targets []string, purpose resolve.Purpose) error {
	scope, err := s.scope(site, resolver, targets)
	proposal.Scope = scope
	warnings, variablesErr := s.Inventory.CheckVariablesOn(site, targets, purpose)
	if err = errors.Join(err, variablesErr); err != nil {
		return errors.Join(fail.Default(fail.Usage, err), proposal.Err())
	}
	proposal.Warnings = slices.Concat(proposal.Warnings, warnings, s.Inventory.Disagreements(site))
	membership := preflight.Membership(scope)
	proposal.Add(membership)
	proposal.Add(preflight.Versions(scope))
	proposal.Add(preflight.Cluster(scope, s.Waived))
	// Whatever else is wrong with a host that must not be touched is beside the point.
	fit := scope.Without(func(t converge.Target) bool {
		return slices.ContainsFunc(membership.Refusals, func(p *fail.Problem) bool { return p.Host == t.Name })
	})
	proposal.Add(preflight.Hosts(fit, s.Waived))
	if len(fit.Dedicated) < len(scope.Dedicated) {
		// With members missing from it, a plan would only give misleading refusals.
		return nil
	}
	if len(fit.ControlPlanes()) == 0 {
		return nil
	}
	// As in kubespray, a --limit with no control plane in it leaves the cluster's own objects alone.
	wholeCluster := purpose == resolve.Applying && targetsPlane(fit)
	if fit.Site.API != nil {
		fit = s.drainFirst(proposal, fit)
	}
	proposal.Plan = planChosen(fit, wholeCluster, proposal.only)
	proposal.Add(preflight.Effect(fit, proposal.Plan, s.Waived))
	proposal.Add(preflight.Images(fit, proposal.Plan))
	proposal.Add(preflight.Quorum(fit, proposal.Plan))
	warnOfMissedRoutes(fit, proposal)
	if joiners := fit.JoiningPlanes(); len(joiners) > 0 {
		warnOfMissedProxies(fit, proposal, nil)
		if balancer := siteBalancer(fit.Cluster.API); balancer != nil {
			proposal.Afterword = append(proposal.Afterword, fmt.Sprintf("The balancer at %s should now pass TCP on to %v.", balancer.Name, fit.Cluster.API.Servers))
		}
	}
	if wholeCluster {
		proposal.Warnings = slices.Concat(proposal.Warnings, dns.Retired(fit), keptNames(fit.Cluster), unserved(fit))
	} else if site.API != nil {
		proposal.Refuse(notApplied(fit))
	}
	if fit.NetworkPending() {
		proposal.Warnings = append(proposal.Warnings, &fail.Problem{
			ID: "check-skipped", Cause: fmt.Sprintf("the network check does not run: kube_network_plugin is %s, and there is no pod network yet", scope.Cluster.Network.Plugin),
			Next: "Install your network, then run `kubejet apply` to have the nodes checked.",
		})
	}
	return nil
}

// drainFirst takes the nodes whose change needs a drain out of the scope. With `apply`, they get stages of their own.
func (s *Session) drainFirst(proposal *Proposal, scope converge.Scope) converge.Scope {
	needsDrain := func(t converge.Target) bool { return kubelet.MovesRoot(t) || t.Note(spec.UpkeepNote) == applyCommand }
	moving := scope.Only(needsDrain).Targets
	if len(moving) == 0 {
		return scope
	}
	r := round{
		Session: s, command: applyCommand, work: applyToTargets,
		awaits: func(t converge.Target) bool { return kubelet.MovesRoot(t) || !upkeep.Serviced(t, applyCommand) },
		resolve: func(site *facts.Site, names []string) (converge.Scope, *resolve.Resolver, error) {
			resolver := s.Inventory.Resolver(site, false)
			scope, err := s.scope(site, resolver, names)
			return scope, resolver, err
		},
	}
	if all := turns(scope, moving); proposal.only == nil && s.undoesEdits {
		proposal.Next, proposal.Outlook = r.from(all, nil), []string{"drain, move the kubelet's --root-dir, and check: " + describeTurns(all)}
	}
	return scope.Only(func(t converge.Target) bool { return !needsDrain(t) })
}

func unserved(s converge.Scope) []*fail.Problem {
	if len(s.Unserved()) == 0 {
		return nil
	}
	return []*fail.Problem{{
		ID: "images-held-back", Cause: "kube-proxy, DNS and the network get no new image in this run, since it leaves out " + strings.Join(s.Unserved(), ", "),
		Next: "Run the command once for all hosts.",
	}}
}

func keptNames(cluster *spec.Cluster) []*fail.Problem {
	i := slices.IndexFunc(cluster.AllImages(), func(image spec.Image) bool { return image.MovedTo != "" })
	if i < 0 {
		return nil
	}
	example := cluster.AllImages()[i]
	return []*fail.Problem{{
		ID: "image-names-kept", Cause: fmt.Sprintf("images such as %s now come from %s, and keep their old names, so that no pod restarts", example, example.MovedTo),
		Next: "Each gets its new name with its next version. To rename them now, which restarts the pods, set kubejet_rename_images: true.",
	}}
}

// warnOfMissedRoutes names each node that will lack the routes to one that joins.
func warnOfMissedRoutes(scope converge.Scope, proposal *Proposal) {
	if scope.Cluster.Network.Plugin != spec.Bridge || scope.Site.API == nil || !slices.ContainsFunc(scope.Targets, converge.Target.Fresh) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(scope.Site.API.Nodes)) {
		if scope.Site.Hosts[name] == nil {
			// This says all that the warning of an unreachable host did.
			proposal.Warnings = slices.DeleteFunc(proposal.Warnings, func(p *fail.Problem) bool { return p.Host == name })
			why := cmp.Or(scope.Site.Unreachable[name], errors.New("it is not in the inventory"))
			proposal.Warnings = append(proposal.Warnings, bridge.StaleRoutes(name, why))
		}
	}
}

func (s *Session) unlisted(site *facts.Site) (warnings []*fail.Problem) {
	for _, name := range s.unlistedNames(site) {
		warnings = append(warnings, &fail.Problem{
			ID: "node-unlisted", Host: name, Cause: "it is in the cluster and not in the inventory, and apply never removes a node",
			Next: "Run `kubejet node remove " + name + "`, or list it again.",
		})
	}
	return warnings
}

// notApplied refuses to give a node settings that rely on something which the cluster does not run yet.
func notApplied(s converge.Scope) error {
	cluster := s.Cluster
	for _, part := range []struct {
		name   string
		wanted bool
	}{{"kube-proxy", !cluster.KubeProxy.Removed}, {"coredns", cluster.DNS.Managed}, {"nodelocaldns", cluster.DNS.Cache != nil}} {
		if _, applied := s.Site.API.Parts[part.name]; part.wanted && !applied {
			return &fail.Problem{
				ID: "install-unfinished", Cause: "the inventory asks for " + part.name + ", which nodes would rely on, and the cluster does not have it yet",
				Next: "Run `kubejet apply` for the whole cluster, which installs it and brings these hosts along.",
			}
		}
	}
	return nil
}
