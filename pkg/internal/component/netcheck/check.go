package netcheck

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// trial is one question to the client pod, and what a wrong answer means.
type trial struct {
	what    string
	name    string
	records int
	padding int
	limit   time.Duration
	problem fail.Problem
}

func (r *rig) check(ctx context.Context, job *step.Job, t converge.Target) error {
	peer := r.servers[0]
	if peer.node == t.Name {
		// A lone node can only try the Service, not the way to another node.
		peer = r.servers[len(r.servers)-1]
	}
	pod := r.pod("client", t.Name)
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PEER", Value: peer.service[0]}}
	if len(peer.service) > 1 {
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "PEER6", Value: net.JoinHostPort(peer.service[1], "53")})
	}
	name, err := create(ctx, job, pod)
	if err != nil {
		return err
	}
	address, err := awaitPod(ctx, job, name, t.Name)
	if err != nil {
		return err
	}
	if _, err := awaitPod(ctx, job, peer.pod, peer.node); err != nil {
		return err
	}
	for _, trial := range r.trials(t, peer.node) {
		err := job.Wait(ctx, trial.what, trial.limit, func(ctx context.Context) error {
			ctx, cancel := step.Attempt(ctx, firstAttempt)
			defer cancel()
			return probe.Question{Name: trial.name, Padding: trial.padding}.Expect(ctx, job.Host, net.JoinHostPort(address, strconv.Itoa(port)), trial.records)
		})
		if step.TimedOut(err) {
			trial.problem.Detail = strings.TrimSpace(err.Error() + "\n" + explainPods(ctx, job, "", "k8s-app in (kube-dns, "+spec.DNSCacheApp+")", false))
			return &trial.problem
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) trials(t converge.Target, peer string) []trial {
	network := r.cluster.Network
	const again = ", then run the same command again."
	limit := answerLimit
	if !t.Fresh() {
		// After API servers have restarted, a kube-proxy may wait a minute before it watches again, and another before it lists anew.
		limit *= 2
	}
	trials := []trial{{
		what: "a Service on " + peer, name: "small." + zone, records: 1, limit: limit,
		problem: fail.Problem{
			ID: "pods-cut-off", Cause: fmt.Sprintf("a pod on this node cannot reach a pod on %s through a Service", peer),
			Next: fmt.Sprintf("Allow %s on and between %s and %s%s", r.cluster.Traffic(), t.Name, peer, again),
		},
	}, {
		what: "a large exchange with " + peer, name: "large." + zone, records: largeAnswer, padding: probe.LargeQuestion, limit: answerLimit / 3,
		problem: fail.Problem{
			ID: "large-packets-lost", Cause: fmt.Sprintf("small packets pass between pods here and on %s, but large ones are lost", peer),
			Next: "Give both hosts and the switches between them the same MTU; on VMware, also turn off checksum offload for the tunnel" + again,
		},
	}}
	if network.DualStack() {
		trials = append(trials, trial{
			what: "a Service on " + peer + " over IPv6", name: "six." + zone, records: 1, limit: answerLimit / 3,
			problem: fail.Problem{
				ID: "ipv6-cut-off", Cause: fmt.Sprintf("a pod on this node reaches a pod on %s over IPv4, but not over IPv6", peer),
				Next: fmt.Sprintf("Allow IPv6 between %s and %s, and forwarded traffic of the pod range %s%s", t.Name, peer, network.Pods6, again),
			},
		})
	}
	// Another name server than ours need not know the cluster's names.
	if !r.cluster.DNS.Managed {
		return trials
	}
	return append(trials, trial{
		what: "the cluster's DNS", name: "kubernetes.default.svc." + r.cluster.DNS.Domain, records: 1, limit: 2 * answerLimit,
		problem: fail.Problem{
			ID: "dns-broken", Cause: fmt.Sprintf("a pod on this node gets no answer from the cluster's DNS at %s", r.cluster.PodResolvers()[0]),
			Next: "If a DNS pod is named above, correct its fault. If not, allow port 53 between pods" + again,
		},
	})
}
