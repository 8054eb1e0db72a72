package flux

import (
	"cmp"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file reads Flux's Kustomizations. Each is a layer: a folder of the repository, built with the Kustomization's own changes.

const layerGroup = "kustomize.toolkit.fluxcd.io"

type dependency struct {
	spec.AddonID
	ReadyExpr string `json:"readyExpr"`
}

type commonMetadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type healthCheck struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

type layerSpec struct {
	Path             string           `json:"path"`
	SourceRef        reference        `json:"sourceRef"`
	DependsOn        []dependency     `json:"dependsOn"`
	Suspend          bool             `json:"suspend"`
	Timeout          *metav1.Duration `json:"timeout"`
	Wait             bool             `json:"wait"`
	Checks           []healthCheck    `json:"healthChecks"`
	CheckExpressions []unused         `json:"healthCheckExprs"`

	TargetNamespace  string         `json:"targetNamespace"`
	NamePrefix       string         `json:"namePrefix"`
	NameSuffix       string         `json:"nameSuffix"`
	Components       []string       `json:"components"`
	IgnoreComponents bool           `json:"ignoreMissingComponents"`
	CommonMetadata   commonMetadata `json:"commonMetadata"`
	PostBuild        *postBuild     `json:"postBuild"`
	postRenderer

	identity
	// kubejet applies when it is run, and deletes nothing. An object that is encrypted is refused by itself.
	Interval       unused `json:"interval"`
	RetryInterval  unused `json:"retryInterval"`
	Prune          unused `json:"prune"`
	DeletionPolicy unused `json:"deletionPolicy"`
	Force          unused `json:"force"`
	Validation     unused `json:"validation"`
	BuildMetadata  unused `json:"buildMetadata"`
	Decryption     unused `json:"decryption"`
}

// identity holds the fields by which Flux acts on another cluster, or with fewer rights.
type identity struct {
	KubeConfig     unused `json:"kubeConfig"`
	ServiceAccount string `json:"serviceAccountName"`
}

// checkIdentity refuses them, since the objects would land in this cluster with an administrator's rights.
func (f *folder) checkIdentity(doc document, written identity) bool {
	// The accounts of Flux's own controllers are administrators.
	if doc.id().Namespace == fluxSystem && slices.Contains([]string{"kustomize-controller", "helm-controller"}, written.ServiceAccount) {
		written.ServiceAccount = ""
	}
	if written.KubeConfig != nil {
		f.reject(doc, "has a kubeConfig, and so is for another cluster", "Move it out of the folder.")
	} else if written.ServiceAccount != "" {
		f.reject(doc, "has a serviceAccountName, and kubejet installs with an administrator's rights", "If its objects may have those rights, remove that field.")
	}
	return written.KubeConfig == nil && written.ServiceAccount == ""
}

// layer is one Kustomization. Its document's layer is the one that brought it.
type layer struct {
	doc document
	layerSpec
}

// name is zero for the folder itself.
func (l *layer) name() spec.AddonID {
	if l == nil {
		return spec.AddonID{}
	}
	return l.doc.id()
}

func (l *layer) suspended() bool { return l != nil && (l.Suspend || l.doc.layer.suspended()) }

func (f *folder) layerNamed(id spec.AddonID) *layer {
	found, _ := lists.Find(f.layers, func(l *layer) bool { return l.name() == id })
	return found
}

// readLayers adds the objects of every Kustomization, also of those that a layer brings.
func (f *folder) readLayers() {
	own, used := f.documents, map[string]bool{}
	met := map[spec.AddonID]bool{}
	var waiting []*layer
	for {
		for _, doc := range f.documents {
			if doc.group() != layerGroup || met[doc.id()] {
				continue
			}
			met[doc.id()] = true
			if written, valid := decode[layerSpec](f, doc); valid && f.checkIdentity(doc, written.identity) {
				waiting = append(waiting, &layer{doc, written})
			}
		}
		if f.root == "" {
			f.root = guessRoot(f.dir, waiting)
		}
		// The Kustomization that Flux's bootstrap makes reads the folder itself, and may patch it. So its build takes the place of ours.
		if i := slices.IndexFunc(waiting, f.readsFolder); i >= 0 && f.bootstrap == nil {
			f.bootstrap = waiting[i]
			f.layers, f.documents = append(f.layers, f.bootstrap), nil
			f.build(f.bootstrap, used)
			own, waiting, met = nil, nil, map[spec.AddonID]bool{f.bootstrap.name(): true}
			continue
		}
		if len(waiting) == 0 {
			break
		}
		// A layer's source and variables may come with another layer.
		i := max(0, slices.IndexFunc(waiting, f.hasInputs))
		f.layers = append(f.layers, waiting[i])
		f.build(waiting[i], used)
		waiting = slices.Delete(waiting, i, i+1)
	}
	// A layer's files may lie inside the folder. They then count only as the layer builds them.
	f.documents = append(lists.Reject(own, func(doc document) bool { return used[canonical(doc.file)] }), f.documents[len(own):]...)
}

func (f *folder) readsFolder(l *layer) bool {
	return l.SourceRef.Kind != externalArtifact && f.root != "" && canonical(filepath.Join(f.root, l.Path)) == canonical(f.dir)
}

// hasInputs reports whether the objects that a layer refers to have all been read.
func (f *folder) hasInputs(l *layer) bool {
	_, known := f.find(sourceGroup, l.SourceRef.Kind, l.SourceRef.in(l.doc))
	if l.SourceRef.Kind == externalArtifact {
		_, _, known = f.generatorOf(l.SourceRef.in(l.doc))
	}
	_, missing := f.variablesOf(l)
	return (known || l.SourceRef.Name == fluxSystem) && len(missing) == 0
}

// build adds a layer's objects, and notes the files that they come from.
func (f *folder) build(l *layer, used map[string]bool) {
	source, found := f.tree(l.doc, l.SourceRef)
	if !found {
		return
	}
	dir := filepath.Join(source.root, filepath.Join("/", l.Path))
	if !source.files.IsDir(dir) {
		f.reject(l.doc, "has the path "+l.Path+", and there is no folder "+source.onDisk(dir), "Correct the path. If the repository starts elsewhere, name its folder in kubejet_flux_root.")
		return
	}
	root, _, _ := source.files.CleanedAbs(dir) // it has just been found
	files := &disk{FileSystem: source.files, root: root.String(), made: source.scan(root.String())}
	files.edit = func(file *types.Kustomization) { l.edit(file, files) }
	built, err := files.build()
	for _, path := range files.opened {
		f.opened, used[canonical(source.onDisk(path))] = append(f.opened, source.onDisk(path)), true
	}
	if err != nil {
		f.unbuilt(l.doc.where, l.Path+" for the Kustomization "+l.name().String(), err)
		return
	}
	in, variables := l, f.newSubstitution(l)
	if l == f.bootstrap {
		in = nil
	}
	for _, object := range built.Resources() {
		file, err := takeOrigin(dir, object)
		var content []byte
		if file = source.onDisk(file); err == nil {
			content, err = l.finish(object, variables)
		}
		if err != nil {
			f.invalid(file, object.GetKind()+" "+object.GetName()+" cannot be built for the Kustomization "+l.name().String()+": "+err.Error(), "Correct it.")
			continue
		}
		f.add(file, file, content, in)
	}
	variables.report(f)
}

// edit lays the Kustomization's fields over the folder's own kustomization, as Flux does.
func (l *layer) edit(file *types.Kustomization, files *disk) {
	file.Namespace, file.NamePrefix, file.NameSuffix = cmp.Or(l.TargetNamespace, file.Namespace), cmp.Or(l.NamePrefix, file.NamePrefix), cmp.Or(l.NameSuffix, file.NameSuffix)
	changes := recode[types.Kustomization](l.current())
	file.Patches = append(file.Patches, changes.Patches...)
	for _, image := range changes.Images {
		file.Images = append(lists.Reject(file.Images, func(own types.Image) bool { return own.Name == image.Name }), image)
	}
	for _, component := range l.Components {
		if !l.IgnoreComponents || files.Exists(filepath.Join(files.root, component)) {
			file.Components = append(file.Components, component)
		}
	}
}

// finish does what Flux does to an object after the build.
func (l *layer) finish(object *resource.Resource, variables *substitution) ([]byte, error) {
	err := cmp.Or(
		object.SetLabels(labels.Merge(object.GetLabels(), l.CommonMetadata.Labels)),
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), l.CommonMetadata.Annotations)))
	if err != nil {
		return nil, err
	}
	return variables.fill(object)
}
