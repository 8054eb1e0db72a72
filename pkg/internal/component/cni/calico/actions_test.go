//go:build !race

package calico_test

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/cni/calico"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
)

// manifest is model-written, with only what kubejet edits of Calico's own.
const manifest = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ippools.crd.projectcalico.org},
 spec: {group: crd.projectcalico.org, scope: Cluster, names: {kind: IPPool}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: calico-config, namespace: kube-system}, data: {calico_backend: bird}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: calico-node, namespace: kube-system},
 spec: {template: {spec: {containers: [{name: calico-node, image: calico/node}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: calico-kube-controllers, namespace: kube-system},
 spec: {template: {spec: {containers: [{name: calico-kube-controllers, image: calico/kube-controllers}]}}}}`

func TestSimulatedCalicoGetsItsPoolAndAChangedMTU(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Serve(manifest)
		c.Set("{kube_network_plugin: calico, calico_pool_blocksize: 24}")
		c.Do(c.Objects(calico.Network))
		c.Holds(c.Object("ippools", "default-pool"), `"blockSize":24`, `"cidr":"10.233.64.0/18"`, `"vxlanMode":"Always"`)
		c.Idle(c.Objects(calico.Network))

		c.Set("calico_mtu: 1400")
		c.Do(c.Objects(calico.Network))
		c.Holds(c.Object("configmaps", "calico-config"), `"calico_backend":"vxlan"`, `"veth_mtu":"1400"`)
	})
}
