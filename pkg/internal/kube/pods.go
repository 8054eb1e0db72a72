package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// PodsOn lists a node's pods in all namespaces. An empty node or label selector matches any.
func (c *Client) PodsOn(ctx context.Context, node, selector string) ([]corev1.Pod, error) {
	options := metav1.ListOptions{LabelSelector: selector}
	if node != "" {
		options.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", node).String()
	}
	list, err := c.CoreV1().Pods("").List(ctx, options)
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// KubeProxyRuns returns an error until the node's kube-proxy has started.
func (c *Client) KubeProxyRuns(ctx context.Context, node string) error {
	pods, err := c.PodsOn(ctx, node, "k8s-app=kube-proxy")
	if err == nil && (len(pods) == 0 || pods[0].Status.Phase != corev1.PodRunning) {
		return errors.New("its pod is not running")
	}
	return err
}

// DeleteShutDownDaemons deletes the DaemonSets' pods that a node's shutdown has ended or turned away. Their controller does that too,
// but counts each as a failure and waits twice as long for the next, up to a quarter of an hour. So this only saves time, and may fail.
func (c *Client) DeleteShutDownDaemons(ctx context.Context, node string) {
	pods, _ := c.PodsOn(ctx, node, "")
	for i := range pods {
		pod := &pods[i]
		shutDown := pod.Status.Phase == corev1.PodFailed && (pod.Status.Reason == "NodeShutdown" || pod.Status.Reason == "Terminated")
		if owner, _ := WorkloadOf(pod); shutDown && owner.Kind == "DaemonSet" {
			_ = c.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
		}
	}
}

// NodeReady reports whether a Node is Ready, and otherwise what its kubelet says.
func NodeReady(node *corev1.Node) (bool, string) {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue, condition.Message
		}
	}
	return false, "its kubelet has not reported yet"
}

// PodReady reports whether a pod is Ready.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// PodEnded reports whether a pod's containers have all exited for good.
func PodEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// ExplainPod gathers why a pod does not work: its state, its latest warning and the end of its log.
func (c *Client) ExplainPod(ctx context.Context, pod *corev1.Pod) string {
	lines := []string{strings.TrimSpace(fmt.Sprintf("pod %s/%s is %s %s", pod.Namespace, pod.Name, pod.Status.Phase, pod.Status.Message))}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
			lines = append(lines, waiting.Reason+": "+waiting.Message)
		}
	}
	if warnings := c.Warnings(ctx, pod); len(warnings) > 0 {
		lines = append(lines, warnings[len(warnings)-1])
	}
	options := &corev1.PodLogOptions{Container: failingContainer(pod), TailLines: new(int64(300))}
	if log, err := c.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx); err == nil {
		lines = append(lines, lastWords(string(log))...)
	}
	return strings.Join(lines, "\n")
}

// lastWords are the last three lines of a log or, if a Go program has crashed, the last before its stack.
func lastWords(log string) []string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	for i, line := range slices.Backward(lines) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			lines = lines[:i+1]
			break
		}
	}
	return lines[max(0, len(lines)-3):]
}

// failingContainer is the first one that has exited and is not ready, which may be an init container or a sidecar, or else the pod's first.
func failingContainer(pod *corev1.Pod) string {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := status.State.Terminated; !status.Ready && (status.RestartCount > 0 || ended != nil && ended.ExitCode != 0) {
			return status.Name
		}
	}
	return pod.Spec.Containers[0].Name
}

// Warnings are the messages of a pod's warning events, oldest first, or none if they cannot be read.
func (c *Client) Warnings(ctx context.Context, pod *corev1.Pod) (messages []string) {
	selector := fields.Set{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning}
	events, err := c.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return nil
	}
	for _, event := range events.Items {
		messages = append(messages, event.Message)
	}
	return messages
}

// QuickPings makes a Kubernetes client notice within seconds that its API server has lost power.
// The default takes 45, by when a node is marked NotReady.
var QuickPings = []corev1.EnvVar{
	{Name: "HTTP2_READ_IDLE_TIMEOUT_SECONDS", Value: "5"},
	{Name: "HTTP2_PING_TIMEOUT_SECONDS", Value: "5"},
}

// WithQuickPings returns a container's environment with QuickPings added, without duplicates.
func WithQuickPings(environment []corev1.EnvVar) []corev1.EnvVar {
	return append(slices.DeleteFunc(environment, func(has corev1.EnvVar) bool { return slices.Contains(QuickPings, has) }), QuickPings...)
}

// Crashing finds a pod with these labels and this annotation that has exited again and again, or returns nil.
func (c *Client) Crashing(ctx context.Context, namespace string, selector map[string]string, annotation, value string) *corev1.Pod {
	list, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(selector), ResourceVersion: "0"})
	if err != nil {
		return nil
	}
	for i, pod := range list.Items {
		crashes := slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
			return status.RestartCount >= 2 && !status.Ready
		})
		if crashes && pod.Annotations[annotation] == value {
			return &list.Items[i]
		}
	}
	return nil
}

// Literal keeps the kubelet from taking $(NAME) in a container's argument or environment for a variable.
func Literal(value string) string { return strings.ReplaceAll(value, "$", "$$") }

// AppOf is the name by which a pod's labels call its application.
func AppOf(labels map[string]string) string { return cmp.Or(labels["k8s-app"], labels["app"]) }
