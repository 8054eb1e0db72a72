package probe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
)

// Workloads is Drains for nodes that leave for good, and also finds the data that would be lost with them. Nodes that are dead are not drained.
func Workloads(ctx context.Context, client *kube.Client, nodes map[string]*facts.Node, leaving []string, dead bool) (*facts.Workloads, error) {
	volumes, err := client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var batch []Drain
	for _, name := range leaving {
		if !dead {
			batch = append(batch, Drain{Node: name, Leaves: true})
		}
	}
	found, err := Drains(ctx, client, batch)
	if err != nil {
		return nil, err
	}
	for _, name := range leaving {
		pods, err := evictable(ctx, client, name, "")
		if err != nil {
			return nil, err
		}
		found.Evictions[name], found.Alive[name] = len(pods), kubeletAnswers(ctx, client, name)
		if dead && !found.Alive[name] {
			if found.Alive[name], err = leaseRenewed(ctx, client, name); err != nil {
				return nil, err
			}
		}
		for _, text := range slices.Concat(pinnedVolumes(volumes.Items, nodes, name, leaving, pods), podData(pods)) {
			found.AtRisk = append(found.AtRisk, facts.NodeNote{Node: name, Text: text})
		}
	}
	return found, nil
}

func evictable(ctx context.Context, client *kube.Client, node, selector string) ([]corev1.Pod, error) {
	pods, err := client.PodsOn(ctx, node, selector)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !kube.Evictable(&pod) }), err
}

// pinnedVolumes describes the volumes that are lost with the node: those that no remaining node could mount, and hostPath volumes that its pods
// claim.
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
	return kube.VolumeFits(pv, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}})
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

// holdsData reports whether a host path may hold data. It is false for the folders of sockets, devices and kernel interfaces.
func holdsData(path string) bool {
	return !slices.ContainsFunc([]string{"/dev/", "/proc/", "/sys/", "/run/", "/var/run/"}, func(dir string) bool { return strings.HasPrefix(path+"/", dir) })
}

func writes(pod *corev1.Pod, volume string) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume && !mount.ReadOnly })
	})
}
