package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
)

const (
	trialLabel = "kubejet.io/trial"
	// A pod gets trialLimit to start, and troubleLimit once the kubelet has reported an error. A network's agent may need a second try.
	trialLimit   = 2 * time.Minute
	troubleLimit = 15 * time.Second
	// requestLimit is longer than a webhook's usual timeout of ten seconds. It is needed because an API server whose etcd has lost its quorum
	// accepts a request and never answers.
	requestLimit = 15 * time.Second
)

// TryPods starts a pod that does nothing on each node, with the image that is given for it, and deletes it again.
// Nothing else shows every reason why pods do not start.
func TryPods(ctx context.Context, client *kube.Client, images map[string]string) facts.PodTrials {
	pods := client.CoreV1().Pods(metav1.NamespaceSystem)
	run := rand.Text()
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		// The second selector deletes the pods that a killed run left, once their deadline has ended them.
		for _, which := range []metav1.ListOptions{{LabelSelector: trialLabel + "=" + run}, {LabelSelector: trialLabel, FieldSelector: "status.phase=Failed"}} {
			_ = pods.DeleteCollection(ctx, *metav1.NewDeleteOptions(0), which)
		}
	}()
	trials := facts.PodTrials{Failures: map[string]string{}}
	var mutex sync.Mutex
	var group errgroup.Group
	group.SetLimit(100)
	for node, image := range images {
		group.Go(func() error {
			pod := kube.HarmlessPod(metav1.ObjectMeta{GenerateName: "kubejet-check-trial-", Labels: map[string]string{trialLabel: run}}, node, image)
			pod.Spec.ActiveDeadlineSeconds = new(int64(2 * trialLimit.Seconds()))
			failure, err := tryPod(ctx, client, pod)
			mutex.Lock()
			defer mutex.Unlock()
			if trials.Refusal = cmp.Or(trials.Refusal, err); failure != "" {
				trials.Failures[node] = failure
			}
			return nil
		})
	}
	_ = group.Wait() // the failures are in the trials
	// Webhooks usually exempt kube-system, so also try a dry run in the default namespace.
	ordinary := kube.HarmlessPod(metav1.ObjectMeta{GenerateName: "kubejet-check-trial-"}, "", "pause")
	asking, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	if err := client.TryPod(asking, metav1.NamespaceDefault, ordinary); kube.WebhookDown(err) {
		trials.Refusal = err
	}
	trials.WebhookDown = kube.WebhookDown(trials.Refusal)
	return trials
}

// tryPod gives the kubelet's own words for why the pod does not start, or "" if it does or the node is merely full.
func tryPod(ctx context.Context, client *kube.Client, wanted *corev1.Pod) (failure string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(requestLimit, func() { cancel(errors.New("the API has stopped answering")) })
	defer silence.Stop()
	pod, err := client.CreateTrial(ctx, wanted, metav1.CreateOptions{})
	for began := time.Now(); err == nil; pod, err = client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{}) {
		silence.Reset(requestLimit + trialLimit/20)
		waited := time.Since(began)
		switch {
		case kube.PodReady(pod) || kube.NodeFull(pod):
			return "", nil
		case kube.PodEnded(pod) || waited > trialLimit || waited > troubleLimit && len(client.Warnings(ctx, pod)) > 0:
			return client.ExplainPod(ctx, pod), nil
		}
		select {
		case <-time.After(200*time.Millisecond + waited/20):
		case <-ctx.Done():
		}
	}
	return "", cmp.Or(context.Cause(ctx), err)
}
