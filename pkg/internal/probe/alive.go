package probe

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/kube"
)

// This file tells a dead node from one that only we cannot reach.

// kubeletAnswers asks the kubelet for its health through the API server. The Node's status is not enough: it stays Ready for most of a minute
// after its host has died.
func kubeletAnswers(ctx context.Context, client *kube.Client, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return client.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", name, "proxy/healthz").Do(ctx).Error() == nil
}

// leaseRenewed watches a node's Lease until its kubelet renews it, or has missed that twice. A kubelet renews four times in a Lease's duration.
func leaseRenewed(ctx context.Context, client *kube.Client, name string) (bool, error) {
	leases := client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	first, err := leases.Get(ctx, name, metav1.GetOptions{})
	if err != nil || first.Spec.RenewTime == nil || first.Spec.LeaseDurationSeconds == nil {
		return false, kube.IgnoreNotFound(err)
	}
	// The node's clock may be wrong, so the API server's own note of the last change counts too.
	renewed := first.Spec.RenewTime.Time
	for _, entry := range first.ManagedFields {
		if entry.Time != nil && entry.Time.After(renewed) {
			renewed = entry.Time.Time
		}
	}
	silence := time.Duration(*first.Spec.LeaseDurationSeconds) * time.Second / 2
	for deadline := time.Now().Add(silence - max(0, time.Since(renewed))); time.Now().Before(deadline); {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		if err != nil || !lease.Spec.RenewTime.Equal(first.Spec.RenewTime) {
			return err == nil, kube.IgnoreNotFound(err)
		}
	}
	return false, nil
}
