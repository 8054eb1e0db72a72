//go:build !race

package kubeadm_test

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func TestSimulatedAWorkerIsCheckedThroughAControlPlaneWithACertificateOfItsOwn(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Add("w2")
		scope := c.Scope()
		ca := kubeadm.Authority(scope)
		c.Holds(c.Do(kubeadm.PlanJoin(scope, c.Target("w2"), ca)), "w2 join", "server: https://192.0.2.11:6443", "client-certificate-data", "kind: JoinConfiguration", "!/secrets")
		c.Idle(kubeadm.PlanJoin(scope, c.Target("w1"), ca))
	})
}

func pods(c *bench.Cluster) step.Plan {
	return kubeadm.PlanPods(c.Target("cp1"), kubeadm.Own{}, spec.APIServer)
}

const manifest = spec.ManifestDir + "/kube-apiserver.yaml"

func TestSimulatedAFlagReachesTheManifest(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Set("event_ttl_duration: 3h")
		c.Holds(c.Do(pods(c)), "render-pod", "stand-in begin 6443 control-plane 192.0.2.12:6443", "vacate-pod", "--event-ttl=3h", "stand-in end")
		c.Holds(c.Host("cp1").Text(manifest), "--event-ttl=3h")
		c.Holds(c.Host("cp2").Text(manifest), "!--event-ttl=3h")
		c.Idle(pods(c))
	})
}

func TestSimulatedAManifestThatKubeadmCannotRenderStaysAsItWas(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		before := c.Host("cp1").Text(manifest)
		c.Set("event_ttl_duration: 3h")
		c.Host("cp1").Failing["render-pod"] = true
		if err := c.Run(pods(c)); err == nil || c.Host("cp1").Text(manifest) != before {
			t.Errorf("the step succeeded, or changed the manifest: %v", err)
		}
	})
}
