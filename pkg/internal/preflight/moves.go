package preflight

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// The checks of this file make sure that a host at a new address is the one that had the old. They cannot be waived.

// AddressChanged is the refusal for a host that the cluster knows by another address than it has or is to have.
func AddressChanged(t converge.Target, former netip.Addr) *fail.Problem {
	if t.Seen.Lacks(t.Address) {
		return refusal("address-changed", t.Name, fmt.Sprintf("the inventory gives it the address %s, which is on none of its network interfaces", t.Address),
			"Set its ip, and any access_ip, to the address that it has. Then run `kubejet apply`.")
	}
	return refusal("address-changed", t.Name, fmt.Sprintf("the cluster knows it as %s, and it now has %s", former, t.Address), "Run `kubejet apply`, which moves it.")
}

// Moves checks what the snapshot shows of hosts that are to get new addresses.
func Moves(s converge.Scope, moves facts.Moves) (findings Findings) {
	for _, t := range s.TargetHosts() {
		if problem := cmp.Or(impostor(s.Site, t.Name), restoring(s.Site, t.Name), role(t)); problem != nil {
			findings.Refuse(problem)
		}
		if move, moved := moves.Of(t.Name); moved {
			findings.Refuse(unmovable(s, t, move))
		}
	}
	return findings
}

func unmovable(s converge.Scope, t converge.Target, move facts.Move) error {
	if t.Seen.Lacks(move.To) {
		return AddressChanged(t, move.From)
	}
	if node := t.Object(); node != nil && node.MachineID != "" && node.MachineID != t.Seen.MachineID {
		return NotTheSameHost(move, fmt.Sprintf("its machine id is %s, and the node's is %s", t.Seen.MachineID, node.MachineID))
	}
	if holder, taken := lists.Find(s.Hosts(), func(other converge.Target) bool {
		return other.Name != t.Name && !other.Fresh() && !other.Seen.Lacks(move.From)
	}); taken {
		return refusal("old-address-in-use", t.Name, fmt.Sprintf("its old address %s is now that of %s, so the cluster could mix the two up", move.From, holder.Name),
			"Give "+holder.Name+" an address that the cluster has not had, and run `kubejet apply`. It can take this one afterwards.")
	}
	for _, ca := range s.Authorities() {
		if slices.ContainsFunc(t.Seen.Certificates, func(each facts.Certificate) bool {
			return slices.Contains(each.Names, move.From.String()) && each.IssuedBy(ca.Certificate)
		}) && ca.Holder == "" {
			return ca.KeyMissing("put the new address into the certificates of " + t.Name)
		}
	}
	return nil
}

// NotTheSameHost is the refusal for a machine that has a node's files, and is shown to be another.
func NotTheSameHost(move facts.Move, evidence string) error {
	return refusal("not-the-same-host", move.Host, fmt.Sprintf("the machine at %s is not the one that had %s: %s", move.To, move.From, evidence),
		fmt.Sprintf("Check its address in the inventory. If it is a copy that is to stay, run `kubejet node remove %s --dead`, reinstall it, and add it.", move.Host))
}

// OldAddressAnswers is the refusal for a host whose former self still runs, as when a virtual machine was copied and not moved. It asks from the given hosts.
func OldAddressAnswers(ctx context.Context, s converge.Scope, t converge.Target, move facts.Move, from []remote.Runner) error {
	if !t.Seen.Lacks(move.From) {
		return nil
	}
	type question struct {
		host remote.Runner
		port int
	}
	var questions []question
	for _, host := range from {
		questions = append(questions, question{host, spec.KubeletPort}, question{host, t.APIPort}, question{host, spec.EtcdClientPort})
	}
	answers := lists.InParallel(len(questions), questions, func(q question) bool {
		shown, err := probe.Served(ctx, q.host, netip.AddrPortFrom(move.From, uint16(q.port)))
		ours := slices.ContainsFunc(s.Authorities(), func(ca converge.HeldAuthority) bool { return shown.IssuedBy(ca.Certificate) })
		return err == nil && (ours || q.port == spec.KubeletPort && slices.Contains(shown.Names, t.Name))
	})
	if i := slices.Index(answers, true); i >= 0 {
		return refusal("old-address-in-use", t.Name, fmt.Sprintf("a part of this cluster still answers at its old address %s, on port %d", move.From, questions[i].port),
			"If this host is a copy of that one, switch one of them off for good. Then run the same command again.")
	}
	return nil
}
