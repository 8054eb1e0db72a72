package upstream

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubejet/kubejet/airgap"
	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/test/internet"
)

// toServer sends every request to a server on loopback.
type toServer struct{ *httptest.Server }

func (s toServer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Host, r.URL.Scheme, r.URL.Host = r.URL.Host, "http", s.Listener.Addr().String()
	return s.Client().Transport.RoundTrip(r)
}

func missing(t *testing.T, files internet.Files, known catalogue.Checksums) (lines []string, err error) {
	server := httptest.NewServer(files)
	defer server.Close()
	rows, err := Missing(t.Context(), &http.Client{Transport: toServer{server}}, known)
	for _, line := range rows.Lines() {
		lines = append(lines, strings.ReplaceAll(line, "\t", " "))
	}
	return lines, err
}

var sum = internet.Sum

func TestEveryBuiltInRowHasASource(t *testing.T) {
	for line := range strings.Lines(airgap.Checksums + airgap.Charts) {
		name := strings.Fields(line)[0]
		hasSource := slices.ContainsFunc(projects, func(p project) bool { return p.component == name }) ||
			slices.ContainsFunc(chartSources, func(source chartSource) bool { return source.component == name })
		if heading := name == "component" || name == "chart"; !hasSource && !heading {
			t.Fatalf("nothing reads the releases of %s", name)
		}
	}
}

func TestWhatIsKnownIsNotAdded(t *testing.T) {
	files := internet.Quiet()
	files.Kubernetes("1.34.11", "kubelet", "amd64", sum("another build"))
	files.Kubernetes("1.34.98", "kubelet", "amd64", sum("kubelet"))
	files.Chart("metallb", "0.15.3", "v0.15.3")
	if got, err := missing(t, files, catalogue.Checksums{{Name: "kubelet", Version: "1.34.98", Variant: "amd64", Checksum: "sha256:" + sum("kubelet")}}); err != nil || got != nil {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestNewReleases(t *testing.T) {
	files := internet.Quiet()
	files.Kubernetes("1.34.98", "kubelet", "amd64", sum("patch"))
	files.Kubernetes("1.37.1", "kubeadm", "arm64", sum("minor")+"\n")
	files.Kubernetes("1.34.100-rc.0", "kubeadm", "amd64", sum("candidate"))
	files.Kubernetes("1.99.0", "kubeadm", "amd64", sum("unknown minor"))
	files.Tag("kubernetes/kubernetes", "1.34.99")
	files.Tag("etcd-io/etcd", "3.7.99", "3.6.99")
	files[github+"etcd-io/etcd/releases/download/v3.7.99/SHA256SUMS"] = sum("mac") + "  etcd-v3.7.99-darwin-amd64.zip\r\n" +
		sum("a") + "  etcd-v3.7.99-linux-amd64.tar.gz\r\n" + sum("b") + " *etcd-v3.7.99-linux-arm64.tar.gz\r\n"
	files[github+"etcd-io/etcd/releases/download/v3.6.99/SHA256SUMS"] = sum("c") + "  etcd-v3.6.99-linux-amd64.tar.gz\n"
	files.Tag("projectcalico/calico", "3.98.0", "3.99.0")
	files[github+"projectcalico/calico/raw/v3.99.0/manifests/calico.yaml"] = "kind: DaemonSet"
	files.Chart("cilium", "1.19.99", "1.19.99")
	files.Chart("argo-cd", "99.0.0", "v9.0.0")
	files.Chart("argo-cd", "99.1.0", "v9.0.0")

	got, err := missing(t, files, nil)
	want := []string{
		"argo-cd 9.0.0 99.1.0 sha256:" + sum("99.1.0"), "calico-manifest 3.99.0 any sha256:" + sum("kind: DaemonSet"), "cilium-chart 1.19.99 any sha256:" + sum("1.19.99"),
		"etcd 3.6.99 amd64 sha256:" + sum("c"), "etcd 3.7.99 amd64 sha256:" + sum("a"), "etcd 3.7.99 arm64 sha256:" + sum("b"),
		"kubeadm 1.37.1 arm64 sha256:" + sum("minor"), "kubelet 1.34.98 amd64 sha256:" + sum("patch"),
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestABadAnswerAddsNothingOfItsProject(t *testing.T) {
	const sums = "https://dl.k8s.io/release/v1.34.99/bin/linux/arm64/kubelet.sha256"
	for want, answer := range map[string][2]string{
		"web page":         {sums, "<html>Sign in</html>"},
		"no checksum of":   {sums, sum("cut")[:40]},
		"lists no release": {github + "kubernetes/kubernetes.git/info/refs", ""},
	} {
		files := internet.Quiet()
		files.Kubernetes("1.34.99", "kubelet", "amd64", sum("kubelet"))
		files.Chart("cilium", "1.19.99", "1.19.99")
		files[answer[0]] = answer[1]
		got, err := missing(t, files, nil)
		if err == nil || !strings.Contains(err.Error(), want) || !slices.Equal(got, []string{"cilium-chart 1.19.99 any sha256:" + sum("1.19.99")}) {
			t.Errorf("want an error with %q and only Cilium's row, got %v and %q", want, err, got)
		}
	}
}
