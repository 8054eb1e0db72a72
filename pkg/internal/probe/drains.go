package probe

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
)

// Drain is a node that is to go down.
type Drain struct {
	Node string
	// Selector limits the pods that are evicted. With InPlace no pod is evicted, and the pods restart on the same node.
	Selector string
	InPlace  bool
	// Reboots is set if the node's own pods end too, and Leaves if it never comes back.
	Reboots, Leaves bool
}

// forecast works out what drains would do. It reads each thing only if it comes to matter, so that an empty node costs one request.
type forecast struct {
	facts.Workloads
	client    *kube.Client
	census    *kube.Census
	budgets   func() ([]policyv1.PodDisruptionBudget, error)
	gates     func() ([]kube.Gate, error)
	placement func() (*kube.Placement, error)
	// successors caches each workload's replacement pod. The entry is nil if the pod's owner is gone.
	successors map[kube.Workload]*corev1.Pod
}

// Drains finds what would come of draining these batches of nodes, one batch after the other.
func Drains(ctx context.Context, client *kube.Client, batches ...[]Drain) (*facts.Workloads, error) {
	f := &forecast{
		Workloads: facts.Workloads{Movable: map[string]bool{}, Evictions: map[string]int{}, Alive: map[string]bool{}},
		client:    client, census: client.Census(), successors: map[kube.Workload]*corev1.Pod{},
		budgets:   sync.OnceValues(func() ([]policyv1.PodDisruptionBudget, error) { return client.Budgets(ctx) }),
		gates:     sync.OnceValues(func() ([]kube.Gate, error) { return client.Gates(ctx) }),
		placement: sync.OnceValues(func() (*kube.Placement, error) { return client.Placement(ctx) }),
	}
	for _, batch := range batches {
		var names []string
		for _, drain := range batch {
			names = append(names, drain.Node)
		}
		for _, drain := range batch {
			if err := f.add(ctx, drain, names); err != nil {
				return nil, err
			}
		}
	}
	return &f.Workloads, nil
}

func note(list *[]facts.NodeNote, node, format string, args ...any) {
	if added := (facts.NodeNote{Node: node, Text: fmt.Sprintf(format, args...)}); !slices.Contains(*list, added) {
		*list = append(*list, added)
	}
}

func (f *forecast) add(ctx context.Context, drain Drain, batch []string) error {
	pods, err := evictable(ctx, f.client, drain.Node, drain.Selector)
	for i := 0; err == nil && i < len(pods); i++ {
		pod := &pods[i]
		if metav1.GetControllerOf(pod) == nil && !drain.InPlace {
			note(&f.Ownerless, drain.Node, "pod %s/%s", pod.Namespace, pod.Name)
		}
		if !drain.InPlace {
			err = f.addBudget(pod)
		}
		// A pod that does not serve has nothing to lose.
		if workload, owned := kube.WorkloadOf(pod); owned && err == nil && kube.Serving(pod) {
			err = f.addWorkload(ctx, pod, workload, batch, drain)
		}
	}
	if err != nil || !drain.Reboots {
		return err
	}
	return f.addDaemons(ctx, drain.Node)
}

// addDaemons checks that admission accepts new DaemonSet pods on a node that reboots. A graceful shutdown ends these pods, which a drain leaves,
// and their DaemonSets must create them again.
func (f *forecast) addDaemons(ctx context.Context, node string) error {
	pods, err := f.client.PodsOn(ctx, node, "")
	for i := 0; err == nil && i < len(pods); i++ {
		if workload, _ := kube.WorkloadOf(&pods[i]); workload.Kind == "DaemonSet" && kube.Serving(&pods[i]) {
			workload.Node = "" // ask admission once for all nodes
			_, err = f.successor(ctx, &pods[i], workload)
		}
	}
	return err
}

func (f *forecast) addBudget(pod *corev1.Pod) error {
	budgets, err := f.budgets()
	if budget := kube.ExhaustedBudget(pod, budgets); budget != nil && kube.Serving(pod) {
		note(&f.Blocked, pod.Spec.NodeName, "the disruption budget %s/%s holds pod %s: it requires %d healthy pod(s), and has %d",
			budget.Namespace, budget.Name, pod.Name, budget.Status.DesiredHealthy, budget.Status.CurrentHealthy)
	}
	return err
}

