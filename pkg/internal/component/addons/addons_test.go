package addons

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func id(name string) spec.AddonID { return spec.AddonID{Namespace: "apps", Name: name} }

// addon has a chart with this one template.
func addon(t *testing.T, name, template string, dependsOn ...string) spec.Addon {
	dir := t.TempDir()
	must(0, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	must(0, os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("{apiVersion: v2, name: "+name+", version: 1.0.0}"), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "templates/all.yaml"), []byte(template), 0o600))
	made := spec.Addon{
		AddonID: id(name), Where: name + ".yaml:1", Release: spec.Release{Name: name, Namespace: "apps"}, Chart: spec.Chart{Path: dir}, Install: spec.DefaultAction, Upgrade: spec.DefaultAction,
	}
	for _, other := range dependsOn {
		made.DependsOn = append(made.DependsOn, id(other))
	}
	return made
}

func object(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\n%s\n", apiVersion, kind, name, rest)
}

func definition(kind, scope string) string {
	return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", kind, "spec: {group: cert-manager.io, scope: "+scope+", names: {kind: "+kind+"}, versions: [{name: v1}]}")
}

var (
	kinds       = definition("Certificate", "Namespaced") + definition("ClusterIssuer", "Cluster") + definition("Issuer", "Namespaced")
	certificate = object("cert-manager.io/v1", "Certificate", "web", "spec: {secretName: web-tls, issuerRef: {kind: ClusterIssuer, name: ca}}")
	issuer      = object("cert-manager.io/v1", "ClusterIssuer", "ca", "")
	mounting    = object("apps/v1", "Deployment", "web", "spec: {template: {spec: {volumes: [{name: a, secret: {secretName: web-tls}}]}}}")
)

// plan is that for a cluster which has yet to be installed.
func plan(t *testing.T, plain string, releases ...spec.Addon) (step.Plan, error) {
	wanted := spec.Addons{Releases: releases}
	for _, each := range must(kube.Decode([]byte(plain))) {
		wanted.Manifests = append(wanted.Manifests, spec.Manifest{Where: "plain.yaml:1", JSON: must(each.MarshalJSON())})
	}
	found, err := Study(t.Context(), Subject{Wanted: wanted, Kube: spec.Version{Major: 1, Minor: 34}})
	if err != nil {
		return nil, err
	}
	return found.Plan(converge.Scope{}), nil
}

func order(plan step.Plan) (lines []string) {
	for _, each := range plan {
		line := each.Name
		for _, other := range plan {
			if slices.Contains(each.Requires, other.Provides[0]) {
				line += " <" + other.Name
			}
		}
		lines = append(lines, strings.ReplaceAll(line, "addon:apps/", ""))
	}
	return lines
}

func TestOrder(t *testing.T) {
	got, err := plan(t, issuer+object("v1", "ConfigMap", "first", "")+object("operator.example/v1", "Thing", "late", ""),
		addon(t, "kinds", kinds), addon(t, "alone", ""), addon(t, "uses", certificate), addon(t, "after", "", "alone"))
	want := []string{
		"manifests", "manifests:apps/kinds <manifests <kinds", "manifests:last <manifests <kinds <alone <uses <after",
		"kinds <manifests", "alone <manifests", "uses <manifests <kinds", "after <manifests <alone",
	}
	if err != nil || !slices.Equal(order(got), want) {
		t.Errorf("got %q, %v", order(got), err)
	}
}

func TestAPodComesAfterTheWebhookThatWouldChangeIt(t *testing.T) {
	for rules, waits := range map[string]bool{"[pods]": true, `["*"]`: true, "[]": true, "[certificaterequests]": false} {
		mesh := addon(t, "mesh", object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "m", "webhooks: [{rules: [{resources: "+rules+"}]}]"))
		got := order(must(plan(t, object("v1", "Pod", "web", ""), mesh)))
		if slices.ContainsFunc(got, func(line string) bool { return strings.Contains(line, "<mesh") }) != waits {
			t.Errorf("with a webhook for %s the order is %q", rules, got)
		}
	}
}

