package flux

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const helmGroup, helmRelease = "helm.toolkit.fluxcd.io", "HelmRelease"

// unused is the type of fields that are accepted and ignored, since only Flux's controllers need them.
type unused = json.RawMessage

type reference struct {
	APIVersion unused `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
}

// in is the object that a document means by the reference.
func (r reference) in(doc document) spec.AddonID {
	return spec.AddonID{Namespace: cmp.Or(r.Namespace, doc.id().Namespace), Name: r.Name}
}

// chartSpec is a HelmRelease's chart.spec, and the spec of a HelmChart.
type chartSpec struct {
	Chart        string     `json:"chart"`
	Version      string     `json:"version"`
	SourceRef    *reference `json:"sourceRef"`
	ValuesFile   string     `json:"valuesFile"`
	ValuesFiles  []string   `json:"valuesFiles"`
	AllowMissing bool       `json:"ignoreMissingValuesFiles"`
	Interval     unused     `json:"interval"`
	// kubejet notices any change to a chart of the repository, as with Revision.
	ReconcileStrategy unused `json:"reconcileStrategy"`
}

type releaseSpec struct {
	Chart *struct {
		Metadata unused    `json:"metadata"`
		Spec     chartSpec `json:"spec"`
	} `json:"chart"`
	ChartRef         *reference                 `json:"chartRef"`
	Suspend          bool                       `json:"suspend"`
	ReleaseName      string                     `json:"releaseName"`
	TargetNamespace  string                     `json:"targetNamespace"`
	StorageNamespace string                     `json:"storageNamespace"`
	DependsOn        []dependency               `json:"dependsOn"`
	Timeout          *metav1.Duration           `json:"timeout"`
	Install          action                     `json:"install"`
	Upgrade          action                     `json:"upgrade"`
	Values           map[string]json.RawMessage `json:"values"`
	ValuesFrom       []spec.ValuesSource        `json:"valuesFrom"`
	CommonMetadata   commonMetadata             `json:"commonMetadata"`
	PostRenderers    []struct {
		Kustomize postRenderer `json:"kustomize"`
	} `json:"postRenderers"`
	identity

	// These get a notice where they ask for more than kubejet does.
	Test             map[string]any `json:"test"`
	DriftDetection   map[string]any `json:"driftDetection"`
	CheckExpressions []unused       `json:"healthCheckExprs"`

	// These steer Flux's controller, or say how it undoes a release.
	Interval           unused `json:"interval"`
	MaxHistory         unused `json:"maxHistory"`
	PersistentClient   unused `json:"persistentClient"`
	WaitStrategy       unused `json:"waitStrategy"`
	PostRenderStrategy unused `json:"postRenderStrategy"`
	Rollback           unused `json:"rollback"`
	Uninstall          unused `json:"uninstall"`
}

type action struct {
	Timeout            *metav1.Duration `json:"timeout"`
	DisableWait        bool             `json:"disableWait"`
	DisableWaitForJobs bool             `json:"disableWaitForJobs"`
	DisableHooks       bool             `json:"disableHooks"`
	DisableSchema      bool             `json:"disableSchemaValidation"`
	CreateNamespace    bool             `json:"createNamespace"`
	CleanupOnFail      bool             `json:"cleanupOnFail"`
	PreserveValues     bool             `json:"preserveValues"`
	SkipCRDs           bool             `json:"skipCRDs"`
	CRDs               spec.CRDPolicy   `json:"crds"`
	Remediation        struct {
		Retries              int    `json:"retries"`
		RemediateLastFailure *bool  `json:"remediateLastFailure"`
		Strategy             string `json:"strategy"`
		IgnoreTestFailures   unused `json:"ignoreTestFailures"`
	} `json:"remediation"`
	Strategy struct {
		Name          string `json:"name"`
		RetryInterval unused `json:"retryInterval"`
	} `json:"strategy"`

	// kubejet applies on the server and overrides conflicts, leaves validation to the server, and takes over nobody's objects.
	Force                    unused `json:"force"`
	Replace                  unused `json:"replace"`
	ServerSideApply          unused `json:"serverSideApply"`
	DisableOpenAPIValidation unused `json:"disableOpenAPIValidation"`
	DisableTakeOwnership     unused `json:"disableTakeOwnership"`
	ChartNameChangeStrategy  unused `json:"chartNameChangeStrategy"`
}

// postRenderer is a kustomize post-renderer, with the two extra patch lists that HelmRelease v2beta1 and v2beta2 have.
type postRenderer struct {
	spec.Kustomize
	Merges []json.RawMessage `json:"patchesStrategicMerge"`
	Edits  []struct {
		Patch  json.RawMessage   `json:"patch"`
		Target *spec.PatchTarget `json:"target"`
	} `json:"patchesJson6902"`
}

func (p postRenderer) current() spec.Kustomize {
	for _, merge := range p.Merges {
		p.Patches = append(p.Patches, spec.ObjectPatch{Patch: string(merge)})
	}
	for _, edit := range p.Edits {
		p.Patches = append(p.Patches, spec.ObjectPatch{Patch: string(edit.Patch), Target: edit.Target})
	}
	return p.Kustomize
}

// decode reads a document's spec, and refuses each field that the type lacks by its name.
func decode[T any](f *folder, doc document) (T, bool) {
	var object struct {
		APIVersion unused `json:"apiVersion"`
		Kind       unused `json:"kind"`
		Metadata   unused `json:"metadata"`
		Status     unused `json:"status"`
		Spec       T      `json:"spec"`
	}
	unknown, err := strictjson.UnmarshalStrict(doc.content, &object, strictjson.DisallowUnknownFields)
	if err != nil {
		f.reject(doc, "cannot be read: "+strings.TrimPrefix(err.Error(), "json: "), "Correct that field. Put a version in quotes, and write a time like 5m.")
	}
	for _, field := range unknown {
		f.reject(doc, fmt.Sprintf("has the field %s, which kubejet does not support", strings.TrimPrefix(field.Error(), "unknown field ")),
			"Remove it, or correct its spelling and indentation. `kubejet explain addons` lists the fields.")
	}
	return object.Spec, err == nil && len(unknown) == 0
}

// specOf reads what it can of a document's spec.
func specOf[T any](doc document) T { return recode[struct{ Spec T }](doc.content).Spec }

// recode fills the fields of a type that have the same names in JSON as a value's. One that does not fit stays zero.
func recode[T any](value any) (result T) {
	_ = json.Unmarshal(render.JSON(value), &result)
	return result
}

func (f *folder) release(doc document) (addon spec.Addon, valid bool) {
	before := len(f.problems)
	if version := doc.GroupVersionKind().Version; !slices.Contains([]string{"v2", "v2beta1", "v2beta2"}, version) {
		f.reject(doc, "has the API version "+version, "Use "+helmGroup+"/v2.")
	}
	written, valid := decode[releaseSpec](f, doc)
	if !valid || !f.checkIdentity(doc, written.identity) {
		return addon, false
	}
	f.adviseOn(doc, written)
	values, _ := json.Marshal(written.Values) // it has just been decoded
	addon = spec.Addon{
		AddonID: doc.id(), Where: doc.where, Layer: doc.layer.name(), Suspend: written.Suspend || doc.layer.suspended(),
		CreateNamespace: written.Install.CreateNamespace || written.Upgrade.CreateNamespace,
		Release:         spec.Release{Name: releaseName(doc.Metadata.Name, written), Namespace: cmp.Or(written.TargetNamespace, doc.id().Namespace), Values: values},
		Chart:           f.chart(doc, written), Install: f.action(doc, written.Install, written.Timeout, false), Upgrade: f.action(doc, written.Upgrade, written.Timeout, true),
	}
	if len(addon.Release.Name) > maxReleaseName || len(slices.Concat(validation.IsDNS1123Subdomain(addon.Name), validation.IsDNS1123Subdomain(addon.Release.Name),
		validation.IsDNS1123Label(addon.Namespace), validation.IsDNS1123Label(addon.Release.Namespace))) > 0 {
		f.reject(doc, "has a name or a namespace that Helm refuses", "Use lower-case letters, digits and -, and at most 53 of them in releaseName.")
	}
	for _, other := range written.DependsOn {
		addon.DependsOn = append(addon.DependsOn, spec.AddonID{Namespace: cmp.Or(other.Namespace, addon.Namespace), Name: other.Name})
	}
	for _, source := range written.ValuesFrom {
		if source.Kind != "ConfigMap" && source.Kind != "Secret" || source.Name == "" {
			f.reject(doc, "has an entry of valuesFrom that names no ConfigMap or Secret", "Give each its kind and name.")
		}
		source.Key = cmp.Or(source.Key, "values.yaml")
		addon.ValuesFrom = append(addon.ValuesFrom, source)
	}
	for _, each := range written.PostRenderers {
		addon.PostRenderers = append(addon.PostRenderers, each.Kustomize.current())
	}
	if common := written.CommonMetadata; len(common.Labels)+len(common.Annotations) > 0 {
		// With a target, the patch's own kind and name count for nothing.
		patch := render.Overlay([]byte(`{"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any"}}`), render.JSON(map[string]any{"metadata": common}))
		addon.PostRenderers = append(addon.PostRenderers, spec.Kustomize{Patches: []spec.ObjectPatch{{Patch: string(patch), Target: &spec.PatchTarget{Name: ".*"}}}})
	}
	if written.StorageNamespace != addon.Namespace {
		addon.Storage = written.StorageNamespace
	}
	return addon, len(f.problems) == before
}

// adviseOn warns of what a HelmRelease asks for and can do without.
func (f *folder) adviseOn(doc document, written releaseSpec) {
	if doc.Metadata.Namespace == "" {
		f.notice(doc, "has no namespace, and so goes into default",
			"Give it one. If a Kustomization's targetNamespace should set it, set kubejet_addons_dir to the folder that holds that Kustomization.")
	}
	if written.Test["enable"] == true {
		f.notice(doc, "has test.enable, and kubejet runs no chart's tests", "Run `helm test` afterwards.")
	}
	if written.DriftDetection["ignore"] != nil {
		f.notice(doc, "has driftDetection.ignore, which kubejet does not use", "Nothing needs to change: kubejet leaves alone each field that a controller has taken over.")
	}
	f.warnOfExpressions(doc, written.CheckExpressions, written.DependsOn)
}

func (f *folder) warnOfExpressions(doc document, checks []unused, dependencies []dependency) {
	if len(checks) > 0 || slices.ContainsFunc(dependencies, func(each dependency) bool { return each.ReadyExpr != "" }) {
		f.notice(doc, "defines readiness by expressions, which kubejet does not use: it waits for the objects' usual status",
			"Nothing needs to change, unless what comes after it starts too early.")
	}
}

const maxReleaseName = 53

// releaseName returns the Helm release name that Flux would choose, so that Flux can adopt the release later.
func releaseName(name string, written releaseSpec) string {
	if written.ReleaseName != "" {
		return written.ReleaseName
	}
	if written.TargetNamespace != "" {
		name = written.TargetNamespace + "-" + name
	}
	if len(name) <= maxReleaseName {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", name[:40], sum[:6])
}

// endlessRetries replaces Flux's -1 (retry for ever), since a command has to end.
const endlessRetries = 3

func (f *folder) action(doc document, written action, timeout *metav1.Duration, upgrade bool) spec.Action {
	remedy := written.Remediation
	action := spec.Action{
		Timeout: cmp.Or(written.Timeout, timeout, &metav1.Duration{Duration: spec.DefaultAction.Timeout}).Duration,
		Wait:    !written.DisableWait, WaitForJobs: !written.DisableWaitForJobs, CRDs: cmp.Or(written.CRDs, spec.CreateCRDs),
		Retries: remedy.Retries, UndoLast: upgrade && remedy.Retries != 0, Uninstall: !upgrade || remedy.Strategy == "uninstall",
		NoHooks: written.DisableHooks, NoSchema: written.DisableSchema, CleanUp: written.CleanupOnFail,
	}
	if written.SkipCRDs && written.CRDs == "" {
		action.CRDs = spec.SkipCRDs
	}
	if written.PreserveValues {
		f.reject(doc, "has preserveValues, with which its values would depend on earlier runs", "Remove it, and write those values out.")
	}
	if action.Retries < 0 {
		action.Retries = endlessRetries
	}
	if remedy.RemediateLastFailure != nil {
		action.UndoLast = *remedy.RemediateLastFailure
	}
	// Flux then leaves a failure as it is and tries again later, as a second apply does.
	if written.Strategy.Name == "RetryOnFailure" {
		action.Retries, action.UndoLast = 0, false
	}
	if !slices.Contains([]spec.CRDPolicy{spec.SkipCRDs, spec.CreateCRDs, spec.ReplaceCRDs}, action.CRDs) {
		f.reject(doc, "has crds: "+string(action.CRDs), "Use Skip, Create or CreateReplace.")
	}
	if remedy.Strategy != "" && (!upgrade || remedy.Strategy != "rollback" && remedy.Strategy != "uninstall") {
		f.reject(doc, "has remediation.strategy: "+remedy.Strategy, "Use rollback or uninstall, and only under upgrade.")
	}
	if action.Timeout <= 0 {
		f.reject(doc, "has a timeout of "+action.Timeout.String(), "Write a time like 10m.")
	}
	return action
}
