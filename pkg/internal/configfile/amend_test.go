package configfile

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestAmendYAMLKeepsWhatMeansTheSame(t *testing.T) {
	const document = "# by hand\nfailSwapOn: True\nshutdownGracePeriod: 60s\nmaxPods: 110\nlimit: 2147483648\ntlsCipherSuites: [b, a]\n"
	for explicit, want := range map[string]string{
		`{"failSwapOn": true, "shutdownGracePeriod": "1m0s", "maxPods": "110", "limit": 2147483648, "tlsCipherSuites": ["a", "b"]}`: "",
		`{"seccompDefault": false, "readOnlyPort": 0, "nodePortAddresses": [], "providerID": null}`:                                 "",
		`{"maxPods": 50}`:                   "maxPods: 50\n",
		`{"failCgroupV1": false}`:           "failCgroupV1: false\n",
		`{"serializeImagePulls": false}`:    "serializeImagePulls: false\n",
		`{"registryPullQPS": 0}`:            "registryPullQPS: 0\n",
		`{"conntrack": {"maxPerCore": 0}}`:  "  maxPerCore: 0\n",
		`{"featureGates": {"Some": false}}`: "  Some: false\n",
	} {
		got := AmendYAML(document, []byte(explicit))
		if want == "" && got != document || want != "" && (!strings.Contains(got, want) || !strings.Contains(got, "limit: 2147483648\n")) {
			t.Errorf("with %s:\n%s", explicit, got)
		}
	}
}

func TestReaddressTakesWholeAddresses(t *testing.T) {
	address := netip.MustParseAddr
	got := Readdress("10.0.0.1:6443 10.0.0.11 110.0.0.1 [fd00::1] fd00::11", address("10.0.0.1"), address("10.0.0.11"), address("fd00::1"), address("fd00::2"), netip.Addr{}, netip.Addr{})
	if want := "10.0.0.11:6443 10.0.0.11 110.0.0.1 [fd00::2] fd00::11"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRelistEtcd(t *testing.T) {
	const a, b, c = "https://10.0.0.1:2379", "https://10.0.0.2:2379", "https://10.0.0.3:2379"
	for text, want := range map[string]string{
		`"etcd_endpoints": "` + a + `",`: `"etcd_endpoints": "` + b + "," + c + `",`,
		c + "," + b:                      c + "," + b,
		"endpoints:\n  - " + a + "\n  - " + b + "\nca: x": "endpoints:\n  - " + b + "\n  - " + c + "\nca: x",
	} {
		if got := RelistEtcd(text, []string{b, c}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAmendSharedInItsOlderForm(t *testing.T) {
	const stored = "apiVersion: kubeadm.k8s.io/v1beta3\napiServer:\n  extraArgs:\n    insecure-port: \"0\"\n    profiling: \"False\"\nkubernetesVersion: v1.23.6\n"
	cluster := &spec.Cluster{Version: spec.Version{Major: 1, Minor: 23, Patch: 6}}
	cluster.ControlPlane.Components = map[string]spec.Component{spec.APIServer: {ExplicitArgs: map[string]string{"profiling": "false"}}}
	if got := AmendShared(stored, cluster, Features{}, "", nil, nil); got != stored {
		t.Errorf("it changed for nothing:\n%s", got)
	}
	cluster.Version.Minor, cluster.Images.Kube.Repo = 24, "mirror.example"
	const want = "apiVersion: kubeadm.k8s.io/v1beta3\napiServer:\n  extraArgs:\n    profiling: \"False\"\nkubernetesVersion: v1.24.6\nimageRepository: mirror.example\n"
	if got := AmendShared(stored, cluster, Features{}, "", nil, nil); got != want {
		t.Errorf("got:\n%s", got)
	}
}
