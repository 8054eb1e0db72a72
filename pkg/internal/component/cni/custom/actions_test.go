//go:build !race

package custom_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/cni/custom"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
)

const object = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {pods: '{{ kube_pods_subnet }}'}"

func TestSimulatedAnObjectThatLeavesTheSitesManifestIsDeleted(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Set("{kube_network_plugin: custom_cni, custom_cni_manifests: [net.yml.j2]}")
		c.Write("net.yml.j2", fmt.Sprintf(object, "first"))
		c.Do(c.Objects(custom.Network))
		c.Holds(c.Object("configmaps", "first"), `"pods":"10.233.64.0/18"`, `"namespace":"kube-system"`)

		c.Write("net.yml.j2", fmt.Sprintf(object, "second"))
		c.Do(c.Objects(custom.Network))
		c.Holds(strings.Join(c.API.Names("configmaps"), " "), "second", "!first")
	})
}
