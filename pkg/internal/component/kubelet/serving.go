package kubelet

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// servingCertificate approves the kubelet's request for a certificate, without which logs and exec fail on the node.
func servingCertificate(t converge.Target) step.Plan {
	if !t.Kubelet.SignedByCluster || !t.Fresh() && (t.Site.API == nil || t.Seen.Present[spec.KubeletServerPEM] && !t.Site.API.AwaitApproval[t.Name]) {
		return nil
	}
	return step.Plan{{
		Name: "serving-certificate", Host: t.Name, Title: "approve the kubelet's serving certificate",
		Changes:  []step.Change{{Action: step.Create, What: spec.KubeletServerPEM}},
		Requires: append(t.Conditions(step.KubeletSettled, step.Registered), step.APIUp),
		Run: func(ctx context.Context, job *step.Job) error {
			return job.WaitKube(ctx, "the kubelet's serving certificate", 3*time.Minute, func(ctx context.Context, client *kube.Client) error {
				requests, err := client.ServingRequests(ctx)
				if err != nil {
					return err
				}
				request := requests[t.Name]
				if !kube.Undecided(request) {
					// After a denial the kubelet asks again, and kubejet may then be the first to answer.
					return cmp.Or(kube.Denial(request), job.Do(ctx, `ls "$1"`, spec.KubeletServerPEM))
				}
				if err := vouch(t, request); err != nil {
					return step.Hopeless(&fail.Problem{
						ID: "request-suspect", Cause: fmt.Sprintf("the certificate request %s was not approved: %v", request.Name, err),
						Next: "Find out who made it. Then run `kubectl delete csr " + request.Name + "`, restart the kubelet, and run the same command again.",
					})
				}
				return errors.Join(client.Approve(ctx, request), errors.New("it has yet to be signed"))
			})
		},
	}}
}

// vouch checks that a certificate request has only the node's own name and addresses, so that one node cannot pose as another.
func vouch(t converge.Target, request *certificatesv1.CertificateSigningRequest) error {
	block, _ := pem.Decode(request.Spec.Request)
	if block == nil {
		return errors.New("it is not in PEM")
	}
	parsed, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	if parsed.Subject.CommonName != request.Spec.Username {
		return fmt.Errorf("it is for %s", parsed.Subject.CommonName)
	}
	for _, name := range parsed.DNSNames {
		if name != t.Name {
			return fmt.Errorf("it names %s, which is not this node", name)
		}
	}
	for _, ip := range parsed.IPAddresses {
		if address, _ := netip.AddrFromSlice(ip); address.Unmap() != t.Address && address != t.Address6 {
			return fmt.Errorf("it names %s, which is not this node's address", ip)
		}
	}
	return nil
}
