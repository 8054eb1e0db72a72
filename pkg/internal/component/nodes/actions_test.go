//go:build !race

package nodes_test

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/nodes"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestSimulatedOnlyLabelsAndTaintsThatKubejetSetAreTakenOff(t *testing.T) {
	bench.With(t, `{node_labels: {disk: ssd}, node_taints: ["gpu=yes:NoSchedule"]}`, func(t *testing.T, c *bench.Cluster) {
		c.Holds(c.Object("nodes", "w1"), `"disk":"ssd"`, `"key":"gpu"`)
		c.API.Edit("nodes", "w1", func(node *kube.Object) { node.SetLabels(map[string]string{"disk": "ssd", "team": "blue"}) })

		c.Set("{node_labels: {zone: a}, node_taints: []}")
		c.Do(nodes.Plan(c.Target("w1")))
		c.Holds(c.Object("nodes", "w1"), `"team":"blue"`, `"zone":"a"`, `!"disk":"ssd"`, `!"key":"gpu"`)
		c.Idle(nodes.Plan(c.Target("w1")))
	})
}

func TestSimulatedAHostWhoseNodeNeverComesDoesNotBecomeAMember(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Add("w2")
		if err := c.Run(nodes.Plan(c.Target("w2"))); !fail.Is(err, "node-unregistered") {
			t.Errorf("got %v", err)
		}
		c.Holds(c.Host("w2").Text(spec.StateDir+"/stage"), "!member")
	})
}
