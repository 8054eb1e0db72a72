//go:build !race

package flannel_test

import (
	"os"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/cni/flannel"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
)

func TestSimulatedTheManifestIsAppliedWithTheClustersRangeAndBackend(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		manifest, err := os.ReadFile("../../../../../test/lab/files/kube-flannel.yml")
		if err != nil {
			t.Fatal(err)
		}
		c.Serve(string(manifest))
		c.Set("{kube_network_plugin: flannel, flannel_vxlan_port: 4789, flannel_interface: eth1}")
		c.Do(c.Objects(flannel.Network))
		c.Holds(c.Object("configmaps", "kube-flannel-cfg"), "10.233.64.0/18", "4789")
		c.Holds(c.Object("daemonsets", "kube-flannel-ds"), "--iface=eth1")
		c.Idle(c.Objects(flannel.Network))
	})
}
