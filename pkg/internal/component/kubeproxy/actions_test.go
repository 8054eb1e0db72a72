//go:build !race

package kubeproxy_test

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/kubeproxy"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
)

func TestSimulatedASettingReachesTheConfig(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Set("kube_proxy_conntrack_min: 262144")
		c.Do(kubeproxy.Plan(c.Scope()))
		c.Holds(c.Object("configmaps", "kube-proxy"), "min: 262144")
		c.Holds(c.Object("daemonsets", "kube-proxy"), `"minReadySeconds":5`)
		c.Idle(kubeproxy.Plan(c.Scope()))
	})
}
