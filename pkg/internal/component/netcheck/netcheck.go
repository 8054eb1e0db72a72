// Package netcheck proves that a node works, and not merely that it is Ready.
//
// Real images have no shell, so the check runs the cluster's own CoreDNS image. A server pod on another node answers
// for a test zone behind a Service. A client pod on the checked node forwards to that Service and to the cluster's
// DNS, and is queried from its host.
package netcheck

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Owed reports whether an earlier run changed the node and did not get to check it.
func Owed(s converge.Scope, t converge.Target) bool {
	tainted := t.Object() != nil && t.Object().Unverified()
	return (t.Seen.Owed[converge.CheckOwed] || tainted) && !s.NetworkPending()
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
	rig := &rig{cluster: s.Cluster, servers: chooseServers(s, checked)}
	setUp := step.Step{
		Name: "check-setup", Title: "start the network check's server", Run: rig.setUp,
		Needs: []step.Mark{step.APIUp}, Gives: []step.Mark{step.CheckPrepared, step.Temporary},
	}
	for _, t := range checked {
		if !t.Working() && slices.ContainsFunc(rig.servers, func(server *server) bool { return server.node == t.Name }) {
			setUp.Needs = append(setUp.Needs, step.ServicesWorking.On(t.Name))
		}
	}
	plan = append(plan, setUp)
	for _, t := range checked {
		plan = append(plan, step.Step{
			Name: "check", Host: t.Name, Title: "check Services, DNS and traffic between pods",
			Needs: append(t.Marks(step.Changed, step.ServicesWorking), step.CheckPrepared, step.DNSApplied),
			After: []step.Mark{step.RoutesSet, step.ProxiesTold}, Gives: t.Marks(step.Verified),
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

// chooseServers picks the node least likely to be at fault itself, and a second one if the first is to be checked too.
func chooseServers(s converge.Scope, checked []converge.Target) []*server {
	changing := map[string]bool{}
	for _, t := range checked {
		changing[t.Name] = true
	}
	var steady, working, planes, others, unseen []string
	for _, t := range s.All() {
		switch {
		case t.Working() && !changing[t.Name]:
			steady = append(steady, t.Name)
		case t.Working():
			working = append(working, t.Name)
		case changing[t.Name] && t.ControlPlane:
			planes = append(planes, t.Name)
		case changing[t.Name]:
			others = append(others, t.Name)
		}
	}
	if s.Site.API != nil {
		for _, name := range slices.Sorted(maps.Keys(s.Site.API.Nodes)) {
			if s.Site.API.Nodes[name].Ready && !changing[name] && s.Site.Unreachable[name] == nil {
				unseen = append(unseen, name)
			}
		}
	}
	candidates := slices.Concat(steady, working, planes, others, unseen)
	servers := []*server{{node: candidates[0]}}
	if changing[candidates[0]] && len(candidates) > 1 {
		servers = append(servers, &server{node: candidates[1]})
	}
	return servers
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
	return converge.Settle(ctx, job, converge.CheckOwed)
}
