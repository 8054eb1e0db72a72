package address

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file has the cluster follow, once the hosts run with their new addresses.

var (
	objectsEdited = step.Condition{State: "objects readdressed"}
	// Followed is provided by each step that has to be done before the move counts as over.
	Followed = step.Condition{State: "move followed"}
)

// dialled are the ConfigMaps that kubeadm, kubespray or a pod network fill with the addresses of the control planes or of etcd.
var dialled = map[string][]string{
	metav1.NamespacePublic: {"cluster-info"},
	metav1.NamespaceSystem: {"kubeadm-config", "kube-proxy", "calico-config", "kubernetes-services-endpoint", "cilium-config"},
}

// PlanCluster is the steps that edit the cluster's own objects, replace the pods that have read an old address, and end the move on each host.
func PlanCluster(s converge.Scope, moves facts.Moves) step.Plan {
	plan := step.Plan{editObjects(moves), replacePods(moves)}
	for _, t := range s.TargetHosts() {
		move, moved := moves.Of(t.Name)
		if moved && !t.Dedicated() {
			plan = append(plan, awaitNode(move))
		}
		if t.Seen.Text(spec.MoveMark) == "" {
			continue
		}
		plan = append(plan, step.Step{
			Name: "move-over", Host: t.Name, Title: "note that the move is over", Requires: []step.Condition{Followed},
			Changes: []step.Change{{Action: step.Delete, What: spec.MoveMark}},
			Run: func(ctx context.Context, job *step.Job) error {
				if moved {
					if err := rename(ctx, job, s, t, move.From, move.To); err != nil {
						return err
					}
				}
				return job.Do(ctx, `rm -f "$1"`, spec.MoveMark)
			},
		})
	}
	return plan
}

func editObjects(moves facts.Moves) step.Step {
	return step.Step{
		Name: "readdress-objects", Title: "put the new addresses into the cluster's own ConfigMaps", Provides: []step.Condition{objectsEdited},
		Run: func(ctx context.Context, job *step.Job) error {
			return job.Kube(ctx, func(ctx context.Context, client *kube.Client) (errs error) {
				for namespace, names := range dialled {
					for _, name := range names {
						errs = errors.Join(errs, client.EditConfigMap(ctx, namespace, name, func(data map[string]string) error {
							for key, text := range data {
								data[key] = Readdress(text, moves)
							}
							return nil
						}))
					}
				}
				return errs
			})
		},
	}
}

func awaitNode(move facts.Move) step.Step {
	return step.Step{
		Name: "node-address", Host: move.Host, Title: "wait for its Node to show the new address", Provides: []step.Condition{step.Registered.On(move.Host)},
		Run: func(ctx context.Context, job *step.Job) error {
			return job.WaitKube(ctx, "its kubelet to report", 4*time.Minute, func(ctx context.Context, client *kube.Client) error {
				node, err := client.CoreV1().Nodes().Get(ctx, move.Host, metav1.GetOptions{})
				if err == nil && !slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: move.To.String()}) {
					return fmt.Errorf("its Node has the addresses %v", node.Status.Addresses)
				}
				return kube.IgnoreNotFound(err)
			})
		},
	}
}

// replacePods concerns the agents on a moved node, which tell the others of its address when they start, and the pods that read an edited ConfigMap.
func replacePods(moves facts.Moves) step.Step {
	// A text names a new address if the way back would change it.
	back := lists.Map(moves, func(move facts.Move) facts.Move { return facts.Move{From: move.To, To: move.From} })
	return step.Step{
		Name: "readdress-pods", Title: "restart the cluster's own pods that have read an old address", Restarts: "kube-proxy and the pod network's agents there",
		Requires: []step.Condition{objectsEdited, step.Registered}, Provides: []step.Condition{Followed},
		Run: func(ctx context.Context, job *step.Job) error {
			// Use the step's context: with hundreds of nodes this takes longer than the limit of one call.
			return job.Kube(ctx, func(_ context.Context, client *kube.Client) error {
				configMaps, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
				if err != nil {
					return err
				}
				var edited []string
				for _, each := range configMaps.Items {
					text := strings.Join(slices.Collect(maps.Values(each.Data)), "\n")
					if slices.Contains(dialled[metav1.NamespaceSystem], each.Name) && Readdress(text, back) != text {
						edited = append(edited, each.Name)
					}
				}
				pods, err := client.PodsOn(ctx, "", "")
				for _, pod := range pods {
					owner, owned := kube.WorkloadOf(&pod)
					_, moved := moves.Of(pod.Spec.NodeName)
					isAgent := moved && owner.Kind == "DaemonSet" && pod.Spec.HostNetwork
					if owned && owner.Kind != "Node" && (isAgent || pod.Namespace == metav1.NamespaceSystem && readsAny(&pod, edited)) {
						err = errors.Join(err, kube.IgnoreNotFound(client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})))
					}
				}
				return err
			})
		},
	}
}

// readsAny reports whether the pod mounts one of the ConfigMaps, or takes its environment from one.
func readsAny(pod *corev1.Pod, configMaps []string) bool {
	var read []string
	for _, volume := range pod.Spec.Volumes {
		if volume.ConfigMap != nil {
			read = append(read, volume.ConfigMap.Name)
		}
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, source := range container.EnvFrom {
			if source.ConfigMapRef != nil {
				read = append(read, source.ConfigMapRef.Name)
			}
		}
		for _, variable := range container.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.ConfigMapKeyRef != nil {
				read = append(read, variable.ValueFrom.ConfigMapKeyRef.Name)
			}
		}
	}
	return slices.ContainsFunc(read, lists.In(configMaps))
}
