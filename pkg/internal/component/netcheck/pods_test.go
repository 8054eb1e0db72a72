package netcheck

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fake"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func forbidden(why string) error {
	return apierrors.NewForbidden(corev1.Resource("pods"), "check", errors.New(why))
}

// TestTheCheckDoesWithWhatTheClusterAllows has no trial to pass: with no server it asks nothing, and with one it is not heard.
func TestTheCheckDoesWithWhatTheClusterAllows(t *testing.T) {
	for _, test := range []struct {
		name string
		// refuses sees a pod as text, and rejected is the reason with which every kubelet turns pods away.
		refuses  func(pod string) error
		rejected string
		tried    string
		warned   bool
	}{
		{name: "full nodes", rejected: "OutOfpods", tried: "w2 w1 w3 w1"},
		{name: "a quota, and full nodes", rejected: "OutOfpods", tried: "w2 w1 w3 w1", refuses: func(pod string) error {
			return map[bool]error{false: forbidden("failed quota: must specify requests.cpu")}[strings.Contains(pod, "requests:")]
		}},
		{name: "a range of limits, and full nodes", rejected: "OutOfpods", tried: "w2 w1 w3 w1", refuses: func(pod string) error {
			return map[bool]error{true: forbidden("minimum cpu usage per Container is 10m")}[strings.Contains(pod, "cpu:0")]
		}},
		{name: "a policy against all", warned: true, refuses: func(string) error { return forbidden("denied") }},
		{name: "a webhook that is down", warned: true, refuses: func(string) error { return apierrors.NewInternalError(errors.New("failed calling webhook")) }},
	} {
		synctest.Test(t, func(t *testing.T) {
			api, tried, warned := fake.NewAPI(), []string{}, false
			api.Admit = func(object *kube.Object) error {
				if object.GetKind() == "Service" {
					object.Object["spec"] = map[string]any{"clusterIPs": []any{"10.233.0.9"}}
				}
				if object.GetKind() != "Pod" {
					return nil
				}
				if test.refuses != nil && test.refuses(fmt.Sprint(object.Object)) != nil {
					return test.refuses(fmt.Sprint(object.Object))
				}
				tried, object.Object["status"] = append(tried, kube.Text(object.Object, "spec", "nodeName")), map[string]any{"phase": "Failed", "reason": test.rejected}
				return nil
			}
			emit := func(report event.Event) { warned = warned || report.Kind == event.Warning }
			job := &step.Job{Env: step.Env{API: api.Access(), Emit: emit}, Step: &step.Step{}}
			r := &rig{cluster: &spec.Cluster{}, servers: []*server{{node: "w2", steady: true}, {node: "w3", steady: true}}}
			err := errors.Join(r.setUp(t.Context(), job), r.check(t.Context(), job, converge.Target{Node: &spec.Node{Machine: &spec.Machine{Name: "w1"}}}))
			if got := strings.Join(tried, " "); err != nil || got != test.tried || warned != test.warned || len(api.Names("pods")) > 0 {
				t.Errorf("%s: got %v, a warning %t and pods on %q, of which %v are left", test.name, err, warned, got, api.Names("pods"))
			}
		})
	}
}

func TestTheCheckClosesNoPodThatWasOpen(t *testing.T) {
	closing := func(app string) []networkingv1.NetworkPolicy {
		selector := metav1.LabelSelector{MatchLabels: map[string]string{"k8s-app": app}}
		return []networkingv1.NetworkPolicy{{Spec: networkingv1.NetworkPolicySpec{PodSelector: selector, PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}}}}
	}
	for app, want := range map[string]int{"kube-dns": 2, "another": 1} {
		if got := openings(closing(app)); len(got) != want {
			t.Errorf("beside a policy for %s: got %+v", app, got)
		}
	}
}
