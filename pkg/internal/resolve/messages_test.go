package resolve

import (
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

func TestOnlyAVersionThatIsTooNewNeedsANewerKubejet(t *testing.T) {
	_, _, err := load(t, "kube_version: 1.99.0").Check()
	expectOne(t, fail.List(err), "variable-invalid", varsFile+":1", "newer kubejet")
	_, _, err = load(t, "kube_version: 1.12.3").Check()
	expectOne(t, fail.List(err), "variable-invalid", varsFile+":1", "too old")
	if strings.Contains(err.Error(), "newer kubejet") {
		t.Error(err)
	}
}

func TestAChartsChecksumIsForNoProcessor(t *testing.T) {
	_, _, err := load(t, "kube_network_plugin: flannel\nflannel_version: 0.99.0").Check()
	expectOne(t, fail.List(err), "variable-invalid", "", "no checksum of flannel-manifest 0.99.0\n")
}

func TestNoMessageNamesAPrivateVariable(t *testing.T) {
	const custom = "kube_network_plugin: custom_cni\ncustom_cni_manifests: [net.yaml]\n"
	for variables, want := range map[string]string{
		custom:                                  "custom_cni_manifests lists net.yaml",
		custom + "-- net.yaml --\na: {{ broken": "custom_cni_manifests lists net.yaml",
		custom + "-- net.yaml --\na: {{ absent }}":      "it uses absent",
		custom + "-- net.yaml --\na: {{ 1 / 0 }}":       "cannot be used: division by zero",
		"kube_version: '{{ containerd_version }}'":      "refers to itself",
		"kube_version: '{{ kubejet_default_version }}'": "kube_version uses kubejet_default_version",
	} {
		_, _, err := load(t, variables).Check()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "_kubejet") {
			t.Errorf("%s\ngot %v, want %q", variables, err, want)
		}
	}
	_, _, err := load(t, "kube_version: 1.12.3").common().Host.Get("containerd_version")
	expectOne(t, fail.List(err), "inventory-undefined-variable", "", "containerd_version has no default for this kube_version")
}
