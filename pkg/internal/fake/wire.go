package fake

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
)

// This file holds the parts of the API's protocol that client-go insists on: discovery, the kinds of lists, and the encodings of a request.

// Revision is etcd's, as every list reports it.
const Revision = "100"

var clusterScoped = strings.Fields("Namespace Node ClusterRole ClusterRoleBinding CustomResourceDefinition PersistentVolume")

// versionIn is the group and version at the start of a request's path.
func versionIn(path string) schema.GroupVersion {
	words := append(strings.Split(path, "/"), "", "")
	if words[1] == "api" {
		return schema.GroupVersion{Version: words[2]}
	}
	return schema.GroupVersion{Group: words[2], Version: words[3]}
}

func resourceOf(kind string) string {
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return resource.Resource
}

// discover lists the built-in kinds of a group, and those of the stored definitions.
func (a *API) discover(path string) metav1.APIResourceList {
	version := versionIn(path)
	list := metav1.APIResourceList{GroupVersion: version.String()}
	add := func(kind string, namespaced bool) {
		list.APIResources = append(list.APIResources, metav1.APIResource{Name: resourceOf(kind), Kind: kind, Namespaced: namespaced})
	}
	for kind := range scheme.Scheme.KnownTypes(version) {
		add(kind, !slices.Contains(clusterScoped, kind))
	}
	for _, definition := range a.find(address{resource: "customresourcedefinitions"}) {
		if kube.Text(definition.Object, "spec", "group") == version.Group {
			add(kube.Text(definition.Object, "spec", "names", "kind"), kube.Text(definition.Object, "spec", "scope") == "Namespaced")
		}
	}
	// A drain asks for this one.
	list.APIResources = append(list.APIResources, metav1.APIResource{Name: "pods/eviction", Kind: "Eviction", Group: "policy", Version: "v1"})
	return list
}

func listOf(path, resource string, items []*kube.Object) map[string]any {
	version, itemKind := versionIn(path), "Custom"
	for kind := range scheme.Scheme.KnownTypes(version) {
		if resourceOf(kind) == resource {
			itemKind = kind
		}
	}
	return map[string]any{"apiVersion": version.String(), "kind": itemKind + "List", "metadata": metav1.ListMeta{ResourceVersion: Revision}, "items": items}
}

func isApply(request *http.Request) bool {
	return request.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType)
}

// decode gives the object that a request would store. A server-side apply replaces the whole object.
func decode(request *http.Request, stored []*kube.Object) (*kube.Object, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	switch request.Header.Get("Content-Type") {
	case runtime.ContentTypeProtobuf:
		var typed runtime.Object
		typed, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
		body = render.JSON(typed)
	case string(types.MergePatchType):
		body = render.Overlay(render.JSON(stored[0]), body)
	case string(types.StrategicMergePatchType):
		typed, _ := scheme.Scheme.New(stored[0].GroupVersionKind()) // only built-in kinds take such a patch
		body, err = strategicpatch.StrategicMergePatch(render.JSON(stored[0]), body, typed)
	}
	if err != nil {
		return nil, err
	}
	object := &kube.Object{}
	return object, yaml.Unmarshal(body, object)
}