func (f *forecast) addWorkload(ctx context.Context, pod *corev1.Pod, workload kube.Workload, batch []string, drain Drain) error {
	replicas, err := f.census.Replicas(ctx, workload)
	if err != nil {
		return err
	}
	servedElsewhere := slices.ContainsFunc(replicas, func(other *corev1.Pod) bool {
		return kube.Serving(other) && !slices.Contains(batch, other.Spec.NodeName)
	})
	if drain.InPlace {
		if !servedElsewhere {
			note(&f.Stopping, pod.Spec.NodeName, "%s: it is not moved", usualName(workload, pod))
		}
		return nil
	}
	successor, err := f.successor(ctx, pod, workload)
	if err != nil || successor == nil {
		return err
	}
	why := ""
	if !servedElsewhere {
		why, err = f.whyItStops(ctx, workload, successor, replicas, batch)
	}
	if why == "" || err != nil {
		f.Movable[workload.String()] = true
		return err
	}
	note(&f.Stopping, pod.Spec.NodeName, "%s: %s", usualName(workload, pod), why)
	gates, err := f.gates()
	for _, gate := range gates {
		if !gate.ServedBy(pod) {
			continue
		}
		harm, err := f.lockOut(ctx, gate, successor, batch, drain)
		if err != nil {
			return err
		}
		if harm != "" {
			note(&f.Refused, pod.Spec.NodeName, "%s: it serves the webhook %s, %s, and %s", workload, gate.Name, harm, why)
		}
	}
	return err
}

// usualName names a Deployment's pods by the Deployment, which is what their owners know.
func usualName(workload kube.Workload, pod *corev1.Pod) string {
	if name, cut := strings.CutSuffix(workload.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); cut && workload.Kind == "ReplicaSet" {
		workload.Kind, workload.Name = "Deployment", name
	}
	return workload.String()
}

// lockOut returns why a stopped webhook could never come back, which would block the creation of pods. It returns "" if the webhook would
// recover.
func (f *forecast) lockOut(ctx context.Context, gate kube.Gate, successor *corev1.Pod, batch []string, drain Drain) (string, error) {
	if guarded, err := f.client.Guards(ctx, gate, successor); guarded || err != nil {
		return "which has to admit its own next pod", err
	}
	placement, err := f.placement()
	if err != nil || placement.Obstacle(successor, batch) == "" || !drain.Reboots && !drain.Leaves {
		return "", err
	}
	if drain.Leaves {
		return "which would have no node left", nil
	}
	// After the reboot no pod works on the node until kube-proxy and the network's agent are created again, so the webhook must not guard those.
	pods, err := f.client.PodsOn(ctx, drain.Node, "")
	for i := range pods {
		if owner, _ := kube.WorkloadOf(&pods[i]); owner.Kind != "DaemonSet" || !pods[i].Spec.HostNetwork || pods[i].Spec.PriorityClassName != "system-node-critical" {
			continue
		}
		if guarded, err := f.client.Guards(ctx, gate, &pods[i]); guarded || err != nil {
			return "which has to admit the node's own " + pods[i].Name + " after the reboot", err
		}
	}
	return "", err
}

// successor returns the pod that would replace this one, and notes if admission would refuse it. It asks only once per workload.
func (f *forecast) successor(ctx context.Context, pod *corev1.Pod, workload kube.Workload) (*corev1.Pod, error) {
	if successor, asked := f.successors[workload]; asked {
		return successor, nil
	}
	successor, err := f.client.Successor(ctx, pod, workload)
	if f.successors[workload] = successor; err != nil {
		return nil, kube.IgnoreNotFound(err)
	}
	refusal, err := f.client.TrySuccessor(ctx, successor, pod.Namespace)
	if refusal != nil {
		note(&f.Refused, pod.Spec.NodeName, "%s: %v", workload, refusal)
	}
	// Fill in the namespace and the priority as admission would, since the placement check needs them.
	successor.Namespace, successor.Spec.Priority = pod.Namespace, pod.Spec.Priority
	return successor, err
}

// whyItStops returns why a workload with no ready replica outside the batch must stop during the drain, or "" if a replica can start elsewhere.
func (f *forecast) whyItStops(ctx context.Context, workload kube.Workload, successor *corev1.Pod, replicas []*corev1.Pod, batch []string) (string, error) {
	workload.Ready = int64(len(replicas))
	wanted, err := f.client.Wanted(ctx, workload)
	if err != nil || wanted < 2 {
		return "it has one replica", err
	}
	placement, err := f.placement()
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(replicas, kube.Unschedulable) {
		return "no other node can take it", nil
	}
	// A replica is already starting on a node outside the batch, so no room for another is needed.
	if slices.ContainsFunc(replicas, func(other *corev1.Pod) bool {
		return other.Spec.NodeName != "" && !slices.Contains(batch, other.Spec.NodeName)
	}) {
		return "", nil
	}
	return placement.Obstacle(successor, batch), nil
}
