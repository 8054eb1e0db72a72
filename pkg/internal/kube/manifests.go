package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// This file handles the manifests of other projects, whose kinds kubejet does not know.

// DefinitionKind is that of a CRD.
const DefinitionKind = "CustomResourceDefinition"

// eachContainer visits the containers of an object's pods, as they are stored.
func eachContainer(object *Object, visit func(map[string]any)) {
	for _, pod := range [][]string{{"spec"}, {"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}} {
		for _, list := range []string{"initContainers", "containers"} {
			found, _, _ := unstructured.NestedFieldNoCopy(object.Object, append(pod, list)...)
			containers, _ := found.([]any)
			for _, container := range containers {
				if fields, isMap := container.(map[string]any); isMap {
					visit(fields)
				}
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
	return slices.Compact(slices.Sorted(slices.Values(images)))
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

// Learn asks the server about a kind: by which name it is served, and whether it is in a namespace. One that it does not know yet is a NotFound.
func (c *Client) Learn(ctx context.Context, kind schema.GroupVersionKind) (metav1.APIResource, error) {
	if known, has := c.kinds.Load(kind); has {
		return known.(metav1.APIResource), nil
	}
	root := "/apis/"
	if kind.Group == "" {
		root = "/api/"
	}
	var list metav1.APIResourceList
	if err := c.Discovery().RESTClient().Get().AbsPath(root + kind.GroupVersion().String()).Do(ctx).Into(&list); err != nil {
		return metav1.APIResource{}, fmt.Errorf("%s: %w", kind.GroupVersion(), err)
	}
	for _, resource := range list.APIResources {
		if !strings.Contains(resource.Name, "/") {
			c.kinds.Store(kind.GroupVersion().WithKind(resource.Kind), resource)
		}
	}
	if known, has := c.kinds.Load(kind); has {
		return known.(metav1.APIResource), nil
	}
	return metav1.APIResource{}, apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: "kinds"}, kind.Kind)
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

// KeptAsOutline reports whether the object's kind is such a one.
func KeptAsOutline(object *Object) bool {
	return object.GetKind() == DefinitionKind || object.GetKind() == "Secret"
}
