package flux

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
)

// This file notices a folder that was named without the Kustomization that fills in its ${VARIABLES}.

var placeholder = regexp.MustCompile(`(?:^|[^$])\$\{([A-Za-z_]\w*)[}:=]`)

// unfilled are the variables in an object that no postBuild has been through.
func (d document) unfilled() []string {
	if d.layer != nil && d.layer.PostBuild != nil || d.layer.suspended() || d.annotated("substitute", "disabled") || d.group() == layerGroup {
		return nil
	}
	return lists.Unique(lists.Map(placeholder.FindAllSubmatch(d.content, -1), func(match [][]byte) string { return string(match[1]) }))
}

func inBraces(names []string) string { return "${" + strings.Join(names, "}, ${") + "}" }

// checkUnfilled refuses a variable that a Kustomization elsewhere in the repository would fill in, and warns of one that only looks so.
func (f *folder) checkUnfilled() {
	if f.bootstrap != nil {
		return
	}
	others := sync.OnceValue(f.otherLayers)
	for _, doc := range f.documents {
		names := doc.unfilled()
		if len(names) == 0 {
			continue
		}
		if filler, found := lists.Find(others(), func(l *layer) bool { return f.wouldFill(l, doc, names) }); found {
			f.reject(doc, fmt.Sprintf("has %s, which the Kustomization %s fills in", inBraces(names), filler.name()),
				fmt.Sprintf("Set kubejet_addons_dir to this cluster's folder, such as %s, which holds that Kustomization.", filepath.Dir(filler.doc.file)))
			continue
		}
		// Flux's users write their variables in capitals. A ConfigMap often holds a shell script, and a CRD its documentation.
		names = lists.Filter(names, func(name string) bool { return name == strings.ToUpper(name) })
		if len(names) > 0 && doc.layer == nil && doc.Kind != "ConfigMap" && doc.Kind != "CustomResourceDefinition" {
			f.notice(doc, "has "+inBraces(names)+", which nothing fills in",
				"If a Kustomization's postBuild should fill it in, set kubejet_addons_dir to the folder that holds that Kustomization.")
		}
	}
}

// wouldFill reports whether the layer, had it been read, would have filled in one of an object's variables.
func (f *folder) wouldFill(l *layer, doc document, names []string) bool {
	below, _ := filepath.Rel(canonical(filepath.Join(f.root, l.Path)), canonical(f.dir)) // both are absolute
	buildsFolder := exists(f.root, l.Path) && filepath.IsLocal(below)
	switch {
	// A layer of layers often patches postBuild into each of them.
	case doc.layer != nil:
		return buildsFolder && bytes.Contains(render.JSON(l.Patches), []byte("postBuild"))
	case l.PostBuild == nil:
		return false
	}
	// The folder may also be a base of the one that the layer builds.
	return buildsFolder || slices.ContainsFunc(names, lists.In(slices.Collect(maps.Keys(l.PostBuild.Inline))))
}

// otherLayers are the repository's Kustomizations that the folder does not lead to.
func (f *folder) otherLayers() (layers []*layer) {
	if f.root == "" {
		return nil
	}
	// What is wrong in those files does not concern this folder.
	repository := newFolder(f.root, f.root)
	paths, _ := doublestar.Glob(os.DirFS(f.root), "**/*.{yaml,yml}", doublestar.WithFilesOnly(), doublestar.WithNoFollow())
	for _, path := range paths {
		if content, _ := os.ReadFile(filepath.Join(f.root, path)); bytes.Contains(content, []byte("postBuild")) {
			repository.readFile(filepath.Join(f.root, path))
		}
	}
	for _, doc := range repository.documents {
		if doc.group() == layerGroup && f.layerNamed(doc.id()) == nil {
			layers = append(layers, &layer{doc, specOf[layerSpec](doc)})
		}
	}
	return layers
}
