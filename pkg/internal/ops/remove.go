package ops

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/cni/bridge"
	"github.com/kubejet/kubejet/pkg/internal/component/teardown"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Removal is what `node remove` was asked for.
type Removal struct {
	Names          []string
	Dead           bool
	AcceptDataLoss bool
}

// RemoveNodes proposes to drain nodes, clean their hosts and delete their Nodes.
func (s *Session) RemoveNodes(ctx context.Context, removal Removal) (*Proposal, error) {
	site, err := s.surveyLeaving(ctx, removal.Names)
	if err != nil {
		return nil, err
	}
	return s.planRemoval(ctx, site, removal)
}

func (s *Session) planRemoval(ctx context.Context, site *facts.Site, removal Removal) (*Proposal, error) {
	planes := slices.DeleteFunc(slices.Clone(removal.Names), func(name string) bool { return !s.isCore(site, name) })
	resolver := s.Inventory.Resolver(site, true)
	if (site.HostEtcd || site.Foreign()) && len(planes) > 0 {
		resolver = resolver.WithControlPlanes()
	}
	// For workers little of the inventory matters, so a broken setting does not stand in the way.
	scope, err := s.scope(site, resolver, nil)
	if err != nil && len(planes) > 0 {
		return nil, fail.Default(fail.Usage, err)
	}
	scope = scope.Without(func(t converge.Target) bool { return slices.Contains(removal.Names, t.Name) })
	proposal := &Proposal{Identity: site.Identity(), Scope: scope}
	proposal.Add(unreachable(site, func(name string) bool { return slices.Contains(removal.Names, name) }))
	if removal.Dead {
		proposal.Refusals = nil
	}
	proposal.Refusals = withAdvice(proposal.Refusals, "If the host is gone for good, add --dead.")

	registered := slices.DeleteFunc(slices.Clone(removal.Names), func(name string) bool { return site.Node(name) == nil })
	client, err := s.api.Client(ctx)
	if err != nil {
		return nil, err
	}
	workloads, err := probe.Workloads(ctx, client, site.API.Nodes, registered, removal.Dead)
	if err != nil {
		return nil, err
	}
	proposal.Add(preflight.Removal(site, workloads, removal.Names, removal.Dead, removal.AcceptDataLoss))
	// Pods with no owner are among the data at risk already.
	workloads.Ownerless = nil
	for _, name := range removal.Names {
		proposal.Add(preflight.Drain(workloads, name, s.Waived))
		proposal.Plan = append(proposal.Plan, s.planLeaving(scope, upkeep.Batch{Nodes: registered, Workloads: workloads}, name, removal.Dead)...)
		proposal.Afterword = append(proposal.Afterword, s.afterRemoval(site, name)...)
	}
	if len(planes) > 0 && !removal.Dead {
		proposal.Refuse(s.planHandOvers(ctx, proposal, planes))
	}
	if len(planes) > 0 {
		s.planDepartures(proposal, resolver, planes)
	}
	if site.Record.Fixed["kube_network_plugin"] == spec.Bridge {
		proposal.Plan = append(proposal.Plan, bridge.PlanRemoval(scope, len(registered) > 0)...)
	}
	if len(registered) > 0 {
		proposal.Plan = append(proposal.Plan, upkeep.Reopen(registered, nil))
	}
	return proposal, nil
}

// surveyLeaving also reaches the hosts that are gone from the inventory, at the address that their Node has.
func (s *Session) surveyLeaving(ctx context.Context, names []string) (*facts.Site, error) {
	s.leaving = names
	site, err := s.surveyCluster(ctx, s.concerned(s.listed(names)))
	if err != nil {
		return nil, err
	}
	unseen := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return site.Hosts[name] != nil })
	}
	if site.HostEtcd {
		s.visitMore(ctx, site, unseen(s.core()))
		s.readEtcd(ctx, site)
	}
	var unlisted []string
	for _, name := range names {
		node := site.Node(name)
		member, isListed := site.Etcd.Of(name, netip.Addr{})
		var machineErr error
		switch {
		case s.Inventory.Has(name):
		case node == nil && isListed && site.HostEtcd:
			s.machines[name], machineErr = s.Inventory.Stranger(spec.Machine{Name: name, Etcd: true}, member.Address.String())
			unlisted, err = append(unlisted, name), errors.Join(err, machineErr)
		case node == nil:
			problem := s.Inventory.Unknown(name)
			problem.Cause, problem.Next = "no node of this name is in the cluster or the inventory",
				"If it was removed before, there is nothing to do. If that was interrupted, list it again to have it cleaned. `kubejet status` lists the nodes."
			err = errors.Join(err, problem)
		default:
			former := spec.Machine{Name: name, ControlPlane: node.ControlPlane, Worker: !node.ControlPlane, Etcd: isListed}
			s.machines[name], machineErr = s.Inventory.Stranger(former, node.Address.String())
			unlisted, err = append(unlisted, name), errors.Join(err, machineErr)
		}
	}
	if err != nil {
		return nil, err
	}
	withPlanes := slices.ContainsFunc(names, func(name string) bool { return s.isCore(site, name) })
	if withPlanes {
		unlisted = append(unlisted, unseen(s.Inventory.Names())...)
	}
	if s.visitMore(ctx, site, unlisted); withPlanes {
		s.readEtcd(ctx, site)
	}
	return site, nil
}

func (s *Session) planLeaving(scope converge.Scope, batch upkeep.Batch, name string, dead bool) (plan step.Plan) {
	site, settings := scope.Site, scope.Cluster.Drain
	seen, registered := site.Hosts[name], site.Node(name) != nil
	if registered {
		plan = append(plan, upkeep.Cordon(name, "node remove"))
	}
	if registered && !dead && seen != nil && seen.Joined() {
		plan = append(plan, upkeep.Drain(name, batch, batch.Alive[name] || seen.Health.Kubelet && site.Node(name).Ready, settings))
	}
	if seen != nil && !dead {
		t := converge.Target{Node: &spec.Node{Machine: s.machines[name]}, Seen: seen, Cluster: scope.Cluster}
		plan = slices.Concat(plan, teardown.Retire(t), teardown.Clean(t))
	}
	// A kubelet whose Node is gone may register it again at any moment until it is stopped.
	if registered || !dead && seen != nil && seen.Joined() {
		plan = append(plan, teardown.Delete(name, settings))
	}
	return plan
}

func (s *Session) afterRemoval(site *facts.Site, name string) (notes []string) {
	switch node := site.Node(name); {
	case site.Hosts[name] != nil:
	case node != nil && node.ControlPlane:
		notes = append(notes, name+" was not cleaned: its disk still holds the cluster's CA keys and a copy of all its data. Wipe or destroy it.")
	case s.isCore(site, name):
		notes = append(notes, name+" was not cleaned: its disk still holds a copy of all the cluster's data. Wipe or destroy it.")
	case node != nil:
		notes = append(notes, fmt.Sprintf("%s was not cleaned: its disk still holds the node's credentials, images and volumes. "+
			"Reinstall it before it is switched on, or it rejoins; if it does, run `kubejet node remove %[1]s`.", name))
	}
	if s.Inventory.Has(name) {
		notes = append(notes, fmt.Sprintf("Take %s out of the inventory, or the next `kubejet apply` adds it again.", name))
	}
	return notes
}
