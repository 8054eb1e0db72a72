package netcheck

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	// startLimit is for pods to start, which takes minutes on a slow host.
	startLimit = 5 * time.Minute
	// steadyLimit replaces startLimit on a node that this run leaves alone. After it, the check tries a server on another node.
	steadyLimit = 90 * time.Second
	// answerLimit is how long to wait for an answer once the pods run.
	// It is longer than the minute for which a Service still sends traffic to the pods of a node that has lost power.
	answerLimit = 90 * time.Second
	// firstAttempt is short, since a packet that is sent before the rules are there is lost.
	firstAttempt = 400 * time.Millisecond
)

// services waits until kube-proxy serves on the node and, if it has a pod network, until it is Ready.
func services(t converge.Target, ready bool) step.Step {
	return step.Step{
		Name: "services", Host: t.Name, Title: "wait until Services work",
		Requires: append(t.Conditions(step.KernelReady, step.RuntimeUp, step.ImagesPulled, step.KubeletSettled, step.APIReachable, step.BalancerReached, step.Registered,
			step.PodNetworkSet),
			step.APIUp, step.KubeProxySet, step.NetworkApplied),
		Provides: t.Conditions(step.ServicesWorking),
		Run: func(ctx context.Context, job *step.Job) error {
			// If something else replaces kube-proxy, skip this wait. The network check itself then tests Services.
			if !t.Cluster.KubeProxy.Removed {
				if err := awaitService(ctx, job, t); err != nil {
					return err
				}
			}
			if !ready {
				return nil
			}
			if err := awaitReady(ctx, job, t); err != nil {
				return err
			}
			return awaitAgent(ctx, job, t)
		},
	}
}

// awaitAgent waits briefly for the pod network's agent. A pod that starts before the agent fails, and the kubelet retries only after 10 to 15
// seconds. A timeout is no error here, since the network check diagnoses a missing agent.
func awaitAgent(ctx context.Context, job *step.Job, t converge.Target) error {
	file := t.Cluster.Network.AgentFile
	if file == "" {
		return nil
	}
	err := job.Wait(ctx, "the pod network's agent", 10*time.Second, func(ctx context.Context) error { return job.Do(ctx, `test -e "$1"`, file) })
	if step.TimedOut(err) {
		return nil
	}
	return err
}

func awaitService(ctx context.Context, job *step.Job, t converge.Target) error {
	address := netip.AddrPortFrom(t.Cluster.Network.APIService(), 443)
	var err error
	// A host that has been a node keeps its rules when kube-proxy is gone.
	if t.Object() != nil || !t.Fresh() {
		err = job.WaitKube(ctx, "kube-proxy to start", startLimit, func(ctx context.Context, client *kube.Client) error {
			err := client.KubeProxyRuns(ctx, t.Name)
			if err != nil && !t.Fresh() {
				client.DeleteShutDownDaemons(ctx, t.Name)
			}
			return err
		})
	}
	limit := answerLimit
	// On a slow new host, kube-proxy starts beside all other pods and needs minutes for its first rules.
	if t.Fresh() {
		limit = startLimit
	}
	if err == nil {
		err = job.Wait(ctx, "kube-proxy's rules", limit, func(ctx context.Context) error {
			ctx, cancel := step.Attempt(ctx, firstAttempt)
			defer cancel()
			return job.Answers(ctx, configfile.URL(address)+"/livez")
		})
	}
	if !step.TimedOut(err) {
		return err
	}
	return &fail.Problem{
		ID: "services-unreachable", Cause: fmt.Sprintf("this node cannot reach Services: the API's own, %s, does not answer here", address),
		Detail: err.Error() + "\n" + explainPods(ctx, job, t.Name, "k8s-app=kube-proxy", true),
		Next: "If kube-proxy's log above shows an error, correct that. If not, check this host's routes and firewall for the range " +
			t.Cluster.Network.Services.String() + ". Then run the same command again.",
	}
}

func isReady(t converge.Target) func(context.Context, *kube.Client) error {
	return func(ctx context.Context, client *kube.Client) error {
		node, err := client.CoreV1().Nodes().Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ready, why := kube.NodeReady(node); !ready {
			return errors.New(why)
		}
		return nil
	}
}

func awaitReady(ctx context.Context, job *step.Job, t converge.Target) error {
	err := job.WaitKube(ctx, "the node to be Ready", startLimit, isReady(t))
	if !step.TimedOut(err) {
		return err
	}
	return &fail.Problem{
		ID: "node-not-ready", Cause: err.Error(), Detail: explainPods(ctx, job, t.Name, "", false),
		Next: "Correct what the lines above name, then run the same command again.",
	}
}

// explainPods describes up to three of a node's pods that match the selector and, unless readyToo is set, are not Ready. An empty node means any.
func explainPods(ctx context.Context, job *step.Job, node, selector string, readyToo bool) string {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	client, err := job.API.Client(ctx)
	if err != nil {
		return ""
	}
	pods, _ := client.PodsOn(ctx, node, selector)
	var lines []string
	for i := range pods {
		if (readyToo || !kube.PodReady(&pods[i])) && len(lines) < 3 {
			lines = append(lines, client.ExplainPod(ctx, &pods[i]))
		}
	}
	return strings.Join(lines, "\n")
}
