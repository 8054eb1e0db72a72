package flux_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func layer(name, spec string) string {
	return "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: " + name + ", namespace: flux-system}\n" +
		"spec:\n  sourceRef: {kind: GitRepository, name: flux-system}\n  path: ./" + name + "\n  " + spec + "\n"
}

// readLayers reads the Kustomizations of a repository that has the folders base and top.
func readLayers(t *testing.T, layers, top string) (spec.Addons, error) {
	t.Helper()
	return read(t, "-- .git/config --\n-- addons/layers.yaml --\n"+layers+"-- top/a.yaml --\n"+top+`
-- base/operator.yaml --
`+release("operator", "chart: {spec: {chart: ./addons/chart, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}")+`
-- base/settings.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: settings, namespace: flux-system}, stringData: {WORD: hunter2, PORT: "1"}}
-- extra/kustomization.yaml --
{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, commonAnnotations: {from: component}}
`, nil)
}

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata:\n  "

func TestALayerIsBuiltAsFluxBuildsIt(t *testing.T) {
	addons, err := readLayers(t, layer("top", `targetNamespace: shop
  components: [../extra]
  patches: [{target: {kind: ConfigMap}, patch: '[{"op": "add", "path": "/data/patched", "value": "so"}]'}]
  postBuild: {substitute: {PORT: "80"}, substituteFrom: [{kind: Secret, name: settings}]}`)+layer("base", ""),
		configMap+"url: db:${PORT}/${WORD}/${ABSENT:=usual}/$${KEPT}")
	if err != nil {
		t.Fatal(err)
	}
	got, _ := lists.Find(addons.Manifests, func(each spec.Manifest) bool { return each.Layer.Name == "top" })
	const want = `{"apiVersion":"v1","data":{"patched":"so","url":"db:80/hunter2/usual/${KEPT}"},"kind":"ConfigMap",` +
		`"metadata":{"annotations":{"from":"component"},"name":"web","namespace":"shop"}}`
	if strings.TrimSpace(string(got.JSON)) != want || !lists.In(addons.Secrets)("hunter2") {
		t.Errorf("got %s, and hides %q", got.JSON, addons.Secrets)
	}
	if path := addons.Releases[0].Chart.Path; !strings.HasSuffix(path, "addons/chart") {
		t.Errorf("the chart is at %s", path)
	}
}

func TestALayerWaitsForReleasesOnlyWhereTheOneBeforeChecksThem(t *testing.T) {
	for base, want := range map[string]string{
		"prune: true": "[]",
		"serviceAccountName: kustomize-controller": "[]",
		"wait: true": "[apps/operator]",
		"healthChecks: [{kind: HelmRelease, name: operator, namespace: apps}]": "[apps/operator]",
		"healthChecks: [{kind: Deployment, name: operator, namespace: apps}]":  "[]",
	} {
		addons, err := readLayers(t, layer("top", "dependsOn: [{name: base}]")+layer("base", base), configMap+"a: b")
		top, _ := lists.Find(addons.Layers, func(each spec.Layer) bool { return each.Name == "top" })
		if got := fmt.Sprint(top.Applied, top.Ready, top.Releases); err != nil || got != "[flux-system/base] [flux-system/base] "+want {
			t.Errorf("after %q it waits for %s: %v", base, got, err)
		}
	}
}

