package kube

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// replica is written as "name node state".
func replica(text string) corev1.Pod {
	words := strings.Fields(text)
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: words[0], OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(true)}}},
		Spec:       corev1.PodSpec{NodeName: words[1]},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	switch words[2] {
	case "starting":
		pod.Status.Conditions = nil
	case "unschedulable":
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
	case "ending":
		pod.DeletionTimestamp = &metav1.Time{}
	}
	return pod
}

func TestLastReplica(t *testing.T) {
	for sibling, stays := range map[string]bool{
		"a open ready": false, "c open ready": false, "c - unschedulable": true,
		"a draining ready": false, "c draining ready": true, "a open starting": true, "a draining ending": true, "b draining ready": true,
	} {
		pod, other := replica("b draining ready"), replica(sibling)
		if got := LastReplica(&pod, []*corev1.Pod{&pod, &other}, []string{"draining"}); got != stays {
			t.Errorf("beside %q: stays is %t", sibling, got)
		}
	}
}
