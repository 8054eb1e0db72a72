package supply

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/resolve"
)

func TestAnUpgradeIsSuppliedWithEachVersionThatItMayAskFor(t *testing.T) {
	hosts := filepath.Join(t.TempDir(), "hosts.ini")
	if err := os.WriteFile(hosts, []byte("[kube_control_plane]\ncp1\n[etcd]\ncp1\n[kube_node]\nw1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	inv, err := resolve.Read(t.Context(), resolve.Options{Sources: []string{hosts}})
	if err != nil {
		t.Fatal(err)
	}
	described := resolve.Site{Running: map[string]string{"kube_version": "1.28.6", "containerd_version": "1.7.13", "calico_version": "3.26.4"}}
	for _, test := range []struct {
		order      Order
		file, want string
	}{
		{Order{To: "1.36"}, "containerd", "2.3.4"},
		{Order{From: "1.29", To: "1.32"}, "containerd", "2.0.11 2.2.7"},
		{Order{From: "1.33", To: "1.34"}, "containerd", "2.2.7"},
		{Order{To: "1.31", Site: described}, "containerd", "2.0.11"},
		{Order{To: "1.31", Site: described}, "calico-manifest", "3.29.7 3.30.7"},
	} {
		needed, err := List(inv, test.order)
		var versions []string
		for _, item := range needed.Items {
			if item.File.Name == test.file {
				versions = append(versions, item.File.Version)
			}
		}
		slices.Sort(versions)
		if got := strings.Join(slices.Compact(versions), " "); got != test.want || err != nil {
			t.Errorf("%+v has %s %s, and not %s: %v", test.order, test.file, got, test.want, err)
		}
	}
}