func TestLayersOrderPlainObjectsAndReleases(t *testing.T) {
	first, second := addon(t, "first", ""), addon(t, "second", "")
	first.Layer, second.Layer, second.After = id("base"), id("top"), []spec.AddonID{id("first")}
	in := func(layer, written string) spec.Manifest {
		return spec.Manifest{Layer: id(layer), JSON: must(must(kube.Decode([]byte(written)))[0].MarshalJSON())}
	}
	base := []spec.AddonID{id("base")}
	found := must(Study(t.Context(), Subject{Kube: spec.Version{Major: 1, Minor: 34}, Wanted: spec.Addons{
		Releases:  []spec.Addon{second, first},
		Manifests: []spec.Manifest{in("top", object("v1", "ConfigMap", "late", "")), in("base", mounting)},
		Layers:    []spec.Layer{{AddonID: id("top"), Applied: base, Ready: base, Releases: []spec.AddonID{id("first")}}, {AddonID: id("base"), ChecksAll: true}},
	}}))
	got := strings.Join(order(found.Plan(converge.Scope{})), "\n")
	for _, want := range []string{`(?m)^layer:apps/top .*<ready:apps/base`, `(?m)^layer:apps/top .*<first`, `(?m)^second .*<ready:apps/base`, `(?m)^ready:apps/base .*<layer:apps/base`} {
		if !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("nothing matches %s in\n%s", want, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	with := func(a spec.Addon, change func(*spec.Addon)) spec.Addon { change(&a); return a }
	for want, releases := range map[string][]spec.Addon{
		"apps/a -> apps/b -> apps/c -> apps/a": {addon(t, "a", "", "b"), addon(t, "b", "", "c"), addon(t, "c", "", "a"), addon(t, "d", "", "a")},
		"apps/a -> apps/a":                     {addon(t, "a", "", "a")},
		"apps/a -> apps/b -> apps/absent":      {addon(t, "a", "", "b"), addon(t, "b", "", "absent")},
		"suspended and not installed":          {addon(t, "a", "", "b"), with(addon(t, "b", ""), func(a *spec.Addon) { a.Suspend = true })},
		"the releaseName of that in a.yaml":    {addon(t, "a", ""), with(addon(t, "b", ""), func(a *spec.Addon) { a.Release.Name = "a" })},
		"knows no such kind":                   {addon(t, "a", certificate)},
		"the namespace other, which nothing":   {with(addon(t, "a", mounting), func(a *spec.Addon) { a.Release.Namespace = "other" })},
		"there is no Secret apps/s":            {with(addon(t, "a", ""), func(a *spec.Addon) { a.ValuesFrom = []spec.ValuesSource{{Kind: "Secret", Name: "s"}} })},

		"a.yaml:1: the add-on apps/a cannot be rendered: templates/all.yaml:3 of the chart a": {addon(t, "a", "\n\n{{ .Values.no.such }}")},
		"templates/all.yaml:2 of the chart b":                                                 {addon(t, "b", "{{ lookup }}\n{{ end }}")},
		"what a/templates/all.yaml renders is not an object":                                  {addon(t, "a", "a: b: c")},

		"1. apps/a waits for its Certificate apps/web\n2. Certificate apps/web needs ClusterIssuer ca\n3. ClusterIssuer ca comes with apps/c\n4. apps/c depends on apps/b\n5. apps/b depends on apps/a\nSet install.disableWait: true in apps/a": {
			addon(t, "kinds", kinds), addon(t, "c", issuer, "b"), addon(t, "b", "", "a"), addon(t, "a", certificate, "kinds"),
		},
		"Deployment apps/web needs Certificate apps/web":                {addon(t, "kinds", kinds), addon(t, "a", mounting), addon(t, "b", certificate+issuer, "a")},
		"apps/a has a ClusterIssuer, a kind that comes with apps/kinds": {addon(t, "a", issuer), addon(t, "kinds", kinds, "a")},
	} {
		if _, err := plan(t, "", releases...); fail.ExitCode(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestWhatCanEndIsNotRefused(t *testing.T) {
	unwaited := addon(t, "a", certificate)
	unwaited.Install.Wait = false
	for name, releases := range map[string][]spec.Addon{
		"disableWait":           {unwaited, addon(t, "b", issuer, "a")},
		"the issuer beside it":  {addon(t, "a", certificate), addon(t, "b", issuer)},
		"an optional volume":    {addon(t, "a", strings.Replace(mounting, "web-tls", "web-tls, optional: true", 1)), addon(t, "b", certificate+issuer, "a")},
		"a lookup that is owed": {addon(t, "a", `{{ required "too early" (lookup "v1" "Secret" "a" "b").data }}`, "kinds")},
	} {
		if _, err := plan(t, "", append(releases, addon(t, "kinds", kinds))...); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestARandomChartHasOnePlan(t *testing.T) {
	random := addon(t, "a", object("v1", "ConfigMap", `"n{{ randNumeric 9 }}"`, ""))
	first, second := must(plan(t, "", random)), must(plan(t, "", random))
	random.Release.Values = []byte(`{"a": 1}`)
	if first.Hash() != second.Hash() || first.Hash() == must(plan(t, "", random)).Hash() {
		t.Error("the hash has to follow the values, and not what is rendered at random")
	}
}

func TestValuesFollowFluxAndStayHidden(t *testing.T) {
	held := must(kube.Decode([]byte(object("v1", "ConfigMap", "low", `data: {values.yaml: "{a: low, b: low, c: {d: low, e: low}}"}`) +
		object("v1", "Secret", "high", `stringData: {values.yaml: "{b: hunter2-b, c: {d: high}}", count: "3", list: "x,y"}`))))
	r := &release{Addon: spec.Addon{Release: spec.Release{Values: []byte(`{"c": {"d": "inline"}, "n": 1}`)}, ValuesFrom: []spec.ValuesSource{
		{Kind: "Secret", Name: "high", Key: "count", TargetPath: "n"}, {Kind: "ConfigMap", Name: "low", Key: "values.yaml"}, {Kind: "Secret", Name: "high", Key: "values.yaml"},
		{Kind: "Secret", Name: "absent", Optional: true}, {Kind: "Secret", Name: "high", Key: "list", TargetPath: `l.a\.b`, Literal: true},
	}}}
	get := func(wanted *kube.Object) (*kube.Object, error) { return lookUp(held, refOf(wanted)), nil }
	if got := string(must(r.values(get))); got != `{"a":"low","b":"hunter2-b","c":{"d":"inline","e":"low"},"l":{"a.b":"x,y"},"n":3}` {
		t.Error(got)
	}
	changes := r.secrets.compare(must(kube.Decode([]byte(object("v1", "Secret", "s", "data: {same: c2FtZQ==, word: b2xk}")))),
		must(kube.Decode([]byte(object("v1", "Secret", "s", "data: {same: c2FtZQ==, word: bmV3}")+object("v1", "ConfigMap", "c", "data: {url: db/hunter2-b}")))), true)
	shown := string(must(json.Marshal(changes)))
	if strings.Contains(shown, "hunter2") || strings.Contains(shown, "c2FtZQ") || strings.Contains(shown, "b2xk") || strings.Contains(shown, "bmV3") || strings.Count(shown, "(new)") != 1 {
		t.Error(shown)
	}
	r.ValuesFrom = []spec.ValuesSource{{Kind: "Secret", Name: "high", Key: "other", Optional: true}}
	if _, err := r.values(get); err != nil {
		t.Errorf("Flux's code forgives a missing key too: %v", err)
	}
	r.ValuesFrom[0].Optional = false
	if _, err := r.values(get); err == nil {
		t.Error("a key that is needed is missing")
	}
}

func TestReadiness(t *testing.T) {
	for written, want := range map[string]string{
		"{apiVersion: cert-manager.io/v1, kind: Certificate}":                                                                             "it has no condition Ready yet false",
		"{apiVersion: cert-manager.io/v1, kind: Certificate, status: {conditions: [{type: Ready, status: 'False', message: no issuer}]}}": "no issuer false",
		"{apiVersion: other.example/v1, kind: Thing, status: {conditions: [{type: Ready, status: 'False', message: soon}]}}":              "soon false",
		"{apiVersion: other.example/v1, kind: Thing}":                                                                                     " false",
		"{apiVersion: batch/v1, kind: Job, status: {startTime: now, active: 1}}":                                                          "it has no condition Complete yet false",
		"{apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: 'True', message: too many attempts}]}}":           "too many attempts true",
	} {
		live := &kube.Object{}
		must(0, live.UnmarshalJSON(must(yaml.YAMLToJSON([]byte(written)))))
		if lacks, failed := readiness(live, true); fmt.Sprint(lacks, " ", failed) != want {
			t.Errorf("%s: got %q, %v", written, lacks, failed)
		}
	}
}

func TestEachFileOfPlainManifestsIsListed(t *testing.T) {
	in := func(where, name string) spec.Manifest {
		return spec.Manifest{Where: where, JSON: must(must(kube.Decode([]byte(object("v1", "ConfigMap", name, ""))))[0].MarshalJSON())}
	}
	manifests := []spec.Manifest{in("addons/app.yaml:1", "a"), in("addons/app.yaml:9", "b"), in("addons/db.yaml:1", "c")}
	want := []Row{{Name: "app.yaml", Source: "addons/app.yaml", State: Absent, Plain: true}, {Name: "db.yaml", Source: "addons/db.yaml", State: Absent, Plain: true}}
	for _, releases := range [][]spec.Addon{nil, {addon(t, "broken", "{{ unclosed")}} {
		found, _ := Study(t.Context(), Subject{Kube: spec.Version{Major: 1, Minor: 34}, Wanted: spec.Addons{Manifests: manifests, Releases: releases}})
		if got := must(found.Rows())[len(releases):]; !slices.Equal(got, want) {
			t.Errorf("beside %d releases: got %v", len(releases), got)
		}
		found.plainStates[found.plain[0]], found.plainStates[found.plain[2]] = Current, Current
		if got := found.plainRows(); got[0].State != Changed || got[1].State != Current {
			t.Errorf("with one object still absent: got %v", got)
		}
	}
}

func TestAnImageThatNoKubeletCouldPullIsRefused(t *testing.T) {
	const pod = "spec: {template: {spec: {containers: [{name: a, image: '%s'}]}}}"
	for image, refused := range map[string]bool{"team/App:1": true, "app:${v}": true, "https://r.example/app": true, "r.example:5000/app": false, "auto": false} {
		workload := object("apps/v1", "Deployment", "web", fmt.Sprintf(pod, image))
		_, plainErr := plan(t, workload)
		_, chartErr := plan(t, "", addon(t, "web", workload))
		_, listErr := ListArtifacts(t.Context(), Subject{Wanted: spec.Addons{Releases: []spec.Addon{addon(t, "web", workload)}}, Kube: spec.Version{Major: 1, Minor: 34}})
		for _, err := range []error{plainErr, chartErr, listErr} {
			if fail.Is(err, "addon-invalid") != refused || !refused && err != nil {
				t.Errorf("%s: got %v", image, err)
			}
		}
	}
	if _, err := plan(t, "", addon(t, "job", definition("Issuer", "Namespaced")+object("cert-manager.io/v1", "Issuer", "a", fmt.Sprintf(pod, "$(params.image)")))); err != nil {
		t.Error("a custom object's own template is refused:", err)
	}
}

func TestThePlanNamesTheDefinitionsOfTheCRDsFolder(t *testing.T) {
	with := addon(t, "a", "")
	must(0, os.Mkdir(filepath.Join(with.Chart.Path, "crds"), 0o700))
	must(0, os.WriteFile(filepath.Join(with.Chart.Path, "crds/kinds.yaml"), []byte(definition("Issuer", "Namespaced")), 0o600))
	if changes := must(plan(t, "", with))[0].Changes; changes[len(changes)-1].What != "CustomResourceDefinition Issuer" {
		t.Errorf("got %+v", changes)
	}
}

func TestAPasswordKeepsItsHashAndItsTimeUntilItChanges(t *testing.T) {
	r := &release{Addon: spec.Addon{Builtin: &spec.Builtin{Password: &spec.Password{Text: "first", Path: "a.hash", SincePath: "a.since"}}}}
	const since = `"since":"2020-01-01T00:00:00Z"`
	r.history.Last.Values = regexp.MustCompile(`"since":"[^"]+"`).ReplaceAll(must(r.withPassword([]byte("{}"))), []byte(since))
	if again := must(r.withPassword([]byte("{}"))); !strings.Contains(string(again), since) || !sameValues(again, r.history.Last.Values) {
		t.Errorf("%s became %s", r.history.Last.Values, again)
	}
	r.Builtin.Password.Text = "second"
	if changed := must(r.withPassword([]byte("{}"))); strings.Contains(string(changed), since) {
		t.Errorf("got %s", changed)
	}
}
