package flux_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/flux"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// read makes a folder that also has a chart, and saves each file as save says.
func read(t *testing.T, files string, save func(string) string) (spec.Addons, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, file := range txtar.Parse([]byte(files + "\n-- addons/chart/Chart.yaml --\n-- addons/chart/templates/a.yaml --\n{{ not: [YAML\n")).Files {
		content := string(file.Data)
		if save != nil {
			content = save(content)
		}
		if os.MkdirAll(filepath.Dir(file.Name), 0o700) != nil || os.WriteFile(file.Name, []byte(content), 0o600) != nil {
			t.Fatal("cannot write", file.Name)
		}
	}
	return flux.Read("addons", "")
}

func release(name, spec string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: " + name + ", namespace: apps}\nspec:\n  " + spec + "\n"
}

const local = "chart: {spec: {chart: chart}}\n  "

func TestFluxsMeaning(t *testing.T) {
	long := strings.Repeat("a", 50)
	addons, err := read(t, "-- addons/a.yaml --\n"+release("plain", local+"interval: 5m")+"---\n"+release(long, local+`targetNamespace: other
  timeout: 1m
  dependsOn: [{name: plain}, {name: far, namespace: away}]
  install: {createNamespace: true, disableWait: yes, remediation: {retries: 2}}
  upgrade: {timeout: 2m, crds: CreateReplace, remediation: {retries: -1}}
  valuesFrom: [{kind: Secret, name: s}]`), nil)
	if err != nil {
		t.Fatal(err)
	}
	install := spec.DefaultAction
	install.Uninstall = true
	want := []spec.Addon{{
		AddonID: spec.AddonID{Namespace: "apps", Name: "plain"}, Where: "addons/a.yaml:1", Chart: spec.Chart{Path: "addons/chart"},
		Release: spec.Release{Name: "plain", Namespace: "apps", Values: []byte("null")}, Install: install, Upgrade: spec.DefaultAction,
	}, {
		AddonID: spec.AddonID{Namespace: "apps", Name: long}, Where: "addons/a.yaml:8", Chart: spec.Chart{Path: "addons/chart"}, CreateNamespace: true,
		Release:    spec.Release{Name: ("other-" + long)[:40] + "-8dde10752452", Namespace: "other", Values: []byte("null")},
		DependsOn:  []spec.AddonID{{Namespace: "apps", Name: "plain"}, {Namespace: "away", Name: "far"}},
		ValuesFrom: []spec.ValuesSource{{Kind: "Secret", Name: "s", Key: "values.yaml"}},
		Install:    spec.Action{Timeout: time.Minute, WaitForJobs: true, CRDs: spec.CreateCRDs, Retries: 2, Uninstall: true},
		Upgrade:    spec.Action{Timeout: 2 * time.Minute, Wait: true, WaitForJobs: true, CRDs: spec.ReplaceCRDs, Retries: 3, UndoLast: true},
	}}
	if diff := cmp.Diff(want, addons.Releases, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

const overlaid = `
-- addons/README.md --
Not a manifest.
-- addons/base/kustomization.yaml --
# Основа 基础
resources: [app.yaml, ../loose.yaml]
-- addons/base/app.yaml --
---
# Приложение
apiVersion: helm.toolkit.fluxcd.io/v2beta1
kind: HelmRelease
metadata: {name: app, namespace: apps}
spec:
  chart: {spec: {chart: ../chart}}
  values: {size: 1, kept: true}
---
-- addons/loose.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: loose}}
-- addons/prod/kustomization.yaml --
bases: [../base]
patches: [{path: size.yaml}]
-- addons/prod/size.yaml --
apiVersion: helm.toolkit.fluxcd.io/v2beta1
kind: HelmRelease
metadata: {name: app, namespace: apps}
spec: {values: {size: 3}}
-- addons/more.YML --
# nothing yet
---
apiVersion: v1
kind: List
items: [{apiVersion: v1, kind: Namespace, metadata: {name: apps}}]
`

func TestOverlaysAsPeopleSaveThem(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, save := range map[string]func(string) string{
		"clean": nil, "CRLF": func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM": func(text string) string { return "\ufeff" + text }, "no last line break": strings.TrimSpace,
		"UTF-16": func(text string) string { encoded, _ := utf16.String(text); return encoded },
	} {
		t.Run(name, func(t *testing.T) {
			addons, err := read(t, overlaid, save)
			if err != nil || len(addons.Releases) != 1 || len(addons.Manifests) != 2 {
				t.Fatalf("got %+v, %v", addons, err)
			}
			app := addons.Releases[0]
			if got := app.Where + " " + app.Chart.Path + " " + string(app.Release.Values); got != `addons/base/app.yaml addons/chart {"kept":true,"size":3}` {
				t.Error(got)
			}
			if got := strings.TrimSpace(string(addons.Manifests[0].JSON)); got != `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"loose"}}` {
				t.Error(got)
			}
		})
	}
}

func TestSources(t *testing.T) {
	addons, err := read(t, "-- addons/a.yaml --\n"+release("a", "chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: r}}}")+"---\n"+release("b", "chartRef: {kind: OCIRepository, name: o}")+`---
{apiVersion: source.toolkit.fluxcd.io/v1beta2, kind: HelmRepository, metadata: {name: r, namespace: apps}, spec: {url: "https://r.example", secretRef: {name: s}}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: o, namespace: apps}, spec: {url: "oci://o.example/charts/db", insecure: true, ref: {tag: a, semver: 2.x}, secretRef: {name: d}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: apps}, data: {username: YW5u}, stringData: {password: one}}
---
{apiVersion: v1, kind: Secret, metadata: {name: d, namespace: apps}, stringData: {.dockerconfigjson: '{"auths": {"o.example": {"auth": "Ym86dHdv"}}}'}}
`, nil)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]spec.Chart{
		{Name: "web", Version: "*", Source: "r.example", Repository: spec.Repository{URL: "https://r.example", Login: spec.RegistryLogin{User: "ann", Password: "one"}}},
		{Name: "db", Version: "2.x", Source: "o.example/charts", Repository: spec.Repository{URL: "oci://o.example/charts/", PlainHTTP: true, Login: spec.RegistryLogin{User: "bo", Password: "two"}}},
	}, []spec.Chart{addons.Releases[0].Chart, addons.Releases[1].Chart}, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestRefusals(t *testing.T) {
	for content, want := range map[string]string{
		release("a", local+"drift: {mode: enabled}"):                                        `addons/a.yaml:1: HelmRelease apps/a has the field "spec.drift"`,
		release("a", local+"install: {disablewait: true}"):                                  `"spec.install.disablewait"`,
		release("a", local+"kubeConfig: {secretRef: {name: far}}"):                          "for another cluster",
		release("a", local+"timeout: 5"):                                                    "cannot be read",
		release("a", local+"upgrade: {crds: Replace}"):                                      "crds: Replace",
		release("a", local+"valuesFrom: [{name: b}]"):                                       "names no ConfigMap or Secret",
		release("a", local+"releaseName: Not_so"):                                           "Helm refuses",
		release("a", local+"suspend: true\n  suspend: false"):                               `"suspend" already`,
		release("a", "chart: {spec: {chart: absent}}"):                                      "no chart at addons/absent",
		release("a", "values: {}"):                                                          "has to name one chart",
		release("a", "chart: {spec: {chart: a, sourceRef: {kind: GitRepository}}}"):         "none at addons/a",
		release("a", "chartRef: {kind: OCIRepository, name: o}"):                            "apps/o, which is not in the folder",
		release("a", local) + "---\n" + release("a", local):                                 "also defined in addons/a.yaml:1",
		"\n-- addons/kustomization.yaml --\npatches: [{path: 'https://127.0.0.1:1/patch'}]": "which kubejet does not download",
		"replicas: 3":                   "not a Kubernetes object",
		"a:\n\tb: 1":                    "line 2",
		"a: \xe0\xe1":                   "UTF-8",
		"$ANSIBLE_VAULT;1.1;AES256\n31": "vault",
		"{apiVersion: v1, kind: Secret, metadata: {name: s}, sops: {}}":                           "SOPS",
		"{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: k}}":  "has no sourceRef",
		"\n-- addons/kustomization.yaml --\nresources: [absent.yaml, 'https://127.0.0.1:1/base']": "which kubejet does not download",
		"\n-- addons/kustomization.yaml --\nresources: [absent.yaml]":                             "no file or folder of this machine",
	} {
		if _, err := read(t, "-- addons/a.yaml --\n"+content, nil); fail.ExitCode(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("for %q want %q, got %v", content, want, err)
		}
	}
}

func TestDockerHubsLoginHasSeveralNames(t *testing.T) {
	for _, key := range []string{"docker.io", "https://index.docker.io/v1/"} {
		addons, err := read(t, "-- addons/a.yaml --\n"+release("a", "chartRef: {kind: OCIRepository, name: o}")+`---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: o, namespace: apps}, spec: {url: "oci://docker.io/charts/db", secretRef: {name: d}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: d, namespace: apps}, stringData: {.dockerconfigjson: '{"auths": {"`+key+`": {"auth": "Ym86dHdv"}}}'}}
`, nil)
		if err != nil || addons.Releases[0].Chart.Repository.Login.User != "bo" {
			t.Errorf("with %s: %+v, %v", key, addons.Releases, err)
		}
	}
}

func TestAFileThatWasMeantForALayerIsWarnedOf(t *testing.T) {
	for content, want := range map[string]string{
		release("a", local+`values: {image: "${REGISTRY}/web", kept: "$${LITERAL}"}`): "has ${REGISTRY}, which nothing fills in",
		strings.Replace(release("a", local), ", namespace: apps", "", 1):              "has no namespace",
	} {
		if addons, err := read(t, "-- addons/a.yaml --\n"+content, nil); err != nil || addons.Warnings == nil || !strings.Contains(addons.Warnings.Error(), want) {
			t.Errorf("want %q, got %v, %v", want, addons.Warnings, err)
		}
	}
}
