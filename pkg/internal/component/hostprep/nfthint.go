package hostprep

import (
	"context"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const nftHintUnit = "kubejet-nft-hint.service"

// PlanNFTHint makes all pods use the kernel's nftables backend on a host that has nft but no iptables.
//
// kube-proxy and Calico each ship both the legacy and the nft iptables, and choose by a hint chain that the kubelet creates with the host's
// iptables. Without that chain kube-proxy picks nftables while Calico may pick legacy, and neither then sees the other's rules.
func PlanNFTHint(t converge.Target) step.Plan {
	// Before 1.32 kubeadm requires iptables, so a host that lacks it is about to get it and needs no hint.
	if t.Seen.Tools["iptables"] || !t.Seen.Tools["nft"] || !t.Cluster.Version.AtLeast(1, 32) {
		return nil
	}
	part := converge.Part{
		Name: "nft-hint", Title: "have all pods choose the nftables backend", Unchecked: true,
		Files: []converge.File{{Path: spec.UnitDir + "/" + nftHintUnit, Content: render.Template(nftHintUnit, nil)}},
	}
	if unit := t.Seen.Units[nftHintUnit]; unit.Installed && !unit.Enabled {
		part.Faults = []step.Change{converge.Fault(nftHintUnit + " would not run at the next boot")}
	}
	// On a node that has joined, the hint takes effect at the next boot. If Calico switched backends earlier, its old rules would stay in the way.
	enable := `systemctl -q enable "$1"`
	if t.Fresh() {
		enable, part.Provides = `systemctl -q enable --now "$1"`, t.Conditions(step.KernelReady)
	}
	part.Activate = func(ctx context.Context, job *step.Job) error { return job.Do(ctx, enable, nftHintUnit) }
	return part.Plan(t)
}
