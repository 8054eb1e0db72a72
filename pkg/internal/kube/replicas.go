package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Workload is whatever owns pods and keeps them running: a ReplicaSet, a DaemonSet or an operator's own object. Its JSON is stored on Nodes.
type Workload struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	// Node is set for a DaemonSet and for static pods, of which only those on that node count.
	Node string `json:"node,omitempty"`
	// Ready is how many of the workload's pods were ready when it was recorded.
	Ready int64 `json:"ready"`
}

func (w Workload) String() string {
	if w.Kind == "Node" {
		return "the static pods in " + w.Namespace
	}
	return fmt.Sprintf("%s %s/%s", w.Kind, w.Namespace, w.Name)
}

// WorkloadOf returns the workload that owns the pod. It is false for a pod that has no owner, or that ends by itself, as a Job's does.
func WorkloadOf(pod *corev1.Pod) (Workload, bool) {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
		return Workload{}, false
	}
	workload := Workload{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
	if owner.Kind == "DaemonSet" || owner.Kind == "Node" {
		workload.Node = pod.Spec.NodeName
	}
	return workload, true
}

// Owns reports whether the pod is one of the workload's.
func (w Workload) Owns(pod *corev1.Pod) bool {
	own, _ := WorkloadOf(pod)
	own.Ready = w.Ready
	return own == w
}

// Serving reports whether a pod is ready, and has not been told to end.
func Serving(pod *corev1.Pod) bool { return PodReady(pod) && pod.DeletionTimestamp == nil }

// Unschedulable reports whether the scheduler has found no node for a pod.
func Unschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
}

// Census is a look at the pods of whole namespaces, which lists each only once.
type Census struct {
	client *Client
	pods   map[string][]corev1.Pod
}

// Census returns a new, empty Census.
func (c *Client) Census() *Census { return &Census{c, map[string][]corev1.Pod{}} }

// Replicas are the workload's pods that have not ended.
func (c *Census) Replicas(ctx context.Context, w Workload) (replicas []*corev1.Pod, err error) {
	key := w.Namespace + " " + w.Node
	if _, listed := c.pods[key]; !listed {
		options := metav1.ListOptions{}
		if w.Node != "" {
			options.FieldSelector = "spec.nodeName=" + w.Node
		}
		// A hundred nodes of one batch must not each have the API server list the same large namespace.
		list, err, _ := c.client.listing.Do(key, func() (any, error) { return c.client.CoreV1().Pods(w.Namespace).List(ctx, options) })
		if err != nil {
			return nil, err
		}
		c.pods[key] = list.(*corev1.PodList).Items
	}
	for i := range c.pods[key] {
		if pod := &c.pods[key][i]; w.Owns(pod) && !PodEnded(pod) {
			replicas = append(replicas, pod)
		}
	}
	return replicas, nil
}

// Ready counts the workload's pods that serve.
func (c *Census) Ready(ctx context.Context, w Workload) (int64, error) {
	replicas, err := c.Replicas(ctx, w)
	return int64(len(slices.DeleteFunc(replicas, func(pod *corev1.Pod) bool { return !Serving(pod) }))), err
}

// Recovered is nil once a workload has as many ready pods as it had, or as it now wants.
func (c *Census) Recovered(ctx context.Context, w Workload) error {
	ready, err := c.Ready(ctx, w)
	if err != nil || ready >= w.Ready {
		return err
	}
	wanted, err := c.client.Wanted(ctx, w)
	if err != nil || ready >= wanted {
		return err
	}
	return fmt.Errorf("%s has %d ready pod(s), and had %d", w, ready, w.Ready)
}

// Wanted is how many pods the workload asks for: none if it is gone, and as many as it had if its kind does not say.
func (c *Client) Wanted(ctx context.Context, w Workload) (int64, error) {
	if w.Kind == "Node" {
		return w.Ready, nil
	}
	object, err := c.Get(ctx, Reference(w.APIVersion, w.Kind, w.Namespace, w.Name))
	if apierrors.IsNotFound(err) {
		// An operator's object need not be in a namespace.
		object, err = c.Get(ctx, Reference(w.APIVersion, w.Kind, "", w.Name))
	}
	if err != nil || object.GetDeletionTimestamp() != nil {
		return 0, IgnoreNotFound(err)
	}
	for _, field := range [][]string{{"spec", "replicas"}, {"spec", "instances"}, {"status", "desiredNumberScheduled"}} {
		if wanted, has, _ := unstructured.NestedInt64(object.Object, field...); has {
			return wanted, nil
		}
	}
	return w.Ready, nil
}

// LastReplica reports whether a pod must stay until another replica is ready on a node that is not being drained. If several replicas are on
// draining nodes, the one with the lowest name stays, so that the drains do not wait for each other.
func LastReplica(pod *corev1.Pod, replicas []*corev1.Pod, draining []string) bool {
	return Serving(pod) && !slices.ContainsFunc(replicas, func(other *corev1.Pod) bool {
		return other.Name != pod.Name && Serving(other) && (!slices.Contains(draining, other.Spec.NodeName) || other.Name < pod.Name)
	})
}
