package flux

import (
	"bytes"
	"fmt"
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
		if filler, found := lists.Find(others(), func(other otherLayer) bool { return other.wouldFill(doc) }); found {
			f.reject(doc, fmt.Sprintf("has %s, which the Kustomization %s fills in", inBraces(names), filler.name()),
				"Set kubejet_addons_dir to the folder with this cluster's Kustomizations. That one is in "+filler.doc.file+".")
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

// otherLayer is a Kustomization of the repository that the folder does not lead to, with the files that its build reads.
type otherLayer struct {
	*layer
	reads map[string]bool
}

// wouldFill reports whether the layer, had it been read, would have filled in an object's variables.
func (l otherLayer) wouldFill(doc document) bool {
	if doc.layer == nil {
		return l.PostBuild.fills() && l.reads[canonical(doc.file)]
	}
	// A layer of layers often patches postBuild into each of them.
	return l.reads[canonical(doc.layer.doc.file)] && bytes.Contains(render.JSON(l.Patches), []byte("postBuild"))
}

func (f *folder) otherLayers() (others []otherLayer) {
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
	for _, doc := range slices.Clone(repository.documents) {
		if doc.group() == layerGroup && f.layerNamed(doc.id()) == nil {
			other := otherLayer{&layer{doc, specOf[layerSpec](doc)}, map[string]bool{}}
			repository.build(other.layer, other.reads)
			others = append(others, other)
		}
	}
	return others
}
