package converge

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// EditNode changes a Node if it still exists.
func EditNode(ctx context.Context, job *step.Job, name string, edit func(*corev1.Node) (changed bool)) error {
	return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && edit(node) {
			_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		}
		return kube.IgnoreNotFound(err)
	})
}

// Annotate sets one annotation of a Node.
func Annotate(ctx context.Context, job *step.Job, name, key, value string) error {
	return EditNode(ctx, job, name, func(node *corev1.Node) bool {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
		return true
	})
}

// Uncordon is an edit for EditNode. It makes the Node schedulable if kubejet cordoned it, and always removes the cordoned and drained
// annotations.
func Uncordon(node *corev1.Node) (changed bool) {
	ours, drained := node.Annotations[spec.CordonedNote] != "", node.Annotations[spec.DrainedNote] != ""
	node.Spec.Unschedulable = node.Spec.Unschedulable && !ours
	delete(node.Annotations, spec.CordonedNote)
	delete(node.Annotations, spec.DrainedNote)
	return ours || drained
}

// Note is an annotation of the target's Node, or "".
func (t Target) Note(key string) string {
	if t.Object() == nil {
		return ""
	}
	return t.Object().Annotations[key]
}

// AwaitDetached waits until the node's volumes are detached. It ignores volumes of the pods that a drain leaves running, such as DaemonSet pods.
func AwaitDetached(ctx context.Context, job *step.Job, name string, limit time.Duration) error {
	err := job.WaitKube(ctx, "its volumes to detach", limit, func(ctx context.Context, client *kube.Client) error {
		attached, err := client.AttachedAndUnused(ctx, name)
		if err == nil && len(attached) > 0 {
			err = fmt.Errorf("still attached: %s", strings.Join(attached, ", "))
		}
		return err
	})
	if !step.TimedOut(err) {
		return err
	}
	return &fail.Problem{
		ID: "volumes-attached", Cause: err.Error(),
		Next: "See why with `kubectl get volumeattachments` and in the storage driver's log, then run the same command again.",
	}
}

// KubeletHealthy asks the kubelet of the job's host, which has this address. If its page for health is moved or off, any answer at its main port counts.
func KubeletHealthy(ctx context.Context, job *step.Job, address netip.Addr) error {
	err := job.Healthy(ctx, spec.KubeletHealthURL)
	if err == nil {
		return nil
	}
	answers := func(url string) bool { return job.Answers(ctx, url) == nil }
	mainPort := "https://" + netip.AddrPortFrom(address, spec.KubeletPort).String()
	if runsWithoutPage := answers(mainPort) && !answers(spec.KubeletHealthURL); runsWithoutPage {
		err = nil
	}
	return err
}
