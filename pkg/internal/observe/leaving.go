package observe

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// readLeaving reads the hosts that are being removed. For a host that is no longer in the inventory, it uses the address that the cluster has.
// If a control plane or an etcd member leaves, it reads every host, since any of them may rely on the one that leaves.
func (s survey) readLeaving(ctx context.Context) error {
	if s.HostEtcd {
		s.readMore(ctx, s.Inventory.Core(), nil)
		s.readEtcd(ctx)
	}
	var unlisted []*spec.Machine
	var errs error
	for _, name := range lists.Reject(s.Request.Leaving, s.Inventory.Has) {
		machine, err := s.unlistedMachine(name)
		unlisted, errs = append(unlisted, machine), errors.Join(errs, err)
	}
	switch {
	case errs != nil:
		return errs
	case slices.ContainsFunc(s.Request.Leaving, s.IsCore):
		s.readMore(ctx, s.Inventory.Names(), unlisted)
		s.readEtcd(ctx)
	default:
		s.readMore(ctx, nil, unlisted)
	}
	return nil
}

func (s survey) readMore(ctx context.Context, listed []string, unlisted []*spec.Machine) {
	s.visit(ctx, lists.Reject(listed, s.Reached))
	s.add(lists.InParallel(s.fleet.Forks, unlisted, func(machine *spec.Machine) Visit { return s.fleet.Visit(ctx, machine) }))
	s.Adoption().ReadInstallations(ctx, s.fleet.Forks)
}

func (s survey) unlistedMachine(name string) (*spec.Machine, error) {
	member, inEtcd := s.Etcd.Of(name, netip.Addr{})
	if node := s.Node(name); node != nil {
		former := spec.Machine{Name: name, ControlPlane: node.ControlPlane, Worker: !node.ControlPlane, Etcd: inEtcd}
		return s.Inventory.UnlistedMachine(former, node.Address.String())
	}
	if inEtcd && s.HostEtcd {
		return s.Inventory.UnlistedMachine(spec.Machine{Name: name, Etcd: true}, member.Address.String())
	}
	problem := s.Inventory.Unknown(name)
	problem.Cause = "no node of this name is in the cluster or the inventory"
	problem.Next = "If it was removed before, there is nothing to do. If that was interrupted, list the host in the inventory again, and run this command to clean it. " +
		"`kubejet status` lists the nodes."
	return nil, problem
}
