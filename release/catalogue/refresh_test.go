package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubejet/kubejet/airgap"
)

// internet serves files by their public URL, from loopback.
type internet map[string]string

func (files internet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	content, exists := files["https://"+r.Host+r.URL.Path]
	if !exists {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = io.WriteString(w, content)
}

type toServer struct{ *httptest.Server }

func (s toServer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Host, r.URL.Scheme, r.URL.Host = r.URL.Host, "http", s.Listener.Addr().String()
	return s.Client().Transport.RoundTrip(r)
}

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func (files internet) tag(repository string, versions ...string) {
	for _, version := range versions {
		files[github+repository+".git/info/refs"] += fmt.Sprintf("0040%[1]s refs/tags/v%[2]s\n0043%[1]s refs/tags/v%[2]s^{}\n", sum(version)[:40], version)
	}
}

func (files internet) chart(url, name, version, app string) {
	if files[url] == "" {
		files[url] = "entries:\n  " + name + ":\n"
	}
	files[url] += fmt.Sprintf("  - {version: %s, appVersion: %s, digest: '%s'}\n", version, app, sum(version))
}

func (files internet) kubernetes(version string, programs ...string) {
	files.tag("kubernetes/kubernetes", version)
	for _, program := range programs {
		for _, arch := range []string{"amd64", "arm64"} {
			files["https://dl.k8s.io/release/v"+version+"/bin/linux/"+arch+"/"+program+".sha256"] = sum(program + arch)
		}
	}
}

// today has released nothing that the catalogue lacks.
func today() internet {
	files := internet{}
	for _, p := range projects {
		if known := parse(airgap.Checksums).versions(p.component); p.repository != "" {
			files.tag(p.repository, known...)
		} else {
			files.chart(p.file, "cilium", known[0], known[0])
		}
	}
	for _, row := range parse(airgap.Charts)[1:] {
		files.chart(chartIndexes[row[0]], row[0], row[2], "v"+row[1])
	}
	return files
}

// refreshed gives the lines that a refresh adds to and takes from the real catalogue.
func refreshed(t *testing.T, files internet, releases string) (diff []string, err error) {
	server := httptest.NewServer(files)
	defer server.Close()
	dir := t.TempDir() + "/"
	before := [][2]string{{"releases.yaml", releases}, {"checksums.tsv", airgap.Checksums}, {"charts.tsv", airgap.Charts}}
	for _, file := range before {
		if err := os.WriteFile(dir+file[0], []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	err = refresh(t.Context(), upstream{&http.Client{Transport: toServer{server}}}, dir, io.Discard)
	for _, file := range before {
		content, _ := os.ReadFile(dir + file[0])
		old := strings.Split(file[1], "\n")
		for each := range strings.SplitSeq(string(content), "\n") {
			if len(old) > 0 && each == old[0] {
				old = old[1:]
			} else if diff = append(diff, strings.Join(strings.Fields(each), " ")); file[0] == "releases.yaml" {
				old = old[1:]
			}
		}
		diff = append(diff, old...)
	}
	return diff, err
}

const twoMinors = "minors:\n  \"1.33\": {kube_version: 1.33.11}\n  \"1.34\": {kube_version: 1.34.11, etcd_version: 3.6.14}\n"

func TestNothingNewChangesNothing(t *testing.T) {
	if diff, err := refreshed(t, today(), string(airgap.Releases)); err != nil || diff != nil {
		t.Errorf("got %q and %v", diff, err)
	}
	for _, row := range parse(airgap.Checksums)[1:] {
		if !slices.ContainsFunc(projects, func(p project) bool { return p.component == row[0] }) {
			t.Fatalf("nothing refreshes %s", row[0])
		}
	}
}

func TestNewReleases(t *testing.T) {
	files := today()
	files.kubernetes("1.34.98", "kubeadm", "kubectl", "kubelet")
	files.kubernetes("1.34.99")
	files.kubernetes("1.34.100-rc.0", "kubeadm")
	files.kubernetes("1.99.0", "kubeadm")
	files.tag("etcd-io/etcd", "3.6.99")
	files[github+"etcd-io/etcd/releases/download/v3.6.99/SHA256SUMS"] = sum("mac") + "  etcd-v3.6.99-darwin-amd64.zip\r\n" +
		sum("a") + "  etcd-v3.6.99-linux-amd64.tar.gz\r\n" + sum("b") + " *etcd-v3.6.99-linux-arm64.tar.gz\r\n"
	files.tag("projectcalico/calico", "3.98.0", "3.99.0")
	files[github+"projectcalico/calico/raw/v3.99.0/manifests/calico.yaml"] = "kind: DaemonSet"
	files.chart("https://helm.cilium.io/index.yaml", "cilium", "1.19.99", "1.19.99")
	files.chart(chartIndexes["argo-cd"], "argo-cd", "99.0.0", "v9.0.0")
	files.chart(chartIndexes["argo-cd"], "argo-cd", "99.1.0", "v9.0.0")

	want := []string{
		`"1.34": {kube_version: 1.34.98, etcd_version: 3.6.14}`,
		"etcd 3.6.99 amd64 sha256:" + sum("a"), "etcd 3.6.99 arm64 sha256:" + sum("b"),
		"calico-manifest 3.99.0 any sha256:" + sum("kind: DaemonSet"), "cilium-chart 1.19.99 any sha256:" + sum("1.19.99"),
		"argo-cd 9.0.0 99.1.0 sha256:" + sum("99.1.0"),
	}
	for _, program := range []string{"kubeadm", "kubectl", "kubelet"} {
		want = append(want, program+" 1.34.98 amd64 sha256:"+sum(program+"amd64"), program+" 1.34.98 arm64 sha256:"+sum(program+"arm64"))
	}
	got, err := refreshed(t, files, "minors:\n  \"1.34\": {kube_version: 1.34.11, etcd_version: 3.6.14}\ncommon:\n  calico_version: 3.99.0\n")
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestABadAnswerChangesNothing(t *testing.T) {
	const sums = "https://dl.k8s.io/release/v1.34.99/bin/linux/arm64/kubelet.sha256"
	for want, answer := range map[string][2]string{
		"web page":         {sums, "<html>Sign in</html>"},
		"no checksum of":   {sums, sum("cut")[:40]},
		"lists no release": {github + "helm/helm.git/info/refs", ""},
		"lists no chart":   {chartIndexes["metallb"], "entries: {}"},
	} {
		files := today()
		files.kubernetes("1.34.99", "kubeadm", "kubectl", "kubelet")
		files[answer[0]] = answer[1]
		if diff, err := refreshed(t, files, twoMinors); err == nil || !strings.Contains(err.Error(), want) || diff != nil {
			t.Errorf("want an error with %q and no change, got %v and %q", want, err, diff)
		}
	}
}
