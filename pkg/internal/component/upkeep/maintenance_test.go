package upkeep

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/fake"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// bothOnW1 is a cluster whose application has its two replicas on one node.
func bothOnW1(metadata string) (*fake.API, *step.Job) {
	api := fake.NewAPI(fake.Node("w1", 9), fake.ReplicaSet("web", 2, ""), fake.Replica("web", 1, "w1", true, ""), fake.Replica("web", 2, "w1", true, metadata))
	return api, &step.Job{Env: step.Env{API: api.Access(), Emit: func(event.Event) {}}, Step: &step.Step{Host: "w1"}}
}

func drainW1(t *testing.T, job *step.Job, movable bool) error {
	batch := Batch{[]string{"w1"}, &facts.Workloads{Movable: map[string]bool{"ReplicaSet shop/web": movable}}}
	return eviction{node: "w1", batch: batch, alive: true, returns: true, Drain: spec.Drain{Timeout: 6 * time.Minute}}.run(t.Context(), job)
}

func expectProblem(t *testing.T, err error, id, text string) {
	t.Helper()
	if !fail.Is(err, id) || !strings.Contains(fail.List(err)[0].Cause+fail.List(err)[0].Detail, text) {
		t.Errorf("want %s with %q, got %v", id, text, err)
	}
}

func TestTheLastReadyReplicaWaitsForItsSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, job := bothOnW1("")
		began := time.Now()
		time.AfterFunc(5*time.Minute, func() { api.Put(fake.Replica("web", 3, "w2", true, "")) })
		err := drainW1(t, job, true)
		if pods := api.Names("pods"); err != nil || time.Since(began) < 5*time.Minute || !slices.Equal(pods, []string{"web-3"}) {
			t.Errorf("after %s: %v, with the pods %v", time.Since(began), err, pods)
		}
	})
}

func TestTheLastReadyReplicaOutlastsTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, job := bothOnW1("")
		expectProblem(t, drainW1(t, job, true), drainStuck, "pod shop/web-1 is the last ready replica of ReplicaSet shop/web")
		if pods := api.Names("pods"); !slices.Equal(pods, []string{"web-1"}) {
			t.Errorf("the pods are %v", pods)
		}
		if err := drainW1(t, job, false); err != nil {
			t.Errorf("a workload that the plan has named as stopping: %v", err)
		}
	})
}

func TestABudgetThatIsLiftedInTimeStopsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, job := bothOnW1("")
		lifted := time.Now().Add(time.Minute)
		api.Admit = func(*kube.Object) error {
			if time.Now().Before(lifted) {
				return apierrors.NewTooManyRequests("it would violate the pod's disruption budget", 0)
			}
			return nil
		}
		if err := drainW1(t, job, false); err != nil || len(api.Names("pods")) > 0 || time.Now().Before(lifted) {
			t.Errorf("got %v, with the pods %v", err, api.Names("pods"))
		}
	})
}

func TestAFinalizerIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, job := bothOnW1("finalizers: [example.org/hold]")
		err := drainW1(t, job, false)
		if expectProblem(t, err, drainStuck, "pod shop/web-2 is held by the finalizer example.org/hold"); strings.Contains(fail.List(err)[0].Next, "budget") {
			t.Errorf("the advice is %q", fail.List(err)[0].Next)
		}
	})
}

func TestEachRunWaitsForTheWorkloadsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, job := bothOnW1("")
		if err := errors.Join(noteBegun(t.Context(), job, "w1", RebootCommand), drainW1(t, job, false)); err != nil {
			t.Fatal(err)
		}
		api.Put(fake.Replica("web", 3, "w1", true, ""), fake.Replica("web", 4, "w1", false, ""))
		end := endMaintenance("w1", time.Minute, false)
		for range 2 {
			expectProblem(t, end.Run(t.Context(), job), WorkloadsUnready, "ReplicaSet shop/web has 1 ready pod(s), and had 2")
			// A second turn must not take the present state for the one to reach.
			if err := noteBegun(t.Context(), job, "w1", RebootCommand); err != nil {
				t.Fatal(err)
			}
		}
		// Its owner has scaled it down meanwhile.
		api.Put(fake.ReplicaSet("web", 1, ""))
		err := end.Run(t.Context(), job)
		if node, _ := api.CoreV1().Nodes().Get(t.Context(), "w1", metav1.GetOptions{}); err != nil || len(node.Annotations) > 0 {
			t.Errorf("got %v, with the notes %v", err, node.Annotations)
		}
	})
}

func TestOnlyOurCordonIsLiftedAfterAFailure(t *testing.T) {
	for _, theirs := range []bool{true, false} {
		api, job := bothOnW1("")
		api.Put(fmt.Sprintf(`- {apiVersion: v1, kind: Node, metadata: {name: w1}, spec: {unschedulable: %t}}`, theirs))
		err := errors.Join(Cordon("w1", RebootCommand).Run(t.Context(), job), Reopen([]string{"w1"}, nil).Run(t.Context(), job))
		if node, _ := api.CoreV1().Nodes().Get(t.Context(), "w1", metav1.GetOptions{}); err != nil || node.Spec.Unschedulable != theirs {
			t.Errorf("with someone else's cordon %t: got %v and %+v", theirs, err, node.Spec)
		}
	}
}

func TestAPodWithNoOwnerStaysOnANodeThatComesBack(t *testing.T) {
	api, job := bothOnW1("")
	api.Put("- {apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: shop}, spec: {nodeName: w1}}")
	if err := drainW1(t, job, false); err != nil || !slices.Equal(api.Names("pods"), []string{"bare"}) {
		t.Errorf("got %v, with the pods %v", err, api.Names("pods"))
	}
}

func TestADaemonThatTheShutdownEndedIsNotLeftToItsBackOff(t *testing.T) {
	const pod = `- {apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: shop, ownerReferences: [{kind: %s, controller: true}]}, spec: {nodeName: w1}, status: {phase: Failed, reason: %s}}`
	api := fake.NewAPI(fmt.Sprintf(pod, "agent", "DaemonSet", "NodeShutdown"), fmt.Sprintf(pod, "evicted", "DaemonSet", "Evicted"), fmt.Sprintf(pod, "job", "Job", "Terminated"))
	if api.DeleteShutDownDaemons(t.Context(), "w1"); !slices.Equal(api.Names("pods"), []string{"evicted", "job"}) {
		t.Errorf("the pods are %v", api.Names("pods"))
	}
}
