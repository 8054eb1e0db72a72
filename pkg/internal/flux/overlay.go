package flux

import (
	"fmt"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// disk is the file system of one build. It notes what is read, and has each object say which file it comes from.
type disk struct {
	filesys.FileSystem
	root string
	// read lists the files that the build has read, with a base's kustomization listed as its folder. opened lists all of them by file.
	read, opened []string
	// refused holds the error from ReadFile, since kustomize treats an unreadable kustomization as absent.
	refused error
}

func (d *disk) ReadFile(path string) ([]byte, error) {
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
	dir := filepath.Dir(path)
	// kustomize would try to download what is not on the disk.
	for _, name := range slices.Concat(file.Resources, file.Components, file.Bases, file.Crds, file.Configurations) { //nolint:staticcheck // sites still write bases
		if !d.Exists(filepath.Join(dir, name)) && (!filepath.IsAbs(name) || !d.Exists(name)) {
			d.refused = fmt.Errorf("%s lists %s, which is no file or folder of this machine", path, name)
			return nil, d.refused
		}
	}
	if dir != d.root {
		d.read = append(d.read, dir)
		return content, nil
	}
	file.BuildMetadata = append(file.BuildMetadata, types.OriginAnnotations)
	return yaml.Marshal(file)
}

// buildOverlays adds the objects of each kustomization that is no base of another. It returns all that they have read.
func (f *folder) buildOverlays() (used map[string]bool) {
	used = map[string]bool{}
	built, errs := make([]resmap.ResMap, len(f.overlays)), make([]error, len(f.overlays))
	for i, dir := range f.overlays {
		files := &disk{FileSystem: filesys.MakeFsOnDisk(), root: canonical(dir)}
		if built[i], errs[i] = chart.Kustomize(files, files.root); files.refused != nil {
			errs[i] = files.refused
		}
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
			f.problems = append(f.problems, overlayProblem(dir, errs[i]))
		}
	}
	return used
}

func (f *folder) addBuilt(dir string, built resmap.ResMap) error {
	for _, object := range built.Resources() {
		origin, err := object.GetOrigin()
		if err != nil {
			return err
		}
		file := filepath.Join(dir, konfig.DefaultKustomizationFileName())
		if origin != nil && origin.Path != "" {
			file = filepath.Join(dir, origin.Path)
			if canonical(file) != canonical(filepath.Join(canonical(dir), origin.Path)) {
				file = filepath.Join(canonical(dir), origin.Path) // a ".." in the path crossed a symlink
			}
		}
		if err := object.SetOrigin(nil); err != nil {
			return err
		}
		content, err := object.MarshalJSON()
		if err != nil {
			return err
		}
		f.add(file, file, content)
	}
	return nil
}

func overlayProblem(dir string, err error) *fail.Problem {
	return &fail.Problem{
		Kind: fail.Usage, ID: "addon-invalid", Where: dir, Cause: "kustomize cannot build this folder", Detail: err.Error(),
		Next: "Correct what the lines above name. Every base has to be a folder of this machine.",
	}
}
