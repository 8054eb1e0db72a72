//go:build !race

package cilium_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/cni/cilium"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
)

// chart is model-written, and shows the values that it is given.
var chart = map[string]string{
	"cilium/Chart.yaml":            "{apiVersion: v2, name: cilium, version: 1.0.0}",
	"cilium/templates/config.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: cilium-config}\ndata: {values: {{ toJson .Values | quote }} }",
}

func TestSimulatedTheChartIsRenderedWithTheInventorysValuesLast(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		var archive bytes.Buffer
		packed := gzip.NewWriter(&archive)
		files := tar.NewWriter(packed)
		for name, content := range chart {
			_ = files.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}) // writes to memory cannot fail
			_, _ = files.Write([]byte(content))
		}
		if err := errors.Join(files.Close(), packed.Close()); err != nil {
			t.Fatal(err)
		}
		c.Serve(archive.String())
		c.Set("{kube_network_plugin: cilium, cilium_tunnel_mode: geneve, cilium_extra_values: {operator: {replicas: 3}}}")
		c.Do(c.Objects(cilium.Network))
		c.Holds(strings.ReplaceAll(c.Object("configmaps", "cilium-config"), `\`, ""), "10.233.64.0/18", "operator-generic", `"replicas":3`, `"tunnelProtocol":"geneve"`)
		c.Idle(c.Objects(cilium.Network))
	})
}
