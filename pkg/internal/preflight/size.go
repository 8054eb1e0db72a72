package preflight

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
)

// size checks a host's CPUs, memory and free disk space. Control planes must meet kubeadm's minimum, unless the inventory waives kubeadm's
// check.
func size(t converge.Target) *finding {
	const leastDiskMB = 3 << 10
	leastMemoryMB := 900
	if t.ControlPlane {
		leastMemoryMB = 1700
	}
	var lacks []string
	if t.ControlPlane && t.Seen.CPUs == 1 && !kubeadmWaives(t, "NumCPU") {
		lacks = append(lacks, "1 CPU where it needs 2")
	}
	if t.Seen.MemoryMB > 0 && t.Seen.MemoryMB < leastMemoryMB && !kubeadmWaives(t, "Mem") {
		lacks = append(lacks, fmt.Sprintf("%d MB of memory where it needs %d", t.Seen.MemoryMB, max(leastMemoryMB, needsOf(t).memoryMB())))
	}
	if t.Seen.Stage == facts.Untouched && t.Seen.DiskFreeMB < leastDiskMB {
		lacks = append(lacks, fmt.Sprintf("%d MB free in %s where it needs %d", t.Seen.DiskFreeMB, t.Seen.FullestDir, leastDiskMB))
	}
	if len(lacks) == 0 {
		return roomForSystemPods(t)
	}
	return &finding{"it has " + strings.Join(lacks, ", and "), "Give the host what it lacks, or use a larger one."}
}

// roomForSystemPods checks that the host fits the kubelet's reservations plus the system pods. The kubelet admits no pod beyond what its
// reservations leave, not even one that the node needs.
func roomForSystemPods(t converge.Target) *finding {
	needs := needsOf(t)
	switch {
	case t.Seen.MemoryMB > 0 && t.Seen.MemoryMB < needs.memoryMB():
		return &finding{
			fmt.Sprintf("it has %d MB of memory where it needs %d, for what the kubelet reserves and the pods that every node runs", t.Seen.MemoryMB, needs.memoryMB()),
			"Give the host more memory, or lower system_memory_reserved and kube_memory_reserved for it.",
		}
	case t.Seen.CPUs > 0 && int64(t.Seen.CPUs)*1000 < needs.cpu.MilliValue():
		return &finding{
			fmt.Sprintf("it has %d000m of CPU where it needs %dm, for what the kubelet reserves and the pods that every node runs", t.Seen.CPUs, needs.cpu.MilliValue()),
			"Give the host more CPUs, or lower system_cpu_reserved and kube_cpu_reserved for it.",
		}
	}
	return nil
}

// nodeNeeds is what a node takes before it runs any workload.
type nodeNeeds struct{ cpu, memory resource.Quantity }

func (n *nodeNeeds) add(requests corev1.ResourceList) {
	n.cpu.Add(*requests.Cpu())
	n.memory.Add(*requests.Memory())
}

func (n nodeNeeds) memoryMB() int { return int((n.memory.Value() + 1<<20 - 1) >> 20) }

func requests(cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, written := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
		// A threshold in percent is no quantity, and counts as nothing.
		list[name], _ = resource.ParseQuantity(written)
	}
	return list
}

// needsOf adds up a node's kubelet reservations and its system pods' requests. It returns zero in an adopted cluster, where a new node takes its
// reference node's reservations.
func needsOf(t converge.Target) (needs nodeNeeds) {
	if !t.Site.Manages(facts.UnsetSettings) {
		return needs
	}
	needs = limitsIn(configfile.Kubelet(t.Cluster, t.Kubelet)).reserved()

	cluster := t.Cluster
	switch {
	case !t.ControlPlane && cluster.API.Proxy != nil:
		needs.add(cluster.API.Proxy.Requests)
	case t.ControlPlane && cluster.Etcd.OnHost:
		// 550m is what kubeadm requests for its three pods. The next case adds its requests for etcd.
		needs.add(requests("550m", ""))
	case t.ControlPlane:
		needs.add(requests("650m", "100Mi"))
	}
	if cluster.DNS.Cache != nil {
		needs.add(cluster.DNS.Cache.Resources.Requests)
	}
	needs.add(cluster.Network.Requests)
	return needs
}
