package kube

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AddressTaken reports whether a Service was refused for its address.
func AddressTaken(err error) bool {
	return apierrors.IsInvalid(err) && strings.Contains(err.Error(), "already allocated")
}

// FreeAddress names the Service that has the address or, if none has, deletes the record of its allocation.
func (c *Client) FreeAddress(ctx context.Context, address string) (owner string, err error) {
	services, err := c.CoreV1().Services("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, service := range services.Items {
		if slices.Contains(service.Spec.ClusterIPs, address) {
			return "Service " + service.Namespace + "/" + service.Name, nil
		}
	}
	return "", IgnoreNotFound(c.NetworkingV1().IPAddresses().Delete(ctx, address, metav1.DeleteOptions{}))
}
