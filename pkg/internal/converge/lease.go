package converge

import (
	"context"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/step"
)

// leasePatience is short, since a lease that is not given up only takes its usual 15 seconds to lapse.
const leasePatience = 2 * time.Second

// passLeaseOn is for a controller manager that is about to be stopped, and that keeps its lease when it exits.
// No pod is replaced and no Service updated until that has lapsed. The function that it returns gives the lease up, if its holder has ended.
func (p StaticPod) passLeaseOn(ctx context.Context, job *step.Job) func() {
	lease := p.ownLease(ctx, job)
	if lease == nil {
		return func() {}
	}
	holder, err := p.Look(ctx, job)
	return func() {
		now, unknown := p.Look(ctx, job)
		if err != nil || unknown != nil || now.Running && now.ID == holder.ID {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, leasePatience)
		defer cancel()
		if client, err := job.API.Client(ctx); err == nil {
			_ = client.ReleaseLease(ctx, lease) // it lapses by itself
		}
	}
}

// ownLease is the pod's lease if it is sure that this host's pod holds it, and otherwise nil. A holder is named after its host.
func (p StaticPod) ownLease(ctx context.Context, job *step.Job) *coordinationv1.Lease {
	t := p.Target
	if t.Site.API == nil || len(t.Site.Unreachable) > 0 {
		return nil
	}
	for name, other := range t.Site.Hosts {
		if name != t.Name && other.Hostname == t.Seen.Hostname {
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, leasePatience)
	defer cancel()
	client, err := job.API.Client(ctx)
	if err != nil {
		return nil
	}
	lease, err := client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, p.Name, metav1.GetOptions{})
	if err != nil || lease.Spec.HolderIdentity == nil || !strings.HasPrefix(*lease.Spec.HolderIdentity, t.Seen.Hostname+"_") {
		return nil
	}
	return lease
}
