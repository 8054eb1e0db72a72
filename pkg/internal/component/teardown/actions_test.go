//go:build !race

package teardown_test

import (
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/teardown"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
	"github.com/kubejet/kubejet/pkg/internal/networks"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func TestSimulatedAHostIsCleanedOfEveryNetworkAndOnlyOnce(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Holds(c.Do(teardown.Clean(c.Target("w1"), networks.Traces())), "w1 clean /usr/local/bin", "cali-", "CILIUM_", "FLANNEL-", "/var/lib/calico")
		c.Idle(teardown.Clean(c.Target("w1"), networks.Traces()))
	})
}

func TestSimulatedANodeIsMarkedOutOfServiceBeforeItIsDeleted(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Holds(c.Do(step.Plan{teardown.Delete("w1", c.Scope().Cluster.Drain)}), "node.kubernetes.io/out-of-service", "DELETE", "/nodes/w1")
		c.Holds(strings.Join(c.API.Names("nodes"), " "), "cp1", "!w1")
	})
}

func TestSimulatedPruningDeletesOnlyControlPlanesThatAreGone(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Do(step.Plan{teardown.Prune([]string{"cp1"}, c.Scope().Cluster.Drain)})
		c.Holds(strings.Join(c.API.Names("nodes"), " "), "cp1", "w1", "!cp2")
	})
}
