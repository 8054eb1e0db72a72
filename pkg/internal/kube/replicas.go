package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Workload is a controller that keeps a number of pods running. Its JSON is stored on Nodes.
type Workload struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	// Ready is how many of its pods were.
	Ready int64 `json:"ready"`
}

func (w Workload) String() string { return fmt.Sprintf("%s %s/%s", w.Kind, w.Namespace, w.Name) }

// WorkloadOf is false for a pod that nothing would start again at once, such as a Job's.
func WorkloadOf(pod *corev1.Pod) (Workload, bool) {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || !slices.Contains([]string{"apps/v1 ReplicaSet", "apps/v1 StatefulSet", "v1 ReplicationController"}, owner.APIVersion+" "+owner.Kind) {
		return Workload{}, false
	}
	return Workload{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}, true
}

// Replicas are both 0 for a workload that is gone.
func (c *Client) Replicas(ctx context.Context, w Workload) (ready, wanted int64, err error) {
	object, err := c.Get(ctx, Reference(w.APIVersion, w.Kind, w.Namespace, w.Name))
	if err != nil {
		return 0, 0, IgnoreNotFound(err)
	}
	ready, _, _ = unstructured.NestedInt64(object.Object, "status", "readyReplicas")
	wanted, _, _ = unstructured.NestedInt64(object.Object, "spec", "replicas")
	return ready, wanted, nil
}

// SplitLastReplicas parts pods that are to be evicted into those that can go now, and those which a workload's users depend on
// until another replica is up.
func (c *Client) SplitLastReplicas(ctx context.Context, pods []corev1.Pod) (spare, last []corev1.Pod, err error) {
	cordoned, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
	if err != nil {
		return nil, nil, err
	}
	draining := map[string]bool{}
	for _, node := range cordoned.Items {
		draining[node.Name] = node.Annotations[spec.CordonedNote] != ""
	}
	neighbours := map[string][]corev1.Pod{}
	for _, pod := range pods {
		if _, replicated := WorkloadOf(&pod); replicated && neighbours[pod.Namespace] == nil {
			list, err := c.CoreV1().Pods(pod.Namespace).List(ctx, metav1.ListOptions{})
			if err != nil {
				return nil, nil, err
			}
			neighbours[pod.Namespace] = list.Items
		}
		if lastReplica(&pod, neighbours[pod.Namespace], draining) {
			last = append(last, pod)
		} else {
			spare = append(spare, pod)
		}
	}
	return spare, last, nil
}

// lastReplica picks the same pod whichever node asks, so that nodes which drain together do not wait for each other.
// It picks none where waiting cannot help: of a single replica, or when the next has no place to go.
func lastReplica(pod *corev1.Pod, neighbours []corev1.Pod, draining map[string]bool) bool {
	own, replicated := WorkloadOf(pod)
	if !replicated || !serving(pod) {
		return false
	}
	siblings := 0
	for i := range neighbours {
		other := &neighbours[i]
		if workload, _ := WorkloadOf(other); workload != own || other.Name == pod.Name || !Evictable(other) {
			continue
		}
		if siblings++; unschedulable(other) || serving(other) && (!draining[other.Spec.NodeName] || other.Name < pod.Name) {
			return false
		}
	}
	return siblings > 0
}

func serving(pod *corev1.Pod) bool { return PodReady(pod) && pod.DeletionTimestamp == nil }

func unschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
}
