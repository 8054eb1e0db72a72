package kubelet

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func TestANewWorkersRestartWaitsForKubeProxy(t *testing.T) {
	pair, err := pki.NewAuthority(pki.Request{CommonName: "admin", Now: time.Now(), Life: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	api := &kube.Access{Kubeconfig: func(context.Context) ([]byte, error) {
		return configfile.Kubeconfig("test", clientv1.Cluster{CertificateAuthorityData: pair.Certificate},
			"admin", clientv1.AuthInfo{ClientCertificateData: pair.Certificate, ClientKeyData: pair.Key}), nil
	}}
	client, err := api.Client(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for name, each := range map[string]struct {
		controlPlane, removed bool
		starts, want          time.Duration
	}{
		"until it runs":            {starts: 2 * time.Second, want: 2 * time.Second},
		"not for ever":             {starts: time.Hour, want: 10 * time.Second},
		"not on a control plane":   {controlPlane: true, starts: time.Hour},
		"not where it is left out": {removed: true, starts: time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, server := time.Now(), &fake.Clientset{}
			server.AddReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
				pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"k8s-app": "kube-proxy"}}}
				if time.Since(began) >= each.starts {
					pod.Status.Phase = corev1.PodRunning
				}
				return true, &corev1.PodList{Items: []corev1.Pod{pod}}, nil
			})
			client.Interface = server
			target := converge.Target{Node: &spec.Node{Machine: &spec.Machine{Name: "w1", ControlPlane: each.controlPlane}}, Cluster: &spec.Cluster{}}
			target.Cluster.KubeProxy.Removed = each.removed
			err := awaitFirstPods(t.Context(), &step.Job{Env: step.Env{API: api, Emit: func(event.Event) {}}, Step: &step.Step{}}, target)
			if waited := time.Since(began).Truncate(time.Second); err != nil || waited != each.want {
				t.Errorf("%s: waited %s with the error %v, want %s", name, waited, err, each.want)
			}
		})
	}
}
