package flux

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// disk is the file system of one build. It notes what is read, and has each object say which file it comes from.
type disk struct {
	filesys.FileSystem
	root string
	// made stands in for the root's kustomization where it has none. edit, if set, changes the root's kustomization.
	made *types.Kustomization
	edit func(*types.Kustomization)
	// read lists the files that the build has read, with a base's kustomization listed as its folder. opened lists all of them by file.
	read, opened []string
	// refused holds the error from ReadFile, since kustomize treats an unreadable kustomization as absent.
	refused error
}

func (d *disk) ReadFile(path string) ([]byte, error) {
	if d.made != nil && path == filepath.Join(d.root, konfig.DefaultKustomizationFileName()) {
		return d.kustomization(path, *d.made, nil)
	}
	content, err := d.FileSystem.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if d.opened = append(d.opened, path); !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) {
		d.read = append(d.read, path)
		return content, nil
	}
	var file types.Kustomization
	if err := file.Unmarshal(content); err != nil {
		return content, nil //nolint:nilerr // kustomize gives a better error
	}
	return d.kustomization(path, file, content)
}

var (
	remoteBase = regexp.MustCompile(`://|^git(@|::)|^github\.com[/:]`)
	errRemote  = errors.New("which kubejet does not download")
)

// kustomization gives what kustomize is to read of one.
func (d *disk) kustomization(path string, file types.Kustomization, content []byte) ([]byte, error) {
	dir := filepath.Dir(path)
	if dir == d.root && d.edit != nil {
		d.edit(&file)
	}
	// kustomize would try to download what is not on the disk.
	for _, name := range pathsIn(file) {
		switch {
		case d.Exists(filepath.Join(dir, name)) || filepath.IsAbs(name) && d.Exists(name):
		case remoteBase.MatchString(name):
			d.refused = errors.Join(d.refused, fmt.Errorf("%s lists %s, %w", path, name, errRemote))
		default:
			d.refused = errors.Join(d.refused, fmt.Errorf("%s lists %s, which is no file or folder of this machine", path, name))
		}
	}
	if d.refused != nil {
		return nil, d.refused
	}
	if dir != d.root {
		d.read = append(d.read, dir)
		return content, nil
	}
	file.BuildMetadata = append(file.BuildMetadata, types.OriginAnnotations)
	return yaml.Marshal(file)
}

// pathsIn are all the files and folders that a kustomization names.
//
//nolint:staticcheck // sites still write the deprecated fields
func pathsIn(file types.Kustomization) []string {
	paths := slices.Concat(file.Resources, file.Components, file.Bases, file.Crds, file.Configurations, []string{file.OpenAPI["path"]})
	for _, patch := range slices.Concat(file.Patches, file.PatchesJson6902) {
		paths = append(paths, patch.Path)
	}
	for _, replacement := range file.Replacements {
		paths = append(paths, replacement.Path)
	}
	generators := append(lists.Map(file.ConfigMapGenerator, func(each types.ConfigMapArgs) types.GeneratorArgs { return each.GeneratorArgs }),
		lists.Map(file.SecretGenerator, func(each types.SecretArgs) types.GeneratorArgs { return each.GeneratorArgs })...)
	for _, generator := range generators {
		paths = slices.Concat(paths, generator.EnvSources, []string{generator.EnvSource})
		for _, source := range generator.FileSources {
			paths = append(paths, source[strings.Index(source, "=")+1:])
		}
	}
	// Each of these is a path or the object itself.
	merges := lists.Map(file.PatchesStrategicMerge, func(patch types.PatchStrategicMerge) string { return string(patch) })
	for _, entry := range slices.Concat(merges, file.Generators, file.Transformers, file.Validators) {
		if !strings.Contains(entry, "kind") || strings.HasPrefix(entry, "http") || !strings.Contains(entry, ":") {
			paths = append(paths, entry)
		}
	}
	return lists.NonZero(paths)
}

func (d *disk) build() (resmap.ResMap, error) {
	built, err := chart.Kustomize(d, d.root)
	return built, cmp.Or(d.refused, err)
}

// buildOverlays adds the objects of each kustomization that is no base of another. It returns all that they have read.
func (f *folder) buildOverlays() (used map[string]bool) {
	used = map[string]bool{}
	built, errs := make([]resmap.ResMap, len(f.overlays)), make([]error, len(f.overlays))
	for i, dir := range f.overlays {
		files := &disk{FileSystem: filesys.MakeFsOnDisk(), root: canonical(dir)}
		built[i], errs[i] = files.build()
		f.opened = append(f.opened, files.opened...)
		for _, path := range files.read {
			used[path] = true
		}
	}
	for i, dir := range f.overlays {
		if used[canonical(dir)] {
			continue
		}
		if errs[i] == nil {
			errs[i] = f.addBuilt(dir, built[i])
		}
		if errs[i] != nil {
			f.unbuilt(dir, "this folder", errs[i])
		}
	}
	return used
}

func (f *folder) addBuilt(dir string, built resmap.ResMap) error {
	for _, object := range built.Resources() {
		file, err := takeOrigin(dir, object)
		if err != nil {
			return err
		}
		content, err := object.MarshalJSON()
		if err != nil {
			return err
		}
		f.add(file, file, content, nil)
	}
	return nil
}

// takeOrigin gives the file that an object of the folder's build comes from, and takes that note off the object.
func takeOrigin(dir string, object *resource.Resource) (file string, err error) {
	origin, err := object.GetOrigin()
	if err != nil {
		return "", err
	}
	file = filepath.Join(dir, konfig.DefaultKustomizationFileName())
	if origin != nil && origin.Path != "" {
		file = filepath.Join(dir, origin.Path)
		if exists(dir, ".") && canonical(file) != canonical(filepath.Join(canonical(dir), origin.Path)) {
			file = filepath.Join(canonical(dir), origin.Path) // a ".." in the path crossed a symlink
		}
	}
	return file, object.SetOrigin(nil)
}

func (f *folder) unbuilt(where, what string, err error) {
	next := "Correct what the lines above name."
	if errors.Is(err, errRemote) {
		next = "Download each into the repository, and list its path in the place of its address."
	}
	f.incomplete = true
	f.problems = append(f.problems, &fail.Problem{Kind: fail.Usage, ID: "addon-invalid", Where: where, Cause: "kustomize cannot build " + what, Detail: err.Error(), Next: next})
}
