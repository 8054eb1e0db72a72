package hostprep

import (
	"context"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const nftHintUnit = "kubejet-nft-hint.service"

// PlanNFTHint has all pods of a host with nft and no iptables use the kernel's nftables backend.
//
// kube-proxy and Calico each bring both kinds of iptables, and choose by a chain that the kubelet makes with the host's own.
// With no such chain kube-proxy takes nftables and Calico may take the legacy tables, whose rules then miss each other.
func PlanNFTHint(t converge.Target) step.Plan {
	// A missing iptables that the cluster's kubeadm insists on is about to be installed.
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
	// A member changes at its next boot. Before that, a Calico that changed sides would leave its old rules in the way.
	enable := `systemctl -q enable "$1"`
	if t.Fresh() {
		enable, part.Provides = `systemctl -q enable --now "$1"`, t.Conditions(step.KernelReady)
	}
	part.Activate = func(ctx context.Context, job *step.Job) error { return job.Do(ctx, enable, nftHintUnit) }
	return part.Plan(t)
}
