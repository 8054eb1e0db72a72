//go:build lab

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/kubejet/kubejet/test/lab"
)

// publishCharts puts the charts into a Helm repository and into the registry, and returns the variables for the built-in add-ons.
func (w *world) publishCharts(dirs ...string) string {
	index, checksums := "apiVersion: v1\nentries:\n", "kubejet_chart_checksums:\n"
	for _, dir := range dirs {
		chart, err := loader.Load(dir)
		w.check(err)
		archive, err := chartutil.Save(chart, w.TempDir())
		w.check(err)
		file, err := site.Publish(running, filepath.Base(archive), w.read(archive))
		w.check(err)
		index += fmt.Sprintf("  %s: [{version: %s, digest: %s, urls: [%s]}]\n", chart.Name(), chart.Metadata.Version, strings.TrimPrefix(file.Checksum, "sha256:"), filepath.Base(archive))
		checksums += "  " + chart.Name() + ": " + file.Checksum + "\n"

		image, err := mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), "application/vnd.cncf.helm.config.v1+json"),
			static.NewLayer(w.read(archive), "application/vnd.cncf.helm.chart.content.v1.tar+gzip"))
		w.check(err)
		tag, err := name.NewTag(lab.Registry+"/charts/"+chart.Name()+":"+chart.Metadata.Version, name.Insecure)
		w.check(err)
		w.check(remote.Write(tag, image, remote.WithTransport(&http.Transport{DialContext: site.Dial})))
	}
	_, err := site.Publish(running, "index.yaml", []byte(index))
	w.check(err)
	return checksums
}

// withPlatform gives the world a base of Flux files with public sources, two of kubespray's switches, and a mirror for the charts.
func (w *world) withPlatform(charts string) {
	vars, err := site.Addons(running)
	w.check(err)
	w.write("group_vars/all/addons.yml", vars+w.publishCharts("testdata/charts/web", "testdata/charts/certificates", "testdata/charts/metrics-server")+
		"metrics_server_enabled: true\nhelm_enabled: true\nkubejet_charts_url: "+charts+"\n")
	w.check(os.CopyFS(w.file("platform"), os.DirFS("testdata/platform")))
}

// overlay patches releases of the namespace mesh: a name, then what to merge into its spec.
func (w *world) overlay(patches ...string) {
	text := "resources: [../../platform]\npatches:\n"
	for i := 0; i < len(patches); i += 2 {
		text += fmt.Sprintf("  - target: {kind: HelmRelease, name: %s}\n    patch: '{apiVersion: any/v1, kind: HelmRelease, metadata: {name: any}, spec: %s}'\n", patches[i], patches[i+1])
	}
	w.write("addons/kustomization.yaml", text)
}

const unwaited = "{install: {disableWait: true}, upgrade: {disableWait: true}, values: {domain: site.example}}"

// releases is what the real helm lists.
func (w *world) releases() string {
	return w.on(w.admin, `helm list -A --no-headers | awk -F '\t' '{ print $1, $3, $5 }' | tr -s ' ' | sed 's/ $//' | paste -sd ,`)
}

func revisions(gateway string) string {
	return "cert-manager 1 deployed,configuration 1 deployed,gateway " + gateway + ",issuers 1 deployed,mesh-base-base 1 deployed,metrics-server 1 deployed,trust 1 deployed"
}

func (w *world) expectPlatform() {
	w.equal("releases", w.releases(), revisions("1 deployed"))
	w.eventually(w.admin, "[ $(kubectl top nodes --no-headers | grep -c '%') = "+fmt.Sprint(len(w.nodes()))+" ]")
	w.equal("the overlay's domain", w.kubectl("-n mesh get certificate gateway -o jsonpath='{.spec.dnsNames[0]}'"), "site.example")
	w.equal("what lookup saw", w.kubectl("-n mesh get configmap seen -o jsonpath='{.data.root}'"), "internal")
	w.equal("issuers", w.kubectl("get clusterissuers -o jsonpath='{..metadata.name}'"), "internal-ca plain")
	w.equal("the post-renderer", w.kubectl("-n mesh get configmap gateway -o jsonpath='{.data.patched}'"), "afterwards")
	w.equal("valuesFrom", w.kubectl("-n mesh get secret gateway -o jsonpath='{.data.key}' | base64 -d"), "first-of-two")
	w.equal("ready pods", w.kubectl("-n mesh-base get deployments -o jsonpath='{..readyReplicas} {..image}'"), "1 docker.io/library/busybox:lab")
}

