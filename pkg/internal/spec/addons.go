package spec

import (
	"encoding/json"
	"net/url"
	"strings"
	"time"
)

// AddonRole is the Role of the images that add-ons run.
const AddonRole = "addon"

// Addons are the applications that the inventory asks for.
type Addons struct {
	Releases  []Addon
	Manifests []Manifest
	// Layers are Flux's Kustomizations, each after those that it waits for.
	Layers []Layer
	// Warnings are those of reading the folder. Secrets are the values that its layers took from Secrets.
	Warnings error
	Secrets  []string
	// Unmanaged are kubespray's switches that are on, and that kubejet has no release for.
	Unmanaged []string
	// Files are the paths that were read to load the add-ons, except charts.
	Files []string
}

// Empty reports whether there is nothing to install.
func (a Addons) Empty() bool { return len(a.Releases)+len(a.Manifests) == 0 }

// Manifest is one plain object.
type Manifest struct {
	Where string
	JSON  json.RawMessage
	// Layer is zero for an object of the folder itself.
	Layer AddonID
}

// Layer is a Kustomization of Flux's. Its lists hold all that it waits for, also through other layers.
type Layer struct {
	AddonID
	Where string
	// Applied are the layers whose plain objects come before its own, and Ready those whose Checks have to pass first.
	Applied, Ready []AddonID
	// Releases are those that have to be installed first.
	Releases []AddonID
	// ChecksAll has the layer wait for all its plain objects to be ready. Otherwise it waits for those in Checks.
	ChecksAll bool
	Checks    []ObjectName
	Timeout   time.Duration
}

// AddonID is the namespace and name of a HelmRelease. Unless it says otherwise, Helm keeps the release's history in that namespace.
type AddonID struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (id AddonID) String() string { return id.Namespace + "/" + id.Name }

// Addon is a Helm release, with the meaning that Flux gives its fields.
type Addon struct {
	AddonID
	// Where is its file, or the variable that turns a built-in one on.
	Where         string
	Release       Release
	Chart         Chart
	ValuesFrom    []ValuesSource
	PostRenderers []Kustomize
	DependsOn     []AddonID
	// Layer is zero for a release of the folder itself. After are the releases that its layer waits for.
	Layer AddonID
	After []AddonID
	// Storage is the namespace of Helm's history, or "" for the add-on's own.
	Storage          string
	Suspend          bool
	CreateNamespace  bool
	Install, Upgrade Action
	// Builtin is nil for a release of the site's own.
	Builtin *Builtin
}

// Builtin holds the extra fields of a release that stands for one of kubespray's *_enabled switches.
type Builtin struct {
	// InEveryPodsWay is set if no pod can start while it is broken.
	InEveryPodsWay  bool
	Switch, Version string
	// Sign is an object whose presence shows that kubespray has installed the add-on.
	Sign ObjectName
	// Replaces are those of kubespray's objects that the chart has under other names.
	Replaces []ObjectName
	// Oldest is the first version that can be handed over, if not all can.
	Oldest Version
	// Images are used by pods that the add-on creates at run time, and so appear in none of the chart's pods.
	Images []string
	// Privileged is set where Pod Security would refuse its pods, unless their namespace allows all.
	Privileged bool
	// StaysKubesprays is set for an add-on that cannot be handed over.
	StaysKubesprays bool
	// Warning is what its user should know, or nil.
	Warning error
	// Password is nil unless the chart takes the hash of one.
	Password *Password
	// Problem is what is wrong with its variables. It does not count where kubespray has installed it.
	Problem error
}

// Password goes into a chart's values as a bcrypt hash, at a path with dots. The time at which it was set goes to SincePath.
type Password struct{ Text, Path, SincePath string }

// ObjectName points at one object.
type ObjectName struct{ APIVersion, Kind, Namespace, Name string }

