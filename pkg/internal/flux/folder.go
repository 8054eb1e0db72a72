// Package flux reads a folder of Flux's HelmRelease files and plain manifests, with no Flux.
package flux

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const vaultHeader = "$ANSIBLE_VAULT"

// document is one object, and the file that it comes from.
type document struct {
	metav1.TypeMeta
	Metadata struct {
		Name, Namespace     string
		Labels, Annotations map[string]any
	}
	// Sops marks an encrypted object.
	Sops  json.RawMessage
	Items []json.RawMessage

	file, where string
	content     json.RawMessage
	// layer is nil for an object of the folder itself.
	layer *layer
}

func (d document) id() spec.AddonID {
	return spec.AddonID{Namespace: cmp.Or(d.Metadata.Namespace, metav1.NamespaceDefault), Name: d.Metadata.Name}
}

func (d document) String() string { return d.Kind + " " + d.id().String() }

func (d document) group() string { return d.GroupVersionKind().Group }

// folder collects problems and goes on, so that all are reported at once.
type folder struct {
	documents []document
	problems  []*fail.Problem
	// unfound are the problems of references to objects that the folder lacks. They count only if all of it could be read, so unless incomplete.
	unfound    []*fail.Problem
	incomplete bool
	// files and overlays are the files and kustomization folders that walk has found. visited holds the folders seen so far, since symlinks may
	// form a loop.
	files, overlays []string
	visited         map[string]bool
	// opened are the files that the overlays have read.
	opened []string
	// dir is the folder that was named, and root that of its repository, or "" while that is unknown.
	dir, root string
	// ignores has the patterns of each GitRepository's spec.ignore.
	ignores map[spec.AddonID]string
	// layers are those that have been read. bootstrap is the one that reads dir itself, or nil.
	layers    []*layer
	bootstrap *layer
	warnings  []*fail.Problem
	secrets   []string
}

func newFolder(dir, root string) *folder {
	return &folder{visited: map[string]bool{}, ignores: map[spec.AddonID]string{}, dir: dir, root: root}
}

func (f *folder) invalid(where, cause, next string) {
	f.problems = append(f.problems, &fail.Problem{Kind: fail.Usage, ID: "addon-invalid", Where: where, Cause: cause, Next: next})
}

func (f *folder) unreadable(path string, err error) {
	f.invalid(path, "cannot read this: "+err.Error(), "Check the path and its permissions.")
}

// reject records a problem with a document. The message is the document's kind and name, followed by cause.
func (f *folder) reject(doc document, cause, next string) {
	f.invalid(doc.where, doc.String()+" "+cause, next)
}

// lacks is reject for a reference to an object that has not been found.
func (f *folder) lacks(doc document, cause, next string) {
	f.unfound = append(f.unfound, &fail.Problem{Kind: fail.Usage, ID: "addon-invalid", Where: doc.where, Cause: doc.String() + " " + cause, Next: next})
}

// notice records a warning about a document, in the words of reject.
func (f *folder) notice(doc document, cause, next string) {
	f.warnings = append(f.warnings, &fail.Problem{ID: "addon-advice", Where: doc.where, Cause: doc.String() + " " + cause, Next: next})
}

// Read gives the add-ons of a folder, and of the layers that its Kustomizations name. root is the folder's repository, or "" to look for that.
// It touches no network.
func Read(dir, root string) (spec.Addons, error) {
	f := newFolder(dir, cmp.Or(root, gitRoot(dir)))
	f.walk(dir)
	used := f.buildOverlays()
	for _, file := range f.files {
		if !used[canonical(file)] {
			f.readFile(file)
		}
	}
	f.readLayers()
	f.checkUnfilled()
	addons := f.sort()
	f.orderLayers(&addons)
	addons.Files, addons.Warnings, addons.Secrets = slices.Concat(f.files, f.opened), fail.Join(fail.Distinct(f.warnings)), f.secrets
	if !f.incomplete {
		f.problems = append(f.problems, f.unfound...)
	}
	return addons, fail.Join(fail.Distinct(f.problems))
}

