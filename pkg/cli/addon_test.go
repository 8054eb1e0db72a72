package cli_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

// packed is a chart that runs the public image of its own name and version.
func packed(t *testing.T, name, version string) []byte {
	pod := "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: 'quay.io/apps/" + name + ":" + version + "'}]}}"
	return checked(os.ReadFile(checked(chartutil.Save(&chart.Chart{
		Metadata: &chart.Metadata{APIVersion: "v2", Name: name, Version: version}, Templates: []*common.File{{Name: "templates/pod.yaml", Data: []byte(pod)}},
	}, t.TempDir()))))
}

func TestBundleAndMirrorCoverAddons(t *testing.T) {
	registry, archives, index := started(t, newRegistry()), map[string][]byte{}, "apiVersion: v1\nentries:\n  web:\n"
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0", "1.2.0-rc.1"} {
		file := "/web-" + version + ".tgz"
		archives[file] = packed(t, "web", version)
		// The index was copied from elsewhere.
		index += fmt.Sprintf("  - {version: %s, digest: %x, urls: ['http://%s/old%s']}\n", version, sha256.Sum256(archives[file]), closedPort(t), file)
		layer := static.NewLayer(packed(t, "db", version), "application/vnd.cncf.helm.chart.content.v1.tar+gzip")
		checked(0, remote.Write(checked(name.NewTag(registry+"/charts/db:"+version)), checked(mutate.AppendLayers(empty.Image, layer))))
	}
	archives["/index.yaml"], archives["/web-2.0.0.tgz"] = []byte(index), []byte("damaged")
	repository := started(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(archives[r.URL.Path]) }))
	inventory := mirrored(t, everything(t), "")
	write := func(version string) {
		dir := filepath.Join(filepath.Dir(inventory), "addons")
		checked(0, os.MkdirAll(dir, 0o700))
		checked(0, os.WriteFile(dir+"/all.yaml", []byte(strings.NewReplacer("REPOSITORY", repository, "REGISTRY", registry, "VERSION", version).Replace(`
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: r}, spec: {url: "http://REPOSITORY"}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: o}, spec: {url: "oci://REGISTRY/charts/db", insecure: true, ref: {semver: "<2"}}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: db}, spec: {chartRef: {kind: OCIRepository, name: o}, valuesFrom: [{kind: Secret, name: on-site}]}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web}, spec: {chart: {spec: {chart: web, version: VERSION, sourceRef: {kind: HelmRepository, name: r}}}}}
`)), 0o600))
	}
	write("3.0.0")
	kubejet(t, "mirror", "check", "-i", inventory).expect(t, 4, "missing  web 3.0.0", "among those that it has are 1.0.0")
	write("2.0.0")
	path, tree := filepath.Join(t.TempDir(), "site.tar"), t.TempDir()
	kubejet(t, "bundle", "create", "-i", inventory, path).expect(t, 1, "[chart-unavailable]", "web 2.0.0")
	write("1.x")
	kubejet(t, "bundle", "create", "-i", inventory, path).expect(t, 0, "[addon-images-unknown]", "on-site")
	held := items(t, path)
	for _, want := range []string{"chart web 1.1.0 ", "chart db 1.1.0 ", "web 1.1.0 amd64", "db 1.1.0 amd64"} {
		if !slices.Contains(held, want) {
			t.Errorf("no %q in %q", want, held)
		}
	}
	kubejet(t, "bundle", "push", path, "--files", tree).expect(t, 0, "kubejet_charts_url")
	clear(archives)
	kubejet(t, "mirror", "check", "-i", inventory).expect(t, 4, "html")
	kubejet(t, "mirror", "check", "-i", inventory, "-e", "kubejet_charts_url=http://"+started(t, http.FileServer(http.Dir(tree)))+"/charts").expect(t, 0)
}
