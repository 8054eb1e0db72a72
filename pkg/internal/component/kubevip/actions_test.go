//go:build !race

package kubevip_test

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/kubevip"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const manifest = spec.ManifestDir + "/kube-vip.yml"

func TestSimulatedKubeVIPComesAndGoesOnControlPlanesOnly(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Set("{kube_proxy_strict_arp: true, kube_vip_enabled: true, kube_vip_controlplane_enabled: true, kube_vip_arp_enabled: true, kube_vip_address: 192.0.2.11}")
		c.Idle(kubevip.Plan(c.Target("w1")))
		c.Do(kubevip.Plan(c.Target("cp1")))
		c.Holds(c.Host("cp1").Text(manifest), "192.0.2.11")
		c.Idle(kubevip.Plan(c.Target("cp1")))

		c.Set("kube_vip_enabled: false")
		c.Do(kubevip.Plan(c.Target("cp1")))
		c.Holds(c.Host("cp1").Text(manifest), "!kube-vip")
	})
}
