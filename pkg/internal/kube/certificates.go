package kube

import (
	"context"
	"fmt"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ServingRequests are the newest request of each kubelet for a serving certificate, by node.
func (c *Client) ServingRequests(ctx context.Context) (map[string]*certificatesv1.CertificateSigningRequest, error) {
	list, err := c.CertificatesV1().CertificateSigningRequests().
		List(ctx, metav1.ListOptions{FieldSelector: "spec.signerName=" + certificatesv1.KubeletServingSignerName})
	if err != nil {
		return nil, err
	}
	newest := map[string]*certificatesv1.CertificateSigningRequest{}
	for i, request := range list.Items {
		node, byNode := strings.CutPrefix(request.Spec.Username, "system:node:")
		if other := newest[node]; byNode && (other == nil || other.CreationTimestamp.Before(&request.CreationTimestamp)) {
			newest[node] = &list.Items[i]
		}
	}
	return newest, nil
}

// Undecided reports whether there is a request, and nobody has approved or denied it.
func Undecided(request *certificatesv1.CertificateSigningRequest) bool {
	return request != nil && len(request.Status.Conditions) == 0
}

// Denial says why a request was denied, or is nil.
func Denial(request *certificatesv1.CertificateSigningRequest) error {
	if request == nil {
		return nil
	}
	for _, condition := range request.Status.Conditions {
		if condition.Type == certificatesv1.CertificateDenied {
			return fmt.Errorf("its request %s was denied: %s: %s", request.Name, condition.Reason, condition.Message)
		}
	}
	return nil
}

// Approve lets the controller manager sign a request.
func (c *Client) Approve(ctx context.Context, request *certificatesv1.CertificateSigningRequest) error {
	request.Status.Conditions = append(request.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "KubejetApprove", Message: "Its names are those of the node's host.",
	})
	_, err := c.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{})
	return err
}
