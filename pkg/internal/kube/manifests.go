package kube

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// This file handles the manifests of other projects, whose kinds kubejet does not know.

// DefinitionKind is the kind of a CRD.
const DefinitionKind = "CustomResourceDefinition"

// eachContainer visits the containers of an object's pods, as they are stored.
func eachContainer(object *Object, visit func(map[string]any)) {
	for _, pod := range [][]string{{"spec"}, {"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}} {
		for _, list := range []string{"initContainers", "containers"} {
			found, _, _ := unstructured.NestedFieldNoCopy(object.Object, append(pod, list)...)
			for _, container := range Maps(found) {
				visit(container)
			}
		}
	}
}

// ImagesIn lists the images of the objects' pods, sorted.
func ImagesIn(objects []*Object) (images []string) {
	for _, object := range objects {
		eachContainer(object, func(container map[string]any) {
			if image, named := container["image"].(string); named {
				images = append(images, image)
			}
		})
	}
	return lists.Unique(images)
}

// PullOnlyIfMissing keeps pods from asking a registry for an image that their node has.
func PullOnlyIfMissing(objects []*Object) {
	for _, object := range objects {
		eachContainer(object, func(container map[string]any) {
			if container["imagePullPolicy"] != "Never" {
				container["imagePullPolicy"] = "IfNotPresent"
			}
		})
	}
}

// BuiltIn reports whether the object's group is one of Kubernetes' own.
func BuiltIn(object *Object) bool {
	return scheme.Scheme.IsGroupRegistered(object.GroupVersionKind().Group)
}

// Defines reports whether one of the objects is a CRD of the other's group.
func Defines(objects []*Object, other *Object) bool {
	return slices.ContainsFunc(objects, func(object *Object) bool {
		_, group, _ := strings.Cut(object.GetName(), ".")
		return object.GetKind() == DefinitionKind && group == other.GroupVersionKind().Group
	})
}

// Outline is all that is recorded of an object that is too large or too secret for a record. It shows only that the object is there.
func Outline(object *Object) *Object {
	return Reference(object.GetAPIVersion(), object.GetKind(), object.GetNamespace(), object.GetName())
}

// KeptAsOutline reports whether only the object's Outline is recorded, as for CRDs and Secrets.
func KeptAsOutline(object *Object) bool {
	return object.GetKind() == DefinitionKind || object.GetKind() == "Secret"
}
