package chart

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// building guards kustomize's global schema.
var building sync.Mutex

// Kustomize builds a folder as Flux does: it may read files outside itself, and runs no plugin.
func Kustomize(files filesys.FileSystem, dir string) (resmap.ResMap, error) {
	building.Lock()
	defer building.Unlock()
	options := &krusty.Options{LoadRestrictions: types.LoadRestrictionsNone, PluginConfig: types.DisabledPluginConfig()}
	return krusty.MakeKustomizer(options).Run(files, dir)
}

// Patched is a manifest after the post-renderers.
func Patched(manifest []byte, renderers []spec.Kustomize) ([]byte, error) {
	for i, renderer := range renderers {
		if len(bytes.TrimSpace(manifest)) == 0 {
			break
		}
		files := filesys.MakeFsInMemory()
		err := errors.Join(files.WriteFile("chart.yaml", manifest), files.WriteFile("kustomization.yaml", render.YAML(struct {
			spec.Kustomize
			Resources []string `json:"resources"`
		}{renderer, []string{"chart.yaml"}})))
		var built resmap.ResMap
		if err == nil {
			built, err = Kustomize(files, ".")
		}
		if err == nil {
			manifest, err = built.AsYaml()
		}
		if err != nil {
			return nil, fmt.Errorf("entry %d of postRenderers: %w", i+1, err)
		}
	}
	return manifest, nil
}
