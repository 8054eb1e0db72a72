// Package internet stands in for the servers on which Kubernetes and the other projects publish their releases.
package internet

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// GitHub begins the URL of a repository.
const GitHub = "https://github.com/"

// The Helm repositories, by the chart that kubejet looks for in each.
var chartIndexes = map[string]string{
	"cilium":         "https://helm.cilium.io/index.yaml",
	"argo-cd":        "https://argoproj.github.io/argo-helm/index.yaml",
	"metallb":        "https://metallb.github.io/metallb/index.yaml",
	"metrics-server": "https://kubernetes-sigs.github.io/metrics-server/index.yaml",
}

// Files are served by their public URL, without the query.
type Files map[string]string

// Quiet has every project answer, with nothing but a release that is too old to matter.
func Quiet() Files {
	files := Files{}
	for _, repository := range []string{
		"kubernetes/kubernetes", "containerd/containerd", "opencontainers/runc", "kubernetes-sigs/cri-tools", "containernetworking/plugins",
		"etcd-io/etcd", "kubernetes-sigs/gateway-api", "helm/helm", "projectcalico/calico", "flannel-io/flannel",
		"prometheus-operator/prometheus-operator",
	} {
		files.Tag(repository, "0.0.1")
	}
	for name := range chartIndexes {
		files.Chart(name, "0.0.1", "0.0.1")
	}
	return files
}

func (f Files) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	content, exists := f["https://"+r.Host+r.URL.Path]
	if !exists {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = io.WriteString(w, content) // a client that has gone needs nothing
}

// Sum is the SHA-256 of a text.
func Sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// Tag adds annotated tags to a repository, as git's protocol lists them.
func (f Files) Tag(repository string, versions ...string) {
	for _, version := range versions {
		refs := GitHub + repository + ".git/info/refs"
		if tag := fmt.Sprintf("0040%[1]s refs/tags/v%[2]s\n0043%[1]s refs/tags/v%[2]s^{}\n", Sum(version)[:40], version); !strings.Contains(f[refs], tag) {
			f[refs] += tag
		}
	}
}

// Chart adds a chart to its repository's index. Its digest is the Sum of its version.
func (f Files) Chart(name, version, appVersion string) {
	url := chartIndexes[name]
	if f[url] == "" {
		f[url] = "entries:\n  " + name + ":\n"
	}
	f[url] += fmt.Sprintf("  - {version: %s, appVersion: %s, digest: '%s'}\n", version, appVersion, Sum(version))
}

// Kubernetes publishes the checksum of one program of a release.
func (f Files) Kubernetes(version, program, arch, sum string) {
	f.Tag("kubernetes/kubernetes", version)
	f["https://dl.k8s.io/release/v"+version+"/bin/linux/"+arch+"/"+program+".sha256"] = sum
}
