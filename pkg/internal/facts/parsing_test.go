package facts

import "testing"

func TestServerIn(t *testing.T) {
	for kubeconfig, want := range map[string]string{
		"# server: https://192.0.2.9:6443\nclusters: [{name: a, cluster: {server: 'https://192.0.2.1:6443'}}]": "192.0.2.1:6443",
		`{"clusters": [{"cluster": {"server": "https://api.example:443/"}}]}`:                                  "api.example:443",
		`{current-context: two, contexts: [{name: one, context: {cluster: a}}, {name: two, context: {cluster: b}}],
clusters: [{name: a, cluster: {server: "https://192.0.2.1:6443"}}, {name: b, cluster: {server: "https://192.0.2.2:6443"}}]}`: "192.0.2.2:6443",
		"clusters: [": "",
		"":            "",
	} {
		if got := ServerIn(kubeconfig); got != want {
			t.Errorf("got %q, want %q, from %s", got, want, kubeconfig)
		}
	}
}

func TestImageTag(t *testing.T) {
	for image, want := range map[string]string{
		"registry.k8s.io/etcd:3.5.9-0":                   "3.5.9-0",
		`"mirror:5000/kube-apiserver:v1.30.3" # by hand`: "v1.30.3",
		"mirror:5000/etcd:v3.5.9@sha256:0123":            "v3.5.9",
		"mirror:5000/etcd":                               "",
	} {
		manifest := "spec:\n  initContainers:\n  - image: busybox:1.36\n  containers:\n  - image: " + image + "\n"
		if got := ImageTag(manifest); got != want {
			t.Errorf("got %q, want %q, from %s", got, want, image)
		}
	}
}