func exists(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

// canonical returns a file's absolute path with symlinks resolved, as kustomize names it.
func canonical(path string) string {
	resolved, _ := filepath.EvalSymlinks(path) // an error shows when the file is read
	absolute, _ := filepath.Abs(resolved)
	return absolute
}

func (f *folder) walk(dir string) {
	if f.visited[canonical(dir)] || exists(dir, "Chart.yaml") {
		return
	}
	if f.visited[canonical(dir)] = true; exists(dir, konfig.RecognizedKustomizationFileNames()...) {
		f.overlays = append(f.overlays, dir)
		return
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		f.unreadable(dir, err)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch info, err := os.Stat(path); {
		case strings.HasPrefix(entry.Name(), "."):
		case err == nil && info.IsDir():
			f.walk(path)
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			f.files = append(f.files, path)
		}
	}
}

func (f *folder) readFile(path string) {
	content, err := os.ReadFile(path)
	if err != nil {
		f.unreadable(path, err)
		return
	}
	if bytes.HasPrefix(content, []byte(vaultHeader)) {
		f.invalid(path, "this file is encrypted with Ansible's vault, which add-ons do not use", "Create its objects in the cluster yourself, and move it out of the folder.")
		return
	}
	for decoder := yamlv3.NewDecoder(bytes.NewReader(content)); ; {
		var node yamlv3.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			f.invalid(path, "this is not YAML: "+strings.TrimPrefix(err.Error(), "yaml: "), "Correct that line. Indent with spaces, and save the file as UTF-8.")
			return
		}
		where := fmt.Sprintf("%s:%d", path, node.Content[0].Line)
		// Kubernetes reads YAML 1.1, where `yes` is true.
		written, err := yamlv3.Marshal(&node)
		if err == nil {
			written, err = yaml.YAMLToJSONStrict(written)
		}
		if err != nil {
			f.invalid(where, "the object that starts here cannot be read: "+strings.Join(strings.Fields(err.Error()), " "), "Correct it. The line number in the message counts from the object's start.")
		} else if string(written) != "null" {
			f.add(path, where, written, nil)
		}
	}
}

func (f *folder) add(file, where string, content json.RawMessage, in *layer) {
	doc := document{file: file, where: where, content: content, layer: in}
	switch err := json.Unmarshal(content, &doc); {
	case err == nil && doc.Kind == "List":
		for _, item := range doc.Items {
			f.add(file, where, item, in)
		}
	case err != nil || doc.APIVersion == "" || doc.Kind == "" || doc.Metadata.Name == "":
		f.invalid(where, "this is not a Kubernetes object: it needs apiVersion, kind and metadata.name, each as text",
			"Add them. A file of values belongs under a HelmRelease's values, or in a kustomization's configMapGenerator.")
	case doc.encryptedWith() != "":
		// The object's kind and name may be encrypted too.
		f.incomplete = true
		f.invalid(file, "an object of this file is encrypted with "+doc.encryptedWith()+", which kubejet cannot open",
			"Decrypt it in a copy of the repository that you do not commit, and install from that copy. Unless a substituteFrom names it, "+
				"you can instead create it in the cluster yourself, and take the file out of the folder and of its kustomization.yaml.")
	default:
		if f.documents = append(f.documents, doc); doc.group() == sourceGroup && doc.Kind == gitRepository {
			f.ignores[doc.id()] = specOf[struct{ Ignore string }](doc).Ignore
		}
	}
}

// encryptedWith names the tool that has encrypted the object, or is "". A secretGenerator puts an encrypted file into a plain Secret.
func (d document) encryptedWith() string {
	if d.Sops != nil {
		return "SOPS"
	} else if d.Kind != "Secret" {
		return ""
	}
	data, _ := dataOf(d) // the cluster refuses data that cannot be read
	for _, value := range data {
		if strings.Contains(value, "ENC[AES256_GCM,data:") {
			return "SOPS"
		} else if strings.HasPrefix(value, vaultHeader) {
			return "Ansible's vault"
		}
	}
	return ""
}

func (f *folder) find(group, kind string, id spec.AddonID) (document, bool) {
	i := slices.IndexFunc(f.documents, func(doc document) bool { return doc.group() == group && doc.Kind == kind && doc.id() == id })
	if i < 0 {
		return document{}, false
	}
	return f.documents[i], true
}
