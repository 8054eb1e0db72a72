package kube

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HarmlessPod returns a pod for a trial. It passes the restricted Pod Security Standard, tolerates every taint, and preempts no other pod.
func HarmlessPod(meta metav1.ObjectMeta, node, image string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		NodeName:                      node,
		Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(1)),
		// The deadline ends a pod that a killed run has left behind.
		ActiveDeadlineSeconds: new(int64(24 * 3600)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(65534)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name: "trial", Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}}
}

func amounts(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// trialResources are the resources to try for a trial pod, in order. Zeros satisfy a quota that requires values, and use none of the quota or
// the node. A LimitRange may refuse zeros, and fills in its defaults if none are given. A policy may require real amounts.
var trialResources = []corev1.ResourceRequirements{
	{Requests: amounts("0", "0"), Limits: amounts("0", "0")},
	{},
	{Requests: amounts("100m", "128Mi"), Limits: amounts("100m", "128Mi")},
}

// CreateTrial creates a trial pod in kube-system, with the first of trialResources that admission accepts. If it accepts none, the error is its
// first refusal.
func (c *Client) CreateTrial(ctx context.Context, pod *corev1.Pod, options metav1.CreateOptions) (created *corev1.Pod, refusal error) {
	for _, resources := range trialResources {
		pod.Spec.Containers[0].Resources = resources
		created, err := c.CoreV1().Pods(metav1.NamespaceSystem).Create(ctx, pod, options)
		if !Refused(err) || WebhookDown(err) {
			return created, err
		}
		refusal = cmp.Or(refusal, err)
	}
	return nil, refusal
}

// NodeFull reports whether the kubelet has turned a pod away for lack of room.
func NodeFull(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed && strings.HasPrefix(pod.Status.Reason, "OutOf")
}
