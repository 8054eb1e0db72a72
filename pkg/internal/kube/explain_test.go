package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTheLogIsThatOfTheContainerWhichFails(t *testing.T) {
	done, crashing := corev1.ContainerStatus{Name: "done", Ready: true, RestartCount: 1}, corev1.ContainerStatus{Name: "crashing", RestartCount: 3}
	for _, each := range []struct {
		status corev1.PodStatus
		want   string
	}{
		{corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{done, crashing}}, "crashing"},
		{corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "first"}, crashing}}, "crashing"},
		{corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{done}}, "first"},
	} {
		if got := failingContainer(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "first"}}}, Status: each.status}); got != each.want {
			t.Errorf("got %s, want %s", got, each.want)
		}
	}
}
