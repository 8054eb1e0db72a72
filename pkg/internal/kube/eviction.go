package kube

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Evictable reports whether a drain moves the pod: it is no static pod, no DaemonSet's, and has not ended.
func Evictable(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	_, temporary := pod.Labels[TemporaryLabel]
	return !static && !temporary && !PodEnded(pod) && !ofDaemonSet(pod)
}

func ofDaemonSet(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// Budgets lists the disruption budgets of all namespaces.
func (c *Client) Budgets(ctx context.Context) ([]policyv1.PodDisruptionBudget, error) {
	list, err := c.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// ExhaustedBudget finds a budget that covers the pod and allows no disruption now.
func ExhaustedBudget(pod *corev1.Pod, budgets []policyv1.PodDisruptionBudget) *policyv1.PodDisruptionBudget {
	for i, budget := range budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels)) && budget.Status.DisruptionsAllowed == 0 {
			return &budgets[i]
		}
	}
	return nil
}

// Holdout is a pod that a drain has left on its node.
type Holdout struct {
	Pod *corev1.Pod
	// Budget is the disruption budget that forbids the pod's eviction, or nil.
	Budget *policyv1.PodDisruptionBudget
}

// Holdouts returns the pods that a drain has not yet got off the node.
func (c *Client) Holdouts(ctx context.Context, node, selector string) (holdouts []Holdout, err error) {
	pods, err := c.PodsOn(ctx, node, selector)
	budgets, budgetsErr := c.Budgets(ctx)
	for i := range pods {
		// A finalizer may hold a pod whose containers have ended.
		if pod := &pods[i]; Evictable(pod) || len(pod.Finalizers) > 0 && !ofDaemonSet(pod) {
			holdouts = append(holdouts, Holdout{pod, ExhaustedBudget(pod, budgets)})
		}
	}
	return holdouts, errors.Join(err, budgetsErr)
}

// ForceOut deletes a node's pods without waiting for its kubelet. It skips DaemonSet pods with no volume claims, which would only be created
// again. The host must be known to run nothing.
func (c *Client) ForceOut(ctx context.Context, node string) error {
	pods, err := c.PodsOn(ctx, node, "")
	return errors.Join(err, c.forceDelete(ctx, slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return ofDaemonSet(&pod) && len(Claims(&pod)) == 0 })))
}

// DeleteNode deletes a Node and then its last pods, which a node of the same name would inherit.
// In the other order a DaemonSet replaces its pod, and the scheduler may bind that one after the Node is gone.
func (c *Client) DeleteNode(ctx context.Context, node string) error {
	if err := IgnoreNotFound(c.CoreV1().Nodes().Delete(ctx, node, metav1.DeleteOptions{})); err != nil {
		return err
	}
	pods, err := c.PodsOn(ctx, node, "")
	return errors.Join(err, c.forceDelete(ctx, pods))
}

// DeleteOrphans deletes the pods of a node whose Node is gone, as Kubernetes itself does after a minute. It does nothing if the Node is back.
func (c *Client) DeleteOrphans(ctx context.Context, node string) (gone bool, err error) {
	if _, err := c.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{}); err == nil || IgnoreNotFound(err) != nil {
		return false, err
	}
	pods, err := c.PodsOn(ctx, node, "")
	return true, errors.Join(err, c.forceDelete(ctx, pods))
}

func (c *Client) forceDelete(ctx context.Context, pods []corev1.Pod) (err error) {
	for _, pod := range pods {
		options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		err = errors.Join(err, IgnoreNotFound(c.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)))
	}
	return err
}

// AttachedAndUnused lists the volumes that are attached to a node although none of its pods claims them.
func (c *Client) AttachedAndUnused(ctx context.Context, node string) ([]string, error) {
	attachments, err := c.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var attached []string
	for _, attachment := range attachments.Items {
		if volume := attachment.Spec.Source.PersistentVolumeName; attachment.Spec.NodeName == node && volume != nil {
			attached = append(attached, *volume)
		} else if attachment.Spec.NodeName == node {
			attached = append(attached, attachment.Name)
		}
	}
	if len(attached) == 0 {
		return nil, nil
	}
	pods, err := c.PodsOn(ctx, node, "")
	for i := range pods {
		for _, name := range Claims(&pods[i]) {
			if claim, err := c.CoreV1().PersistentVolumeClaims(pods[i].Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
				attached = slices.DeleteFunc(attached, func(volume string) bool { return volume == claim.Spec.VolumeName })
			}
		}
	}
	return attached, err
}

// Claims names the PersistentVolumeClaims of a pod.
func Claims(pod *corev1.Pod) []string {
	var names []string
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}
