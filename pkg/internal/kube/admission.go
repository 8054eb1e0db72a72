package kube

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

// This file asks whether pods can be made.

// WebhookDown reports whether a request was refused because an admission webhook did not answer.
func WebhookDown(err error) bool {
	return apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook")
}

// Refused reports whether admission turned an object down, as opposed to the API being out of reach.
func Refused(err error) bool {
	// An API server that is still starting denies every request with this message, which is not admission's refusal.
	unauthorized := err != nil && strings.Contains(err.Error(), " cannot create resource ")
	return WebhookDown(err) || !unauthorized && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err))
}

// TryPod asks admission for its verdict, and stores nothing.
func (c *Client) TryPod(ctx context.Context, namespace string, pod *corev1.Pod) error {
	_, err := c.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	// A webhook from before Kubernetes 1.16 may not support dry runs.
	if err != nil && strings.Contains(err.Error(), "does not support dry run") {
		return nil
	}
	return err
}

// Successor is the pod that its owner would make in this one's place. It comes from the owner's template if there is one,
// since a webhook may refuse what it has added to the pod itself.
func (c *Client) Successor(ctx context.Context, pod *corev1.Pod, owner Workload) (*corev1.Pod, error) {
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: *pod.Spec.DeepCopy()}
	template.Spec.NodeName, template.Spec.EphemeralContainers = "", nil
	if slices.Contains([]string{"apps/v1", "v1"}, owner.APIVersion) {
		object, err := c.Get(ctx, Reference(owner.APIVersion, owner.Kind, owner.Namespace, owner.Name))
		if err != nil {
			return nil, err
		}
		fields, _, _ := unstructured.NestedMap(object.Object, "spec", "template")
		template = corev1.PodTemplateSpec{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &template); err != nil {
			return nil, err
		}
		// A StatefulSet adds the volumes of its claims to each pod, and its template lacks them.
		for _, volume := range pod.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil && !slices.ContainsFunc(template.Spec.Volumes, func(has corev1.Volume) bool { return has.Name == volume.Name }) {
				template.Spec.Volumes = append(template.Spec.Volumes, volume)
			}
		}
	}
	meta := metav1.ObjectMeta{GenerateName: owner.Name + "-", Labels: template.Labels, Annotations: template.Annotations, OwnerReferences: pod.OwnerReferences}
	return &corev1.Pod{ObjectMeta: meta, Spec: template.Spec}, nil
}

// TrySuccessor creates a replacement pod in a dry run, and returns admission's refusal, or nil.
func (c *Client) TrySuccessor(ctx context.Context, successor *corev1.Pod, namespace string) (refusal, err error) {
	err = c.TryPod(ctx, namespace, successor)
	if !Refused(err) {
		return nil, err
	}
	name := facts.Submatch(`exceeded quota: ([^,]+),`, err.Error())
	if name == "" {
		return err, nil
	}
	// The evicted pod frees its share of the quota, which is enough for its replacement unless the quota is already exceeded.
	refusal = err
	quota, err := c.CoreV1().ResourceQuotas(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, IgnoreNotFound(err)
	}
	for resource, hard := range quota.Status.Hard {
		if used := quota.Status.Used[resource]; used.Cmp(hard) > 0 && strings.Contains(refusal.Error(), string(resource)+"=") {
			return refusal, nil
		}
	}
	return nil, nil
}

// Gate is an admission webhook without whose answer no pod that it matches can be made.
type Gate struct {
	Name string
	// Namespace and Pods choose the pods that serve it.
	Namespace string
	Pods      labels.Selector

	namespaces, objects *metav1.LabelSelector
}

// Gates are the webhooks on the creation of pods that fail closed, and that pods of this cluster serve.
func (c *Client) Gates(ctx context.Context) (gates []Gate, err error) {
	validating, err := c.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	mutating, err := c.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var hooks []admissionv1.ValidatingWebhook
	for _, config := range validating.Items {
		hooks = append(hooks, config.Webhooks...)
	}
	for _, config := range mutating.Items {
		for _, hook := range config.Webhooks {
			hooks = append(hooks, admissionv1.ValidatingWebhook{
				Name: hook.Name, ClientConfig: hook.ClientConfig, Rules: hook.Rules, FailurePolicy: hook.FailurePolicy,
				NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector,
			})
		}
	}
	for _, hook := range hooks {
		target := hook.ClientConfig.Service
		if target == nil || hook.FailurePolicy != nil && *hook.FailurePolicy == admissionv1.Ignore || !slices.ContainsFunc(hook.Rules, createsPods) {
			continue
		}
		service, err := c.CoreV1().Services(target.Namespace).Get(ctx, target.Name, metav1.GetOptions{})
		if IgnoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil && len(service.Spec.Selector) > 0 {
			gates = append(gates, Gate{hook.Name, target.Namespace, labels.SelectorFromSet(service.Spec.Selector), hook.NamespaceSelector, hook.ObjectSelector})
		}
	}
	return gates, nil
}

func createsPods(rule admissionv1.RuleWithOperations) bool {
	hasAny := func(list []string, wanted ...string) bool {
		return slices.ContainsFunc(list, func(item string) bool { return slices.Contains(wanted, item) })
	}
	creates := slices.Contains(rule.Operations, admissionv1.Create) || slices.Contains(rule.Operations, admissionv1.OperationAll)
	return creates && hasAny(rule.APIGroups, "", "*") && hasAny(rule.Resources, "pods", "*", "*/*")
}

// ServedBy reports whether the pod is one of the webhook's own.
func (g Gate) ServedBy(pod *corev1.Pod) bool {
	return pod.Namespace == g.Namespace && g.Pods.Matches(labels.Set(pod.Labels))
}

// Guards reports whether the pod would need the webhook's answer to be made again.
func (c *Client) Guards(ctx context.Context, g Gate, pod *corev1.Pod) (bool, error) {
	namespace, err := c.CoreV1().Namespaces().Get(ctx, pod.Namespace, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	matches := func(written *metav1.LabelSelector, set labels.Set) bool {
		selector, err := metav1.LabelSelectorAsSelector(written)
		return written == nil || err != nil || selector.Matches(set)
	}
	return matches(g.namespaces, namespace.Labels) && matches(g.objects, pod.Labels), nil
}
