package netcheck

import (
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/probe"
)

const cutOffID = "pods-cut-off"

// trial is one DNS query of the check, with the problem to report if it gets no correct answer.
type trial struct {
	what     string
	server   string
	question probe.Question
	records  int
	limit    time.Duration
	problem  fail.Problem
}

const again = ", then run the same command again."

// trials returns the queries for one node. They go through the client pod at the address client or, if that is "", straight to each Service.
func (r *rig) trials(t converge.Target, peer *server, client string) (trials []trial) {
	asker := "a pod on this node"
	via := func(string) string { return net.JoinHostPort(client, strconv.Itoa(port)) }
	if client == "" {
		asker, via = "this node", func(service string) string { return net.JoinHostPort(service, "53") }
	}
	if peer != nil {
		trials = r.peerTrials(t, peer, asker, via)
	}
	// Skip the DNS query if kubejet does not manage DNS, since another name server need not know the cluster's names.
	// Also skip it from a host if there are NetworkPolicies, which may keep hosts away from CoreDNS on purpose.
	if !r.cluster.DNS.Managed || client == "" && len(r.policies) > 0 {
		return trials
	}
	resolver := r.cluster.PodResolvers()[0]
	return append(trials, trial{
		what: "the cluster's DNS", server: via(resolver), question: probe.Question{Name: "kubernetes.default.svc." + r.cluster.DNS.Domain}, records: 1, limit: 2 * answerLimit,
		problem: fail.Problem{
			ID: "dns-broken", Cause: fmt.Sprintf("%s gets no answer from the cluster's DNS at %s", asker, resolver),
			Next: "If a pod is named above, correct its fault. If not, check that policies and firewalls allow port 53 between pods" + again,
		},
	})
}

func (r *rig) peerTrials(t converge.Target, peer *server, asker string, via func(service string) string) []trial {
	limit := answerLimit
	if !t.Fresh() {
		// After API servers have restarted, a kube-proxy may wait a minute before it watches again, and another before it lists anew.
		limit *= 2
	}
	trials := []trial{{
		what: "a Service on " + peer.node, server: via(peer.service[0]), question: probe.Question{Name: "small." + zone}, records: 1, limit: limit,
		problem: fail.Problem{
			ID: cutOffID, Cause: fmt.Sprintf("%s cannot reach a pod on %s through a Service", asker, peer.node),
			Next: fmt.Sprintf("If a pod is named above, correct its fault. If not, check that %s can pass on and between the hosts, and that no cluster-wide policy denies it%s",
				r.cluster.Traffic(), again),
		},
	}, {
		what: "a large exchange with " + peer.node, server: via(peer.service[0]), limit: answerLimit / 3,
		question: probe.Question{Name: "large." + zone, Padding: probe.LargeQuestion}, records: largeAnswer,
		problem: fail.Problem{
			ID: "large-packets-lost", Cause: fmt.Sprintf("small packets pass between pods here and on %s, but large ones are lost", peer.node),
			Next: "Give both hosts and the switches between them the same MTU; on VMware, also turn off checksum offload for the tunnel" + again,
		},
	}}
	if !r.cluster.Network.DualStack() {
		return trials
	}
	return append(trials, trial{
		what: "a Service on " + peer.node + " over IPv6", server: via(peer.service[len(peer.service)-1]), question: probe.Question{Name: "six." + zone}, records: 1, limit: answerLimit / 3,
		problem: fail.Problem{
			ID: "ipv6-cut-off", Cause: fmt.Sprintf("%s reaches a pod on %s over IPv4, but not over IPv6", asker, peer.node),
			Next: fmt.Sprintf("Check that IPv6 can pass between %s and %s, and that traffic of the pod range %s is forwarded%s", t.Name, peer.node, r.cluster.Network.Pods6, again),
		},
	})
}
