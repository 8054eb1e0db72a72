package probe

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
)

// Workloads finds what would be lost with the leaving nodes, and what would keep them from being drained.
func Workloads(ctx context.Context, client *kube.Client, nodes map[string]*facts.Node, leaving []string) (*facts.Workloads, error) {
	volumes, err := client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	budgets, err := client.Budgets(ctx)
	if err != nil {
		return nil, err
	}
	found := &facts.Workloads{Evictions: map[string]int{}, Alive: map[string]bool{}}
	for _, name := range leaving {
		pods, err := evictable(ctx, client, name, "")
		if err != nil {
			return nil, err
		}
		found.Evictions[name], found.Alive[name] = len(pods), kubeletAnswers(ctx, client, name)
		for _, text := range slices.Concat(pinnedVolumes(volumes.Items, nodes, name, leaving, pods), podData(pods)) {
			found.AtRisk = append(found.AtRisk, facts.NodeNote{Node: name, Text: text})
		}
		for _, text := range blocked(pods, budgets, false) {
			found.Blocked = append(found.Blocked, facts.NodeNote{Node: name, Text: text})
		}
	}
	return found, nil
}

func evictable(ctx context.Context, client *kube.Client, node, selector string) ([]corev1.Pod, error) {
	pods, err := client.PodsOn(ctx, node, selector)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !kube.Evictable(&pod) }), err
}

// kubeletAnswers asks through the API server. A Node stays Ready for most of a minute after its host has died.
func kubeletAnswers(ctx context.Context, client *kube.Client, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return client.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", name, "proxy/healthz").Do(ctx).Error() == nil
}

// pinnedVolumes are those that no remaining node could mount, and host folders that a pod here has claimed.
func pinnedVolumes(volumes []corev1.PersistentVolume, nodes map[string]*facts.Node, name string, leaving []string, pods []corev1.Pod) (texts []string) {
	for i := range volumes {
		pv := &volumes[i]
		claim := pv.Spec.ClaimRef
		if pv.Spec.NodeAffinity != nil {
			// A local disk is lost with its node even if the volume's labels fit another.
			onDisk := pv.Spec.Local != nil || pv.Spec.HostPath != nil
			if !fits(pv, nodes[name]) || !onDisk && fitsElsewhere(pv, nodes, leaving) {
				continue
			}
		} else if pv.Spec.HostPath == nil || claim == nil || !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return pod.Namespace == claim.Namespace && slices.Contains(kube.Claims(&pod), claim.Name)
		}) {
			continue
		}
		text := "local volume " + pv.Name
		if claim != nil {
			text += fmt.Sprintf(", claimed by %s/%s", claim.Namespace, claim.Name)
		}
		texts = append(texts, text)
	}
	return texts
}

func fits(pv *corev1.PersistentVolume, node *facts.Node) bool {
	if pv.Spec.NodeAffinity.Required == nil {
		return true
	}
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}}
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(pv.Spec.NodeAffinity.Required).Match(object) // the API has validated it
	return matches
}

func fitsElsewhere(pv *corev1.PersistentVolume, nodes map[string]*facts.Node, leaving []string) bool {
	for name, node := range nodes {
		if !slices.Contains(leaving, name) && fits(pv, node) {
			return true
		}
	}
	return false
}

func podData(pods []corev1.Pod) (texts []string) {
	for i := range pods {
		pod := &pods[i]
		if metav1.GetControllerOf(pod) == nil {
			texts = append(texts, fmt.Sprintf("pod %s/%s, which has no owner to start it elsewhere", pod.Namespace, pod.Name))
		}
		for _, source := range pod.Spec.Volumes {
			if source.HostPath != nil && holdsData(source.HostPath.Path) && writes(pod, source.Name) {
				texts = append(texts, fmt.Sprintf("local folder %s, which pod %s/%s writes to", source.HostPath.Path, pod.Namespace, pod.Name))
			}
		}
	}
	return texts
}

// holdsData passes over the places where a host keeps sockets and devices.
func holdsData(path string) bool {
	return !slices.ContainsFunc([]string{"/dev/", "/proc/", "/sys/", "/run/", "/var/run/"}, func(dir string) bool { return strings.HasPrefix(path+"/", dir) })
}

func writes(pod *corev1.Pod, volume string) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume && !mount.ReadOnly })
	})
}

// Drains finds what would stop a round of drains, and the pods that it would end for good. The nodes come with their pod selectors.
// With strict, a budget also counts that would allow an eviction once its pods were well again.
func Drains(ctx context.Context, client *kube.Client, nodes map[string]string, strict bool) (*facts.Workloads, error) {
	budgets, err := client.Budgets(ctx)
	if err != nil {
		return nil, err
	}
	found := &facts.Workloads{}
	var mutex sync.Mutex
	var group errgroup.Group
	group.SetLimit(16)
	for name, selector := range nodes {
		group.Go(func() error {
			pods, err := evictable(ctx, client, name, selector)
			mutex.Lock()
			defer mutex.Unlock()
			for _, text := range blocked(pods, budgets, strict) {
				found.Blocked = append(found.Blocked, facts.NodeNote{Node: name, Text: text})
			}
			for i := range pods {
				if metav1.GetControllerOf(&pods[i]) == nil {
					found.AtRisk = append(found.AtRisk, facts.NodeNote{Node: name, Text: "pod " + pods[i].Namespace + "/" + pods[i].Name})
				}
			}
			return err
		})
	}
	return found, group.Wait()
}

// blocked are the pods whose budget allows nothing although all its pods are healthy, so that waiting cannot help.
func blocked(pods []corev1.Pod, budgets []policyv1.PodDisruptionBudget, strict bool) (texts []string) {
	for i := range pods {
		budget := kube.ExhaustedBudget(&pods[i], budgets)
		if budget != nil && budget.Status.ExpectedPods > 0 && budget.Status.CurrentHealthy >= budget.Status.ExpectedPods {
			texts = append(texts, fmt.Sprintf("the disruption budget %s/%s never lets pod %s go: it requires %d healthy pod(s) of %d",
				budget.Namespace, budget.Name, pods[i].Name, budget.Status.DesiredHealthy, budget.Status.ExpectedPods))
		} else if budget != nil && strict && kube.PodReady(&pods[i]) {
			texts = append(texts, fmt.Sprintf("the disruption budget %s/%s does not let pod %s go now: it requires %d healthy pod(s), and has %d",
				budget.Namespace, budget.Name, pods[i].Name, budget.Status.DesiredHealthy, budget.Status.CurrentHealthy))
		}
	}
	return texts
}
