package probe

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	// slowStart is how long a pod of the cluster's own may take to start.
	slowStart = 3 * time.Minute
	// explained bounds the pods whose events and logs are read.
	explained = 20
)

// SystemNamespaces hold the cluster's own pods.
var SystemNamespaces = []string{metav1.NamespaceSystem, "kube-flannel"}

// Pods reads the cluster's own pods, and those of the applications that have not started for want of an image.
func Pods(ctx context.Context, client *kube.Client) ([]facts.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	selectors, pending := []string{}, "status.phase=Pending"
	for _, namespace := range SystemNamespaces {
		selectors, pending = append(selectors, "metadata.namespace="+namespace), pending+",metadata.namespace!="+namespace
	}
	list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().Pods("").List(ctx, options)
	})
	var pods []facts.Pod
	troubled := map[int]*corev1.Pod{}
	for _, selector := range append(selectors, pending) {
		err := list.EachListItem(ctx, metav1.ListOptions{FieldSelector: selector}, func(item runtime.Object) error {
			object := item.(*corev1.Pod)
			pod, matters := Pod(object, time.Now())
			if !matters {
				return nil
			}
			if (pod.Failing || pod.Unpulled != "") && len(troubled) < explained {
				troubled[len(pods)] = object.DeepCopy()
			}
			pods = append(pods, pod)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	explain(ctx, client, pods, troubled)
	return pods, nil
}

// Policed reports whether kube-system has a NetworkPolicy.
func Policed(ctx context.Context, client *kube.Client) (bool, error) {
	list, err := client.NetworkingV1().NetworkPolicies(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{Limit: 1})
	return err == nil && len(list.Items) > 0, err
}

// explain fills in why each troubled pod fails, from its events and log. Its timeout is short, since a log comes from a node that may be off.
func explain(ctx context.Context, client *kube.Client, pods []facts.Pod, troubled map[int]*corev1.Pod) {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	var group sync.WaitGroup
	for i, object := range troubled {
		group.Go(func() {
			if pods[i].Failing {
				pods[i].Trouble = client.ExplainPod(ctx, object)
				return
			}
			// Before 1.32 a pod's status says only that the kubelet backs off.
			for _, warning := range client.Warnings(ctx, object) {
				if strings.HasPrefix(warning, "Failed to pull image") {
					pods[i].PullError = warning
				}
			}
		})
	}
	group.Wait()
}

// Pod converts a pod to its facts. matters is true for the cluster's own pods, and for any pod whose image cannot be pulled.
func Pod(object *corev1.Pod, now time.Time) (pod facts.Pod, matters bool) {
	_, static := object.Annotations[corev1.MirrorPodAnnotationKey]
	if object.DeletionTimestamp != nil || kube.PodEnded(object) {
		return pod, false
	}
	pod = facts.Pod{Namespace: object.Namespace, Name: object.Name, Node: object.Spec.NodeName, App: object.Labels["k8s-app"], Ready: kube.PodReady(object)}
	pod.Address, _ = netip.ParseAddr(object.Status.PodIP)
	exits := false
	for _, status := range slices.Concat(object.Status.InitContainerStatuses, object.Status.ContainerStatuses) {
		waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
		if slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, waiting.Reason) {
			pod.Unpulled, pod.PullError = status.Image, waiting.Message
		}
		exits = exits || waiting.Reason == "CrashLoopBackOff" || status.State.Terminated != nil && status.State.Terminated.ExitCode != 0 && status.RestartCount > 0
	}
	// A static pod is judged on its host.
	own := slices.Contains(SystemNamespaces, pod.Namespace) && !static
	// A Pending pod with no node is only a replica that there is no room for, so it does not count as stuck.
	stuck := object.Status.Phase == corev1.PodPending && pod.Node != "" && now.Sub(object.CreationTimestamp.Time) > slowStart
	pod.Failing = own && pod.Unpulled == "" && (exits || stuck)
	return pod, own || pod.Unpulled != ""
}

// Essentials reads workloads and not their pods, so that it costs as little on a large cluster as on a small one.
// It knows them by their pods' label, which a hand-made Deployment has too.
func Essentials(ctx context.Context, client *kube.Client) (found facts.Essentials, err error) {
	ctx, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	deployments, err := client.AppsV1().Deployments(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return found, err
	}
	sets, err := client.AppsV1().DaemonSets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return found, err
	}
	const label, dns = "k8s-app", "kube-dns"
	ready := map[string]int32{}
	for _, each := range sets.Items {
		ready[each.Spec.Template.Labels[label]] += each.Status.NumberReady
	}
	for _, each := range deployments.Items {
		app := each.Spec.Template.Labels[label]
		ready[app] += each.Status.ReadyReplicas
		if app == dns && each.Spec.Replicas != nil && *each.Spec.Replicas == 0 {
			found.DNSScaledDown = each.Name
		}
	}
	found.NoDNS, found.NoKubeProxy = ready[dns] == 0, ready[spec.KubeProxyApp] == 0
	return found, nil
}
