package preflight

import (
	"cmp"
	"fmt"
	"net/netip"

	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// rangeUse is how many nodes the pod range has to serve, and can.
type rangeUse struct {
	variable             string
	pods                 netip.Prefix
	prefix               int
	nodes, joining, room int
}

func (u rangeUse) String() string {
	return fmt.Sprintf("%s %s has room for %d nodes of /%d, and the cluster would have %d", u.variable, u.pods, u.room, u.prefix, u.nodes+u.joining)
}

// useOfRange returns the use of the pod range, and false if Kubernetes does not allocate the nodes' ranges from it.
func useOfRange(s converge.Scope) (rangeUse, bool) {
	network := s.Cluster.Network
	use := rangeUse{variable: "kube_pods_subnet", pods: network.Pods, prefix: network.NodePrefix}
	if network.DualStack() && network.NodePrefix6-network.Pods6.Bits() < use.prefix-use.pods.Bits() {
		use = rangeUse{variable: "kube_pods_subnet_ipv6", pods: network.Pods6, prefix: network.NodePrefix6}
	}
	use.room = 1 << max(0, use.prefix-use.pods.Bits())
	if s.Site.API != nil {
		use.nodes = len(s.Site.API.Nodes)
	}
	for _, t := range s.Targets {
		if t.Object() == nil && t.Fresh() {
			use.joining++
		}
	}
	// Calico and Cilium may hand out ranges by themselves.
	return use, network.Managed() && (s.Site.Manages(facts.PodNetwork) || s.Site.Record.Settings["kube_network_node_prefix"] != "")
}

func podRanges(s converge.Scope) []*fail.Problem {
	use, matters := useOfRange(s)
	if !matters || use.joining == 0 || use.nodes+use.joining <= use.room {
		return nil
	}
	return []*fail.Problem{refusal("pod-range-full", "", use.String(),
		"For a new cluster, choose a wider range or a higher kube_network_node_prefix. For a running one, remove a node first.")}
}

// podRangeLow warns when the pod range has at most a tenth of its room left, or room for at most one more node.
func podRangeLow(s converge.Scope) *finding {
	use, matters := useOfRange(s)
	if left := use.room - use.nodes - use.joining; !matters || left < 0 || left > max(1, use.room/10) {
		return nil
	}
	return &finding{use.String(), "The range cannot grow later. For a new cluster, choose a wider one or a higher kube_network_node_prefix."}
}

// impossibleLimits refuses the kubelet's settings that a node could never keep. A member that runs with them already is not held up.
func impossibleLimits(s converge.Scope) (problems []*fail.Problem) {
	_, hasRanges := useOfRange(s)
	network := s.Cluster.Network
	// No pod gets the first address or the last.
	addresses := 1<<(32-network.NodePrefix) - 2
	for _, t := range s.Targets {
		_, file := t.Seen.KubeletFiles()
		wanted, running := limitsIn(t.KubeletSettings()), limitsIn(t.Seen.Files[file].Content)
		if hasRanges && !network.OwnBlocks && wanted.MaxPods > addresses && wanted.MaxPods != running.MaxPods {
			problems = append(problems, refusal("limit-impossible", t.Name,
				fmt.Sprintf("kubelet_max_pods is %d, and a node's range of /%d has addresses for %d pods", wanted.MaxPods, network.NodePrefix, addresses),
				"Lower kubelet_max_pods. For a new cluster, kube_network_node_prefix can be lowered instead."))
		}
		reserved := wanted.reserved()
		tooMuch := t.Seen.MemoryMB > 0 && reserved.memoryMB() >= t.Seen.MemoryMB || t.Seen.CPUs > 0 && reserved.cpu.MilliValue() > int64(t.Seen.CPUs)*1000
		if before := running.reserved(); tooMuch && (!before.cpu.Equal(reserved.cpu) || !before.memory.Equal(reserved.memory)) {
			problems = append(problems, refusal("limit-impossible", t.Name,
				fmt.Sprintf("its kubelet would reserve %d MB and %dm of CPU, and it has %d MB and %d000m", reserved.memoryMB(), reserved.cpu.MilliValue(), t.Seen.MemoryMB, t.Seen.CPUs),
				"Lower system_memory_reserved, kube_memory_reserved, system_cpu_reserved or kube_cpu_reserved."))
		}
	}
	return problems
}

// kubeletLimits are fields of the kubelet's config.
type kubeletLimits struct {
	MaxPods                                    int
	KubeReserved, SystemReserved, EvictionHard map[string]string
}

func limitsIn(config []byte) (limits kubeletLimits) {
	_ = yaml.Unmarshal(config, &limits) // a damaged file sets no limit
	return limits
}

func (l kubeletLimits) reserved() (needs nodeNeeds) {
	for _, reserved := range []map[string]string{l.KubeReserved, l.SystemReserved} {
		needs.add(requests(reserved["cpu"], reserved["memory"]))
	}
	needs.add(requests("", cmp.Or(l.EvictionHard["memory.available"], "100Mi")))
	return needs
}
