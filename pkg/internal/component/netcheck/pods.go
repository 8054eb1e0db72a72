package netcheck

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file creates the check's pods, and handles admission control refusing them.

// webhookLimit is for a webhook to be reachable again after a restart.
const webhookLimit = 20 * time.Second

// refused wraps the error with which admission control rejected one of the check's objects.
type refused struct{ error }

func isRefusal(err error) bool {
	_, is := errors.AsType[refused](err)
	return is
}

// admitted is job.Kube for a call that creates an object. It wraps a lasting rejection by admission control in refused.
func admitted(ctx context.Context, job *step.Job, create func(context.Context, *kube.Client) error) error {
	began := time.Now()
	return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		err := create(ctx, client)
		// A new cluster refuses pods until its controller has made the namespace's account.
		passing := err != nil && strings.Contains(err.Error(), "error looking up service account") || kube.WebhookDown(err) && time.Since(began) < webhookLimit
		if kube.Refused(err) && !passing {
			return refused{err}
		}
		return err
	})
}

func createPod(ctx context.Context, job *step.Job, pod *corev1.Pod) (name string, err error) {
	err = admitted(ctx, job, func(ctx context.Context, client *kube.Client) error {
		created, err := client.CreateTrial(ctx, pod, metav1.CreateOptions{})
		if err == nil {
			name = created.Name
		}
		return err
	})
	return name, err
}

// deletePod need not succeed, since the end of the run deletes all such pods.
func deletePod(ctx context.Context, job *step.Job, name string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if client, err := job.API.Client(ctx); err == nil {
		_ = client.CoreV1().Pods(namespace).Delete(ctx, name, *metav1.NewDeleteOptions(0))
	}
}

// tryAdmission creates a check pod as a dry run before any change, and warns if admission control refuses it. A refusal does not stop the run.
func (r *rig) tryAdmission(ctx context.Context, job *step.Job) error {
	client, err := job.API.Client(ctx)
	if err != nil || len(r.servers) == 0 {
		return err
	}
	if _, err := client.CreateTrial(ctx, r.pod("server", r.servers[0].node), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); kube.Refused(err) {
		job.Emit.Warn(withoutPods(err))
	}
	return nil
}

func withoutPods(refusal error) error {
	return &fail.Problem{
		ID: "check-reduced", Cause: "the cluster does not admit the network check's pods, so Services and DNS are tried from the hosts alone", Detail: refusal.Error(),
		Next: "For the whole check, let pods with the label " + kube.TemporaryLabel + " into " + namespace + ".",
	}
}

var (
	errNodeFull = errors.New("the node is full")
	errRejected = errors.New("the kubelet rejected the pod")
)

// awaitPod returns the pod's address once it runs.
func awaitPod(ctx context.Context, job *step.Job, name, node string, limit time.Duration) (address string, err error) {
	var pod *corev1.Pod
	err = job.WaitKube(ctx, "a pod to start on "+node, limit, func(ctx context.Context, client *kube.Client) error {
		seen, err := client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		pod = seen
		switch {
		case kube.NodeFull(pod):
			return step.Hopeless(errNodeFull)
		case pod.Status.Phase == corev1.PodFailed:
			return step.Hopeless(errRejected)
		case !kube.PodReady(pod):
			return errors.New("it is not running")
		}
		return nil
	})
	if err == nil {
		return pod.Status.PodIP, nil
	}
	if pod == nil || !step.TimedOut(err) && !errors.Is(err, errRejected) {
		return "", err
	}
	problem := &fail.Problem{
		ID: "pods-do-not-start", Cause: "a pod cannot start on " + node, Next: "Correct what the lines above name, then run the same command again.", Err: err,
	}
	if client, err := job.API.Client(ctx); err == nil {
		problem.Detail = client.ExplainPod(ctx, pod)
	}
	return "", problem
}