// Chart says where a chart comes from. One of Path, Repository, File and Objects is set.
type Chart struct {
	// Path is a folder or an archive of this machine.
	Path string
	// Name and Version, which may be a range or a digest, are looked up in the Repository.
	Name, Version string
	Repository    Repository
	// Source tells the chart from another of the same name, whichever mirror or bundle it comes through.
	Source string
	// Ambiguous is set where another add-on has a chart of this name from another Source, and one mirror serves both.
	Ambiguous bool
	// TagFilter is a regular expression for the tags among which a range chooses, or "".
	TagFilter string
	// ValuesFiles, if any, stand in for the chart's values.yaml. With AllowMissing, one that the chart lacks is passed over.
	ValuesFiles  []string
	AllowMissing bool
	// Checksum, if set, is what a chart from a Repository must have.
	Checksum string
	// File is the chart's archive or, with Plain, a manifest to make a chart of. Objects is such a manifest itself.
	File    Artifact
	Plain   bool
	Objects string
	// Tree is the place of a Plain file on a mirror that is laid out as kubespray's.
	Tree string
}

// Remote reports whether the chart has to be downloaded.
func (c Chart) Remote() bool { return c.Path == "" && c.Objects == "" }

// Repository is a Helm repository with an index or, with oci:// in its URL, a folder of a registry.
type Repository struct {
	URL string
	// PlainHTTP is for a registry with no TLS.
	PlainHTTP bool
	Login     RegistryLogin
	TLS       MirrorTLS
}

// Source is the repository's host and path, which stay the same with another scheme or login.
func (r Repository) Source() string {
	location, err := url.Parse(r.URL)
	if err != nil {
		return ""
	}
	return strings.ToLower(location.Host) + strings.TrimRight(location.Path, "/")
}

// OCI is the URL without its scheme, if it is that of a registry.
func (r Repository) OCI() (string, bool) {
	return strings.CutPrefix(strings.TrimRight(r.URL, "/"), "oci://")
}

// ValuesSource is a key of a ConfigMap or a Secret in the add-on's namespace.
type ValuesSource struct {
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Key        string `json:"valuesKey"`
	TargetPath string `json:"targetPath"`
	Literal    bool   `json:"literal"`
	Optional   bool   `json:"optional"`
}

// Kustomize changes what a chart renders.
type Kustomize struct {
	Patches []ObjectPatch `json:"patches,omitempty"`
	Images  []ImageChange `json:"images,omitempty"`
}

// ObjectPatch is a strategic merge or a JSON patch.
type ObjectPatch struct {
	Patch  string       `json:"patch"`
	Target *PatchTarget `json:"target,omitempty"`
}

// PatchTarget selects objects.
type PatchTarget struct {
	Group              string `json:"group,omitempty"`
	Version            string `json:"version,omitempty"`
	Kind               string `json:"kind,omitempty"`
	Namespace          string `json:"namespace,omitempty"`
	Name               string `json:"name,omitempty"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
	LabelSelector      string `json:"labelSelector,omitempty"`
}

// ImageChange renames an image.
type ImageChange struct {
	Name    string `json:"name"`
	NewName string `json:"newName,omitempty"`
	NewTag  string `json:"newTag,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

// CRDPolicy says what becomes of a chart's crds folder.
type CRDPolicy string

// CreateCRDs leaves those that exist as they are.
const (
	SkipCRDs    CRDPolicy = "Skip"
	CreateCRDs  CRDPolicy = "Create"
	ReplaceCRDs CRDPolicy = "CreateReplace"
)

// Action is how an install or an upgrade goes.
type Action struct {
	Timeout           time.Duration
	Wait, WaitForJobs bool
	CRDs              CRDPolicy
	// Retries is the number of further attempts. Each failure is undone before the next attempt, and the last failure only if UndoLast is set.
	Retries  int
	UndoLast bool
	// Uninstall undoes an upgrade by removing the release, not by a rollback.
	Uninstall bool
	// NoHooks and NoSchema leave out the chart's hooks, and the check of the values against its schema.
	NoHooks, NoSchema bool
	// CleanUp deletes the objects that a failed upgrade has added.
	CleanUp bool
}

// DefaultAction holds Flux's defaults for an install or an upgrade.
var DefaultAction = Action{Timeout: 5 * time.Minute, Wait: true, WaitForJobs: true, CRDs: CreateCRDs}

// Release is a chart's name in the cluster, and its values as a JSON object. Its JSON field names are stored in a custom network's record.
type Release struct {
	Name      string          `json:"Name"`
	Namespace string          `json:"Namespace"`
	Values    json.RawMessage `json:"Values"`
}
