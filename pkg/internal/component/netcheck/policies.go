package netcheck

import (
	"context"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// openPolicies lets the check's traffic through a default of deny. Its policies only ever add to what is allowed.
func (r *rig) openPolicies(ctx context.Context, job *step.Job) error {
	if r.cluster.Network.NoPolicies {
		return nil
	}
	var sites []networkingv1.NetworkPolicy
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		list, err := client.NetworkingV1().NetworkPolicies(namespace).List(ctx, metav1.ListOptions{LabelSelector: "!" + kube.TemporaryLabel})
		if err == nil {
			sites = list.Items
		}
		return err
	})
	for _, policy := range sites {
		r.policies = append(r.policies, policy.Name)
	}
	for _, policy := range openings(sites) {
		if err != nil {
			break
		}
		err = admitted(ctx, job, func(ctx context.Context, client *kube.Client) error {
			_, err := client.NetworkingV1().NetworkPolicies(namespace).Create(ctx, &networkingv1.NetworkPolicy{ObjectMeta: temporary("policy"), Spec: policy}, metav1.CreateOptions{})
			return err
		})
	}
	// A refused policy is no error: the site's own policies may already allow the check's traffic.
	if isRefusal(err) {
		return nil
	}
	return err
}

// openings returns NetworkPolicies that allow all traffic to and from the check's pods, and let those pods reach CoreDNS.
// The CoreDNS policy selects only pods that a policy of the site already isolates: selecting any other pod would cut it off from all other clients.
func openings(sites []networkingv1.NetworkPolicy) []networkingv1.NetworkPolicySpec {
	ours := metav1.LabelSelector{MatchLabels: temporary("").Labels}
	policies := []networkingv1.NetworkPolicySpec{{
		PodSelector: ours, PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		Ingress: []networkingv1.NetworkPolicyIngressRule{{}}, Egress: []networkingv1.NetworkPolicyEgressRule{{}},
	}}
	isDNS := metav1.LabelSelectorRequirement{Key: "k8s-app", Operator: metav1.LabelSelectorOpIn, Values: []string{"kube-dns"}}
	for _, site := range sites {
		selector, err := metav1.LabelSelectorAsSelector(&site.Spec.PodSelector)
		if err != nil || !slices.Contains(site.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) || !selector.Matches(labels.Set{isDNS.Key: isDNS.Values[0]}) {
			continue
		}
		closed := site.Spec.PodSelector.DeepCopy()
		closed.MatchExpressions = append(closed.MatchExpressions, isDNS)
		return append(policies, networkingv1.NetworkPolicySpec{
			PodSelector: *closed, PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{PodSelector: &ours}}}},
		})
	}
	return policies
}
