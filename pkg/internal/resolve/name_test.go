package resolve

import (
	"path/filepath"
	"testing"
)

func TestTheClustersName(t *testing.T) {
	for variables, want := range map[string]string{"kubejet_name: Цех 2\ncluster_name: shop.local": "Цех 2", "cluster_name: shop.local": "shop.local", "": ""} {
		inv := load(t, variables)
		if want == "" {
			want = filepath.Base(filepath.Dir(inv.options.Sources[0]))
		}
		if got := must(inv.Name()); got != want {
			t.Errorf("with %q: got %q, want %q", variables, got, want)
		}
	}
}