func TestAddons(t *testing.T) {
	w, _, _ := smallWorld(t, bridge)
	w.withPlatform("http://" + lab.Operator + ":8080/published")
	gateway := func(spec string) { w.overlay("configuration", unwaited, "gateway", spec) }

	w.phase("what could never end is refused", func(w *world) {
		before := w.state(w.nodes()...)
		w.overlay()
		w.exits(2, words("apply --yes"), "[addon-deadlock]", "1. mesh/configuration waits for its Certificate mesh/gateway", "needs ClusterIssuer internal-ca",
			"cert-manager/issuers depends on mesh/configuration", "install.disableWait")
		gateway("{dependsOn: [{name: issuers, namespace: cert-manager}]}")
		w.exits(2, words("apply --yes"), "[addon-cycle]", "mesh/configuration -> mesh/gateway -> cert-manager/issuers")
		gateway("{dependsOn: [{name: trust}]}")
		w.exits(2, words("apply --yes"), "[addon-dependency]", "mesh/configuration -> mesh/gateway -> mesh/trust", "namespace: cert-manager")
		gateway("{postRenderers: [{kustomize: {images: [{name: docker.io/library/busybox, newTag: absent}]}}]}")
		w.exits(3, words("apply --yes"), "[addon-images]", "busybox:absent")
		w.expectUnchanged(before)
	})
	w.phase("an install ends with the platform running", func(w *world) {
		gateway("{}")
		w.kubejet("apply", "--yes")
		w.expectPlatform()
		// The dashboard rewrites its Secret so, and Helm's marks are then gone.
		w.kubectl("-n mesh create secret generic gateway-keys --from-literal key=made --dry-run=client -o yaml | kubectl replace -f -")
		w.exits(0, words("apply --yes"), "Nothing to do.")
	})
	w.phase("one value upgrades one release", func(w *world) {
		gateway("{values: {greeting: welcome}}")
		mesh := w.file("platform/mesh.yaml")
		w.check(os.WriteFile(mesh, []byte(strings.Replace(string(w.read(mesh)), "first-of-two", "second-of-two", 1)), 0o600))
		plan := w.json(0, "plan")
		w.equal("steps", plan.changes(), []string{"addon:mesh/gateway", "manifests"})
		result := w.exits(0, words("apply --yes --expect-plan "+plan.Hash), "greeting hello -> welcome", "-> (new) ********")
		w.equal("the secret shows", strings.Contains(result.Stdout+result.Stderr, "-of-two"), false)
		w.equal("releases", w.releases(), revisions("2 deployed"))
		w.equal("the program's key", w.kubectl("-n mesh get secret gateway-keys -o jsonpath='{.data.key}' | base64 -d"), "made")
	})
	w.phase("drift is mended with no revision", func(w *world) {
		w.kubectl(`-n mesh patch deployment gateway --field-manager an-autoscaler -p '{"spec": {"replicas": 2}}'`)
		w.expectNoDrift()
		w.kubectl(`-n mesh patch configmap gateway -p '{"data": {"greeting": "edited"}}'; kubectl -n mesh delete configmap seen; kubectl delete clusterissuer plain`)
		w.exits(4, words("status --detailed-exitcode"), "mend the add-on mesh/gateway")
		w.exits(0, words("addon apply --yes"), "ConfigMap mesh/gateway was edited", "ConfigMap mesh/seen is missing", "+ ClusterIssuer plain")
		w.equal("the greeting", w.kubectl("-n mesh get configmap gateway -o jsonpath='{.data.greeting}'"), "welcome")
		w.equal("releases", w.releases(), revisions("2 deployed"))
		w.expectNoDrift()
	})
	w.phase("a failed upgrade is rolled back", func(w *world) {
		gateway(`{values: {greeting: lost, start: echo no licence found && sleep 600}, upgrade: {timeout: 25s, remediation: {remediateLastFailure: true}}}`)
		w.exits(1, words("addon apply --yes"), "still waiting for Deployment mesh/gateway", "[addon-failed]", "rolled back to revision 2", "waited 25s", "no licence found")
		w.equal("the greeting", w.kubectl("-n mesh get configmap gateway -o jsonpath='{.data.greeting}'"), "welcome")
		w.equal("releases", w.releases(), revisions("4 deployed"))
	})
	w.phase("a killed run is completed", func(w *world) {
		gateway(`{values: {start: sleep 5}}`)
		w.expect(w.watch(func(line string, process *os.Process) {
			if strings.Contains(line, "addon:mesh/gateway: waiting for its objects") {
				_ = process.Kill() // it may have ended
			}
		}, words("apply --yes")...), -1)
		w.eventually(w.admin, "flock -n /run/kubejet.lock true")
		w.exits(0, words("apply --yes"), "revision 5 is pending-upgrade")
		w.equal("releases", w.releases(), revisions("6 deployed"))
		w.on(w.admin, "helm -n mesh rollback gateway 4")
		w.equal("steps", w.json(0, "apply", "--yes").changes(), []string{"addon:mesh/gateway"})
	})
	w.phase("only addon remove removes", func(w *world) {
		w.exits(3, words("addon remove --yes gateway"), "[addon-needed]", "mesh/configuration")
		w.write("addons/kustomization.yaml", "resources: [../../platform/sources.yaml]\n")
		w.exits(0, words("apply --yes"), "[addon-unlisted]", "Nothing to do.")
		w.exits(0, words("addon list"), "mesh/gateway", "unlisted", "metrics_server_enabled")
		for range 2 {
			w.kubejet("addon", "remove", "--yes", "mesh/base", "gateway", "configuration", "issuers", "trust")
		}
		w.equal("releases", w.releases(), "cert-manager 1 deployed,metrics-server 1 deployed")
		w.equal("what is left", w.kubectl("-n mesh get deployments,certificates -o name"), "")
	})
}

