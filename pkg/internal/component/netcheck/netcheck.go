// Package netcheck proves that a node works, and not merely that it is Ready.
//
// Real images have no shell, so the check runs the cluster's own CoreDNS image. A server pod on another node answers
// for a test zone behind a Service. A client pod on the checked node forwards to that Service and to the cluster's
// DNS, and is queried from its host. Where no such pod can run, on a full node or under a strict policy, the host asks by itself.
package netcheck

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// ID is the name under which the check can be waived.
const ID = "network-check"

// Pending reports whether an earlier run changed the node and did not get to check it.
func Pending(s converge.Scope, t converge.Target) bool {
	tainted := t.Object() != nil && t.Object().Unverified()
	return (t.Unchecked() || tainted) && !s.NetworkPending()
}

func unverified(taint corev1.Taint) bool { return taint.Key == spec.UnverifiedTaint }

// Plan is the steps that check these nodes.
func Plan(s converge.Scope, checked []converge.Target) step.Plan {
	if len(checked) == 0 {
		return nil
	}
	var plan step.Plan
	for _, t := range checked {
		plan = append(plan, services(t, !s.NetworkPending()))
	}
	if s.NetworkPending() {
		return plan
	}
	if s.Cluster.Run.SkipNetworkCheck {
		for _, t := range checked {
			plan = append(plan, skip(t))
		}
		return plan
	}
	rig := newRig(s, checked)
	setUp := step.Step{
		Name: "check-setup", Title: "start the network check's server", Run: rig.setUp,
		Requires: []step.Condition{step.APIUp}, Provides: []step.Condition{step.CheckPrepared, step.Temporary},
	}
	if s.Site.API != nil {
		setUp.Try = rig.tryAdmission
	}
	for _, t := range checked {
		if !t.Working() && slices.ContainsFunc(rig.firstServers(), func(server *server) bool { return server.node == t.Name }) {
			setUp.Requires = append(setUp.Requires, step.ServicesWorking.On(t.Name))
		}
	}
	plan = append(plan, setUp)
	for _, t := range checked {
		if t.Object() == nil && !s.Site.Founding {
			plan = append(plan, rig.startEarly(t))
		}
		plan = append(plan, step.Step{
			Name: "check", Host: t.Name, Title: "check Services, DNS and traffic between pods",
			Requires: append(t.Conditions(step.Changed, step.ServicesWorking), step.CheckPrepared, step.DNSApplied),
			After:    []step.Condition{step.RoutesSet, step.ProxiesTold, clientMade.On(t.Name)}, Provides: t.Conditions(step.Verified),
			Run: func(ctx context.Context, job *step.Job) error {
				if err := rig.check(ctx, job, t); err != nil {
					return err
				}
				return admit(ctx, job, t)
			},
		})
	}
	return plan
}

// Again is the step that checks one node once more, after a step of the whole cluster has restarted the API servers.
func Again(s converge.Scope, t converge.Target, after step.Condition) step.Plan {
	if s.Cluster.Run.SkipNetworkCheck || s.NetworkPending() {
		return nil
	}
	rig := newRig(s, []converge.Target{t})
	return step.Plan{{
		Name: "check-again", Title: "check the network once more", Requires: []step.Condition{after}, Provides: []step.Condition{step.Temporary},
		Run: func(ctx context.Context, job *step.Job) error {
			if err := rig.setUp(ctx, job); err != nil {
				return err
			}
			return rig.check(ctx, job.On(t.Name), t)
		},
	}}
}

func skip(t converge.Target) step.Step {
	return step.Step{
		Name: "check-skipped", Host: t.Name, Title: "let pods onto the node unchecked", Requires: t.Conditions(step.Changed, step.ServicesWorking),
		Run: func(ctx context.Context, job *step.Job) error {
			job.Emit.Warn(&fail.Problem{ID: "check-skipped", Cause: "the network check did not run on " + t.Name + ", as --ignore-check " + ID + " asks"})
			return admit(ctx, job, t)
		},
	}
}

// admit lets workloads onto a node that has passed.
func admit(ctx context.Context, job *step.Job, t converge.Target) error {
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		node, err := client.CoreV1().Nodes().Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil || !slices.ContainsFunc(node.Spec.Taints, unverified) {
			return err
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, unverified)
		_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return err
	}
	return converge.Commit(ctx, job, spec.CheckPending)
}
