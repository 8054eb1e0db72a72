package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Placement tells whether a pod could run on another node. It checks only the usual scheduling constraints, and when in doubt assumes that the
// pod fits.
type Placement struct {
	nodes []corev1.Node
	// pods are by node, and volumes by the namespace and name of their claim.
	pods    map[string][]*corev1.Pod
	volumes map[string]*corev1.PersistentVolume
}

// Placement reads all nodes, pods and volumes.
func (c *Client) Placement(ctx context.Context) (*Placement, error) {
	p := &Placement{pods: map[string][]*corev1.Pod{}, volumes: map[string]*corev1.PersistentVolume{}}
	// The API server's cache will do, and spares etcd a large read.
	cached := metav1.ListOptions{ResourceVersion: "0"}
	nodes, err := c.CoreV1().Nodes().List(ctx, cached)
	if err != nil {
		return nil, err
	}
	volumes, err := c.CoreV1().PersistentVolumes().List(ctx, cached)
	if err != nil {
		return nil, err
	}
	pods, err := c.CoreV1().Pods("").List(ctx, cached)
	if err != nil {
		return nil, err
	}
	p.nodes = nodes.Items
	for i, volume := range volumes.Items {
		if claim := volume.Spec.ClaimRef; claim != nil {
			p.volumes[claim.Namespace+"/"+claim.Name] = &volumes.Items[i]
		}
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; !PodEnded(pod) {
			p.pods[pod.Spec.NodeName] = append(p.pods[pod.Spec.NodeName], pod)
		}
	}
	return p, nil
}

// Obstacle returns why no node outside except could take the pod, or "" if one could.
func (p *Placement) Obstacle(pod *corev1.Pod, except []string) string {
	obstacles := []struct {
		text string
		fits func(*corev1.Node) bool
	}{
		{"there is no other node", func(node *corev1.Node) bool {
			ready, _ := NodeReady(node)
			return ready && !node.Spec.Unschedulable && !slices.Contains(except, node.Name)
		}},
		{"its volume is on this node", func(node *corev1.Node) bool { return p.volumesFit(pod, node) }},
		{"no other node may run it", func(node *corev1.Node) bool { return p.mayRun(pod, node) }},
		{"no other node has room for it", func(node *corev1.Node) bool { return p.hasRoom(pod, node) }},
	}
	left := slices.Clone(p.nodes)
	for _, obstacle := range obstacles {
		if left = slices.DeleteFunc(left, func(node corev1.Node) bool { return !obstacle.fits(&node) }); len(left) == 0 {
			return obstacle.text
		}
	}
	return ""
}

func (p *Placement) volumesFit(pod *corev1.Pod, node *corev1.Node) bool {
	return !slices.ContainsFunc(Claims(pod), func(claim string) bool {
		volume := p.volumes[pod.Namespace+"/"+claim]
		return volume != nil && !VolumeFits(volume, node)
	})
}

// VolumeFits reports whether a node could mount the volume.
func VolumeFits(volume *corev1.PersistentVolume, node *corev1.Node) bool {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return true
	}
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required).Match(node) // the API has validated it
	return matches
}

func (p *Placement) mayRun(pod *corev1.Pod, node *corev1.Node) bool {
	chosen, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // the API has validated it
	repelled := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !corev1helpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, &taint, true)
	})
	clashes := slices.ContainsFunc(p.pods[node.Name], func(other *corev1.Pod) bool { return shuns(pod, other) || sharesHostPort(pod, other) })
	return chosen && !repelled && !clashes && (pod.Spec.NodeName == "" || pod.Spec.NodeName == node.Name)
}

// shuns reports whether the pod must not be on the other's node.
func shuns(pod, other *corev1.Pod) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil || pod.Namespace != other.Namespace {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && selector.Matches(labels.Set(other.Labels))
	})
}

func sharesHostPort(pod, other *corev1.Pod) bool {
	hostPorts := func(pod *corev1.Pod) (ports []string) {
		for _, container := range pod.Spec.Containers {
			for _, port := range container.Ports {
				if port.HostPort != 0 {
					ports = append(ports, fmt.Sprint(port.Protocol, port.HostIP, ":", port.HostPort))
				}
			}
		}
		return ports
	}
	return slices.ContainsFunc(hostPorts(pod), func(port string) bool { return slices.Contains(hostPorts(other), port) })
}

// hasRoom reports whether the node has room for the pod's requests. Pods of lower priority do not count, since this one would preempt them.
func (p *Placement) hasRoom(pod *corev1.Pod, node *corev1.Node) bool {
	requests := func(pod *corev1.Pod) corev1.ResourceList {
		list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		list[corev1.ResourcePods] = resource.MustParse("1")
		return list
	}
	needed := requests(pod)
	maps.DeleteFunc(needed, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
	for _, other := range p.pods[node.Name] {
		if corev1helpers.PodPriority(other) < corev1helpers.PodPriority(pod) {
			continue
		}
		for name, amount := range requests(other) {
			if total, matters := needed[name]; matters {
				total.Add(amount)
				needed[name] = total
			}
		}
	}
	for name, total := range needed {
		if total.Cmp(node.Status.Allocatable[name]) > 0 {
			return false
		}
	}
	return true
}