// TestAddonsBundle takes the charts from a registry, and then has only a bundle.
func TestAddonsBundle(t *testing.T) {
	w := newWorld(t, []string{"cp1"}, []string{"w1"}, bridge)
	w.withPlatform("oci://" + lab.Registry + "/charts")
	w.overlay("configuration", unwaited, "gateway", "{chart: {spec: {version: 9.9.9}}}")
	w.exits(4, words("mirror check"), "missing", "web 9.9.9")
	w.overlay("configuration", unwaited)
	w.exits(0, words("mirror check"), "The mirror has all")
	bundle := w.file("site.tar")
	w.kubejet("bundle", "create", bundle)
	w.exits(0, []string{"bundle", "list", bundle}, "chart web", "docker.io/library/busybox ", "metrics-server/metrics-server ")

	w.forget()
	w.check(site.StopMirror(running))
	t.Cleanup(func() { _ = site.StartMirror(context.WithoutCancel(running)) })
	w.kubejet("apply", "--yes", "--bundle", bundle)
	w.expectPlatform()
	w.exits(0, []string{"plan", "--detailed-exitcode", "--bundle", bundle}, "Nothing to do.")

	// A new node gets the images too, whatever state the folder is in.
	w.write("addons/kustomization.yaml", "resources: [absent]\n")
	w.boot("w2")
	w.list(w.planes, []string{"w1", "w2"})
	w.kubejet("node", "add", "w2", "--yes", "--bundle", bundle)
	w.kubejet("node", "remove", "w1", "--yes", "--bundle", bundle)
	w.kubectl("-n mesh rollout status deployment gateway --timeout 2m")
}
