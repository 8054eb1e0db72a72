package flux

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file parts the documents into releases, plain objects, and what only a running Flux needs.

// onlyForFlux are the groups of alerts, receivers and image automation.
var onlyForFlux = []string{"notification.toolkit.fluxcd.io", "image.toolkit.fluxcd.io"}

func (f *folder) sort() (addons spec.Addons) {
	var passedOver []document
	for _, doc := range f.distinct() {
		switch {
		case doc.group() == helmGroup && doc.Kind == helmRelease:
			if addon, valid := f.release(doc); valid {
				addons.Releases = append(addons.Releases, addon)
			}
		case doc.group() == sourceGroup || doc.group() == generatorGroup || doc.group() == layerGroup:
		case slices.Contains(onlyForFlux, doc.group()) || doc.group() == operatorGroup && doc.Kind == "FluxInstance":
			passedOver = append(passedOver, doc)
		case strings.HasSuffix(doc.group(), ".toolkit.fluxcd.io") || doc.group() == operatorGroup:
			f.reject(doc, "is for Flux's controllers, which kubejet does not run", "Move it out of the folder, and write out what it would make.")
		// Flux's own controllers would take the add-ons out of kubejet's hands.
		case doc.Metadata.Labels["app.kubernetes.io/part-of"] == "flux" && doc.Kind != "Namespace" && len(f.layers) > 0:
		case doc.annotated("reconcile", "disabled") || doc.annotated("ssa", "ignore") || doc.layer.suspended():
		case doc.group() == "kustomize.config.k8s.io" || doc.Metadata.Annotations["config.kubernetes.io/local-config"] == "true":
		default:
			addons.Manifests = append(addons.Manifests, spec.Manifest{Where: doc.where, JSON: doc.content, Layer: doc.layer.name()})
		}
	}
	if len(passedOver) > 0 {
		kinds := lists.Unique(lists.Map(passedOver, func(doc document) string { return doc.Kind }))
		f.warnings = append(f.warnings, &fail.Problem{
			ID: "addon-advice", Where: passedOver[0].where, Next: "Nothing needs to change.",
			Cause: fmt.Sprintf("objects that concern only a running Flux are skipped: %s", strings.Join(kinds, ", ")),
		})
	}
	return addons
}

// annotated reports whether the object gives this instruction to Flux's kustomize-controller.
func (d document) annotated(name, value string) bool {
	return strings.EqualFold(fmt.Sprint(d.Metadata.Annotations[layerGroup+"/"+name]), value) || strings.EqualFold(fmt.Sprint(d.Metadata.Labels[layerGroup+"/"+name]), value)
}

// distinct are the documents with each object once. Layers often bring the same source or Namespace.
func (f *folder) distinct() (documents []document) {
	first := map[string]int{}
	for _, doc := range f.documents {
		key := doc.group() + " " + doc.Kind + " " + doc.id().String()
		i, repeated := first[key]
		switch inLayers := repeated && doc.layer != documents[i].layer; {
		case !repeated:
			first[key], documents = len(documents), append(documents, doc)
		case inLayers && bytes.Equal(bytes.TrimSpace(doc.content), bytes.TrimSpace(documents[i].content)):
		case inLayers && doc.Kind == "Namespace":
			documents[i].content = render.Overlay(documents[i].content, doc.content)
		default:
			f.reject(doc, "is also defined in "+documents[i].where, "Keep one. If these are overlays of one base, set kubejet_addons_dir to that of this cluster.")
		}
	}
	return documents
}
