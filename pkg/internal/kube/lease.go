package kube

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

// ReleaseLease lets the next candidate take over at once. The holder must have ended. It fails if the lease has another holder by now.
func (c *Client) ReleaseLease(ctx context.Context, lease *coordinationv1.Lease) error {
	const holder = "/spec/holderIdentity"
	patch := render.JSON([]map[string]any{{"op": "test", "path": holder, "value": lease.Spec.HolderIdentity}, {"op": "replace", "path": holder, "value": ""}})
	_, err := c.CoordinationV1().Leases(lease.Namespace).Patch(ctx, lease.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}
