package upkeep

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file makes each node wait until the workloads that were ready on the previous node are ready again.

// WorkloadsUnready is the id of the problem that workloads did not become ready again. Waiving it with --ignore-check skips the wait.
const WorkloadsUnready = "workloads-unready"

var earlierReady = step.Condition{State: "earlier nodes' workloads ready"}

func noted(node *corev1.Node) (workloads []kube.Workload) {
	_ = json.Unmarshal([]byte(node.Annotations[spec.EvictedNote]), &workloads) // without the note there is nothing to wait for
	return workloads
}

// noteBegun records on the Node which workloads are ready there. It keeps an interrupted run's entries, which were made before any pod was evicted.
// An empty command means a restart in place: the node is not marked as under maintenance, and static pods, which have their own waits, are left out.
func noteBegun(ctx context.Context, job *step.Job, name, command string) error {
	var found []kube.Workload
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) (err error) {
		found, err = readyOn(ctx, client, name)
		return err
	})
	if err != nil {
		return err
	}
	return converge.EditNode(ctx, job, name, func(node *corev1.Node) bool {
		workloads := noted(node)
		for _, workload := range found {
			if !lists(workloads, workload) && (command != "" || workload.Kind != "Node") {
				workloads = append(workloads, workload)
			}
		}
		note, _ := json.Marshal(workloads) // plain values cannot fail
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, spec.EvictedNote, string(note))
		if command != "" {
			node.Annotations[spec.UpkeepNote] = command
			delete(node.Annotations, spec.ServicedNote)
		}
		return true
	})
}

// readyOn returns the workloads that have a ready pod on the node, each with its number of ready pods in the whole cluster.
func readyOn(ctx context.Context, client *kube.Client, node string) (found []kube.Workload, err error) {
	pods, err := client.PodsOn(ctx, node, "")
	census := client.Census()
	for i := 0; err == nil && i < len(pods); i++ {
		if workload, owned := kube.WorkloadOf(&pods[i]); owned && kube.Serving(&pods[i]) && !lists(found, workload) {
			workload.Ready, err = census.Ready(ctx, workload)
			found = append(found, workload)
		}
	}
	return found, err
}

func lists(workloads []kube.Workload, wanted kube.Workload) bool {
	return slices.ContainsFunc(workloads, func(w kube.Workload) bool { return w.String() == wanted.String() })
}

// Serviced reports whether a command has done its work on the node, and was cut off or gave up while it waited for the workloads.
func Serviced(t converge.Target, command string) bool {
	_, boot := rebootNote(t)
	// A reboot note without a boot id belongs to a new request, for which the node has not been rebooted yet.
	return t.Note(spec.ServicedNote) == command && (command != RebootCommand || boot != "")
}

// AwaitEarlier is the steps that wait for the workloads of each node that an earlier run serviced but did not finish waiting for.
// It skips the nodes in except, which are about to be serviced again.
func AwaitEarlier(s converge.Scope, except []string) (plan step.Plan) {
	for _, name := range slices.Sorted(maps.Keys(s.Site.API.Nodes)) {
		if s.Site.Node(name).Annotations[spec.ServicedNote] != "" && !slices.Contains(except, name) {
			wait := endMaintenance(name, s.Cluster.Drain.Limit(), s.Cluster.Run.SkipWorkloads)
			wait.Provides = []step.Condition{earlierReady}
			plan = append(plan, wait)
		}
	}
	return plan
}

// AroundRestarts adds a wait for the node's workloads after each restart of a kubelet or of containerd.
// Such a restart moves no pod, but a kubelet reports its pods as unready until it has probed them again, and with new limits it may reject some.
func AroundRestarts(s converge.Scope, plan step.Plan) step.Plan {
	for i, t := range s.All() {
		// Maintenance that was interrupted has its own notes on the Node, and its own command to end it.
		if !t.Working() || t.Note(spec.UpkeepNote) != "" {
			continue
		}
		end := endMaintenance(t.Name, t.Cluster.Drain.Limit(), t.Cluster.Run.SkipWorkloads)
		if slices.ContainsFunc(plan.On(t.Name), DisturbsPods) {
			plan = aroundRestartsOn(t, plan, end)
		} else if isTarget := i < len(s.Targets); isTarget && t.Note(spec.EvictedNote) != "" {
			end.Provides = []step.Condition{earlierReady}
			plan = append(plan, end)
		}
	}
	return plan
}

