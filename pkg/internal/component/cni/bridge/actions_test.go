//go:build !race

package bridge_test

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/cni/bridge"
	"github.com/kubejet/kubejet/pkg/internal/component/teardown"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
)

const routes = "/etc/kubejet/bridge-routes"

func TestSimulatedRoutesFollowNodesThatComeAndGo(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Add("w2")
		c.Apply()
		c.Holds(c.Host("w1").Text(routes), "192.0.2.22", "!192.0.2.21")
		c.Idle(bridge.Network.Plan(c.Scope(), true))

		scope := c.Scope()
		c.Do(append(bridge.Network.PlanRemoval(converge.Scope{Cluster: scope.Cluster, Site: scope.Site, Others: scope.Targets[:3]}, true), teardown.Delete("w2", scope.Cluster.Drain)))
		c.Holds(c.Host("w1").Text(routes), "192.0.2.11", "!192.0.2.22")
	})
}
