package kube

import (
	"strings"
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

func TestACrashShowsItsReasonAndNotItsStack(t *testing.T) {
	for log, want := range map[string]string{
		"a\nb\nc\nd\n": "b c d",
		"a\npanic: no key\n\ngoroutine 1 [running]:\nmain.main()\n\tmain.go:27\n": "a panic: no key",
	} {
		if got := strings.Join(lastWords(log), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