func aroundRestartsOn(t converge.Target, plan step.Plan, end step.Step) step.Plan {
	noted, restarted := step.Condition{State: "workloads noted", Host: t.Name}, step.Condition{State: "restarted", Host: t.Name}
	for i, each := range plan {
		// Record the ready workloads before any restart, since a restart may make the API unavailable.
		if each.Host == t.Name && each.Opens && !each.Ordered {
			plan[i].Requires = append(slices.Clone(each.Requires), noted)
		}
		if each.Host == t.Name && DisturbsPods(each) {
			plan[i].Provides = append(slices.Clone(each.Provides), restarted)
		}
	}
	end.Requires, end.After = []step.Condition{restarted}, t.Conditions(step.Changed, step.Verified)
	return append(plan, step.Step{
		Name: "begin", Host: t.Name, Title: "note what is ready on it", Opens: true,
		Requires: []step.Condition{earlierReady}, Provides: []step.Condition{noted},
		Run: func(ctx context.Context, job *step.Job) error { return noteBegun(ctx, job, t.Name, "") },
	}, end)
}

// DisturbsPods reports whether the step restarts the kubelet or the container runtime.
func DisturbsPods(each step.Step) bool {
	return each.Disrupts == step.Kubelet || each.Disrupts == step.Runtime
}

// endMaintenance is the step that waits for the node's workloads and then removes the maintenance annotations.
// If the wait fails they stay, so that the next run waits again.
func endMaintenance(name string, limit time.Duration, waived bool) step.Step {
	return step.Step{
		Name: "end", Host: name, Title: "wait until its workloads are ready",
		Run: func(ctx context.Context, job *step.Job) error {
			if waived {
				job.Emit.Warn(&fail.Problem{ID: WorkloadsUnready, Host: name, Cause: "its workloads were not waited for, as --ignore-check asks"})
			} else if err := awaitWorkloads(ctx, job, name, limit); err != nil {
				return err
			}
			return converge.EditNode(ctx, job, name, func(node *corev1.Node) bool {
				if strings.Contains(node.Annotations[spec.RebootNote], " ") && node.Annotations[spec.ServicedNote] == RebootCommand {
					delete(node.Annotations, spec.RebootNote)
				}
				for _, note := range []string{spec.UpkeepNote, spec.EvictedNote, spec.ServicedNote} {
					delete(node.Annotations, note)
				}
				return true
			})
		},
	}
}

func awaitWorkloads(ctx context.Context, job *step.Job, name string, limit time.Duration) error {
	var workloads []kube.Workload
	err := converge.EditNode(ctx, job, name, func(node *corev1.Node) bool {
		workloads = noted(node)
		return false
	})
	if err != nil {
		return err
	}
	err = job.WaitKube(ctx, "its workloads", limit, func(ctx context.Context, client *kube.Client) error {
		for census := client.Census(); len(workloads) > 0; workloads = workloads[1:] {
			if err := census.Recovered(ctx, workloads[0]); err != nil {
				client.DeleteShutDownDaemons(ctx, name)
				return err
			}
		}
		return nil
	})
	if !step.TimedOut(err) {
		return err
	}
	return &fail.Problem{
		ID: WorkloadsUnready, Cause: err.Error(),
		Next: fmt.Sprintf("See why with `kubectl -n %s get pods -o wide`. The same command then waits again, and goes on. To go on without it, add --ignore-check %s.",
			workloads[0].Namespace, WorkloadsUnready),
	}
}
