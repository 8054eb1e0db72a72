package netcheck

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/lists"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// check tests the node's network against one server pod after another, until a result shows whether the node itself works.
func (r *rig) check(ctx context.Context, job *step.Job, t converge.Target) error {
	defer r.release(ctx, job)
	refusal, cutOff := r.refusal, error(nil)
	for _, peer := range r.serversFor(t.Name) {
		if refusal != nil || cutOff != nil && peer.node == t.Name {
			break
		}
		if err := peer.create(ctx, job, r); isRefusal(err) {
			refusal = err
			break
		} else if err != nil {
			return err
		}
		err := r.checkAgainst(ctx, job, t, peer)
		switch {
		case errors.Is(err, errNoServer):
		case fail.Is(err, cutOffID) && cutOff == nil:
			// The fault may be the other node's.
			cutOff = err
		case err == nil && cutOff != nil:
			job.Warn(cutOff, "It does reach "+peer.node+", so the fault is likely on that other node. Run `kubejet doctor`.")
			return nil
		default:
			return err
		}
	}
	if cutOff != nil {
		return cutOff
	}
	if refusal != nil {
		job.Emit.Warn(withoutPods(refusal))
	}
	return r.checkAgainst(ctx, job, t, nil)
}

var errNoServer = errors.New("the server does not start on that node")

// checkAgainst sends the test queries through a client pod if the node can run one, and otherwise from the host.
// If peer is nil, it tests only the cluster's DNS.
func (r *rig) checkAgainst(ctx context.Context, job *step.Job, t converge.Target, peer *server) error {
	var client string
	if peer != nil {
		name, err := r.clientPod(ctx, job, t, peer)
		if err == nil {
			defer deletePod(ctx, job, name)
			client, err = awaitPod(ctx, job, name, t.Name, startLimit)
		}
		if err != nil && !excused(job, t, err) {
			return err
		}
		if err := peer.await(ctx, job); step.Failed(ctx, err) {
			return errNoServer
		} else if err != nil {
			return err
		}
	}
	for _, trial := range r.trials(t, peer, client) {
		if err := r.run(ctx, job, trial); err != nil {
			return err
		}
	}
	return nil
}

// excused reports whether the client pod failed for a reason that does not count against the node: admission refused it, the node is full, or the
// node was under disk pressure before this run.
func excused(job *step.Job, t converge.Target, err error) bool {
	switch {
	case isRefusal(err):
		job.Emit.Warn(withoutPods(err))
	case errors.Is(err, errNodeFull):
		job.Emit(event.Event{Kind: event.Note, Host: t.Name, Text: "it has no room for the check's pod, so the network is tried from the host"})
	case errors.Is(err, errRejected) && t.Object() != nil && t.Object().DiskPressure:
		job.Warn(err, "It was under disk pressure before this run, so the network is tried from the host. Free some of its disk.")
	default:
		return false
	}
	return true
}

// clientMade is the state of a new node whose client pod has been made early, if that could be done.
var clientMade = step.Condition{State: "check's client made"}

// earlyLimit is short, since a network that needs kube-proxy makes the node Ready only afterwards.
const earlyLimit = 5 * time.Second

// startEarly is the step that lets a new node's client pod start beside kube-proxy. The check reports whatever keeps it from that.
func (r *rig) startEarly(t converge.Target) step.Step {
	return step.Step{
		Name: "check-pod", Host: t.Name, Title: "start the network check's pod", Provides: t.Conditions(clientMade),
		Requires: append(t.Conditions(step.Registered, step.PodNetworkSet), step.CheckPrepared),
		Run: func(ctx context.Context, job *step.Job) error {
			peer := r.serversFor(t.Name)[0]
			canStart := r.refusal == nil && peer.create(ctx, job, r) == nil && job.WaitKube(ctx, "the node to be Ready", earlyLimit, isReady(t)) == nil
			if !canStart {
				return nil
			}
			if err := awaitAgent(ctx, job, t); err != nil {
				return err
			}
			if name, err := createPod(ctx, job, r.client(t, peer)); err == nil {
				r.early.Store(t.Name, name)
			}
			return nil
		},
	}
}

// clientPod returns the name of a client for this server. The first is the one that was started early, if there is one.
func (r *rig) clientPod(ctx context.Context, job *step.Job, t converge.Target, peer *server) (string, error) {
	if name, started := r.early.LoadAndDelete(t.Name); started {
		return name.(string), nil
	}
	return createPod(ctx, job, r.client(t, peer))
}

func (r *rig) client(t converge.Target, peer *server) *corev1.Pod {
	pod := r.pod("client", t.Name)
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PEER", Value: peer.service[0]}}
	if len(peer.service) > 1 {
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "PEER6", Value: net.JoinHostPort(peer.service[1], "53")})
	}
	return pod
}

func (r *rig) run(ctx context.Context, job *step.Job, trial trial) error {
	err := job.Wait(ctx, trial.what, trial.limit, func(ctx context.Context) error {
		ctx, cancel := step.Attempt(ctx, firstAttempt)
		defer cancel()
		return trial.question.Expect(ctx, job.Host, trial.server, trial.records)
	})
	if !step.TimedOut(err) {
		return err
	}
	evidence := []string{err.Error(), explainPods(ctx, job, "", "k8s-app in (kube-dns, "+spec.DNSCacheApp+", "+cmp.Or(r.cluster.Network.App, "kube-dns")+")", false)}
	if len(r.policies) > 0 {
		evidence = append(evidence, namespace+" has the NetworkPolicies "+strings.Join(r.policies, ", "))
	}
	trial.problem.Detail = strings.Join(lists.NonZero(evidence), "\n")
	return &trial.problem
}
