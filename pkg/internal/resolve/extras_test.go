package resolve

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

func TestABundleHasTyphaWhereTheInventoryHasItOn(t *testing.T) {
	const site = "kube_network_plugin: calico\ncalico_version: 3.31.7\nquay_image_repo: mirror.example/quay\n"
	for _, test := range []struct {
		variables string
		public    bool
		want      string
	}{
		{site, false, ""},
		{site + "typha_enabled: true\n", false, "mirror.example/quay/calico/typha:v3.31.7"},
		{site + "typha_enabled: true\n", true, "quay.io/calico/typha:v3.31.7"},
	} {
		_, items, err := load(t, test.variables).Artifacts(Selection{Sort: Sort{Arch: "amd64"}, Public: test.public})
		got := ""
		for _, item := range must(items, err) {
			if item.Image.Role == facts.TyphaRole {
				got += item.Image.String()
			}
		}
		expectEqual(t, "Typha's image", got, test.want)
	}
}
