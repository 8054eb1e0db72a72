package kube

import (
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	recorded "k8s.io/client-go/testing"
)

func TestADaemonSetsPodOutlastsItsNode(t *testing.T) {
	application, agent, storing := replica("application w1 ready"), replica("agent w1 ready"), replica("storing w1 ready")
	agent.OwnerReferences[0].Kind, storing.OwnerReferences[0].Kind = "DaemonSet", "DaemonSet"
	storing.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "disk"}}}}
	server := fake.NewClientset(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1"}}, &application, &agent, &storing)
	client := &Client{Interface: server}
	if err := errors.Join(client.ForceOut(t.Context(), "w1"), client.DeleteNode(t.Context(), "w1")); err != nil {
		t.Fatal(err)
	}
	var deleted []string
	for _, action := range server.Actions() {
		if deletion, is := action.(recorded.DeleteActionImpl); is {
			deleted = append(deleted, deletion.Name)
		}
	}
	if want := []string{"application", "storing", "w1", "agent"}; !slices.Equal(deleted, want) {
		t.Errorf("deleted %v, want %v", deleted, want)
	}
}