func TestLayersThatCannotBeFollowed(t *testing.T) {
	elsewhere := "---\n{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: far, namespace: flux-system}, spec: {url: 'oci://o.example/a'}}\n"
	for want, layers := range map[string]string{
		"flux-system/top -> flux-system/base -> flux-system/top": layer("top", "dependsOn: [{name: base}]") + layer("base", "dependsOn: [{name: top}]"),
		"depends on flux-system/absent":                          layer("top", "dependsOn: [{name: absent}]"),
		"needs ${WORD}, and the folder lacks the Secret far":     layer("top", "postBuild: {substituteFrom: [{kind: Secret, name: far}]}"),
		"there is no folder":                                     layer("absent", ""),
		"the GitRepository flux-system/far, which is not": layer("base", "") + strings.Replace(layer("top", ""), "GitRepository, name: flux-system", "GitRepository, name: far", 1) +
			strings.Replace(elsewhere, "OCIRepository", "GitRepository", 1),
		"has a serviceAccountName":                 layer("top", "serviceAccountName: tenant"),
		"not the repository that the folder is in": strings.Replace(layer("top", ""), "GitRepository, name: flux-system", "OCIRepository, name: far", 1) + elsewhere,
	} {
		if _, err := readLayers(t, layers, configMap+"a: ${WORD}"); fail.ExitCode(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestWhatConcernsOnlyARunningFluxHasNoBearing(t *testing.T) {
	addons, err := read(t, "-- addons/a.yaml --\n"+release("a", local+"driftDetection: {mode: enabled}\n  maxHistory: 5")+`---
{apiVersion: notification.toolkit.fluxcd.io/v1beta3, kind: Alert, metadata: {name: a}}
---
{apiVersion: image.toolkit.fluxcd.io/v1beta2, kind: ImagePolicy, metadata: {name: a}}
`, nil)
	if err != nil || len(addons.Releases) != 1 || len(addons.Manifests) != 0 {
		t.Errorf("got %+v, %v", addons, err)
	}
}

func TestAVariableThatALayerElsewhereFillsIsRefused(t *testing.T) {
	const patches = `patches: [{target: {kind: Kustomization}, patch: "{kind: Kustomization, metadata: {name: any}, spec: {postBuild: {substitute: {v: a}}}}"}]`
	const overlay = "-- overlay/kustomization.yaml --\nresources: [../addons/a.yaml]\n"
	const plain, layered = "-- addons/a.yaml --\n" + configMap + "a: ${v}\n", "-- top/a.yaml --\n" + configMap + "a: ${v}\n-- addons/a.yaml --\n"
	for name, each := range map[string]struct {
		outer, folder string
		refused       bool
	}{
		"it builds the folder":          {layer("addons", "postBuild: {substituteFrom: [{kind: Secret, name: far}]}"), plain, true},
		"the folder is its base":        {layer("overlay", "postBuild: {substitute: {w: a}}"), overlay + plain, true},
		"it patches the folder's layer": {layer("addons", patches), layered + layer("top", ""), true},
		"it is another cluster's":       {layer("overlay", "postBuild: {substitute: {v: a}}"), "-- overlay/a.yaml --\n" + plain, false},
		"it fills in nothing":           {layer("addons", "postBuild: {}"), plain, false},
		"the layer fills it in itself":  {layer("addons", patches), layered + layer("top", "postBuild: {substitute: {v: a}}"), false},
	} {
		_, err := read(t, "-- .git/config --\n-- clusters/prod/layers.yaml --\n"+each.outer+each.folder, nil)
		if each.refused != (err != nil) || err != nil && !strings.Contains(fail.List(err)[0].Next, "clusters/prod") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAGeneratorsEncryptedFileIsRefused(t *testing.T) {
	for want, each := range map[string][2]string{
		"SOPS,":           {"files", "password: ENC[AES256_GCM,data:Zm9v,type:str]"},
		"with SOPS":       {"envs", "PASSWORD=ENC[AES256_GCM,data:Zm9v,type:str]"},
		"Ansible's vault": {"files", "$ANSIBLE_VAULT;1.1;AES256\n6162"},
	} {
		_, err := read(t, "-- addons/kustomization.yaml --\nsecretGenerator: [{name: s, "+each[0]+": [secret]}]\n-- addons/secret --\n"+each[1], nil)
		if fail.ExitCode(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestALayerLeavesOutWhatItsSourceIgnores(t *testing.T) {
	const source = "---\n{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system, namespace: flux-system}, spec: {ignore: %q}}\n"
	for ignore, want := range map[string]int{"": 1, "/top/a.yaml": 0, "/*\n!/top": 1, "/top/": 0} {
		addons, err := readLayers(t, layer("top", "")+fmt.Sprintf(source, ignore), configMap+"a: b")
		if err != nil || len(addons.Manifests) != want {
			t.Errorf("with %q: %d objects, %v", ignore, len(addons.Manifests), err)
		}
	}
	addons, err := read(t, "-- .git/config --\n-- top/web/a.yaml --\n"+configMap+"a: b\n-- addons/layers.yaml --\n"+layer("top", "")+fmt.Sprintf(source, "/*\n!/**/*.yaml"), nil)
	if err != nil || len(addons.Manifests) != 1 {
		t.Errorf("a file that is brought back from an ignored folder is lost: %v", err)
	}
}

func TestOnlyTheCauseIsReportedAndOnce(t *testing.T) {
	const encrypted = "{apiVersion: v1, kind: Secret, metadata: {name: vars, namespace: flux-system}, sops: {}}\n"
	for want, files := range map[string]string{
		"does not download": layer("top", "") + "---\n" + release("a", "chart: {spec: {chart: a, sourceRef: {kind: HelmRepository, name: site}}}") +
			"-- top/kustomization.yaml --\nresources: ['https://127.0.0.1:1/base']\n",
		"encrypted with SOPS": layer("top", "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}") + layer("addons", "") +
			"-- top/a.yaml --\n" + configMap + "a: ${WORD}\n-- addons/vars.yaml --\n" + encrypted,
	} {
		_, err := read(t, "-- .git/config --\n-- addons/chart/kustomization.yaml --\nresources: []\nnamePrefix: a\n-- addons/layers.yaml --\n"+files, nil)
		if len(fail.List(err)) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("want only %q, got %v", want, err)
		}
	}
}
