package upkeep

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func TestAStoppedDrainIsNotStuck(t *testing.T) {
	pair, err := pki.NewAuthority(pki.Request{CommonName: "admin", Now: time.Now(), Life: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	api := &kube.Access{
		Dial: func(context.Context) (net.Conn, error) { return nil, errors.New("the API is down") },
		Kubeconfig: func(context.Context) ([]byte, error) {
			return configfile.Kubeconfig("test", clientv1.Cluster{CertificateAuthorityData: pair.Certificate},
				"admin", clientv1.AuthInfo{ClientCertificateData: pair.Certificate, ClientKeyData: pair.Key}), nil
		},
	}
	if _, err := api.Client(t.Context()); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		job := &step.Job{Env: step.Env{API: api}, Step: &step.Step{Name: "drain"}}
		// Only the wait gets this channel, so it hears of the stop before the drain's context does.
		stopped := make(chan struct{})
		close(stopped)
		job.Emit = func(event.Event) {
			synctest.Wait()
			job.Stopping = stopped
		}
		if err := (eviction{node: "w1", alive: true}).run(t.Context(), job); !errors.Is(err, step.ErrStopped) {
			t.Errorf("got %v", err)
		}
	})
}
