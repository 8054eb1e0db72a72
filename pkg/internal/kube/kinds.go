package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Kinds maps each known kind to whether its objects are namespaced.
type Kinds map[schema.GroupVersionKind]bool

// Kinds returns the kinds that the API server serves. An aggregated API that is down is left out.
func (c *Client) Kinds() (Kinds, error) {
	_, lists, err := c.Discovery().ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	kinds := Kinds{}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind); !strings.Contains(resource.Name, "/") {
				kinds[kind] = resource.Namespaced
				c.kinds.Store(kind, resource)
			}
		}
	}
	return kinds, nil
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

// StockKinds returns Kubernetes' built-in kinds, for use before the cluster is installed.
func StockKinds() Kinds {
	kinds := Kinds{
		{Group: "apiextensions.k8s.io", Version: "v1", Kind: DefinitionKind}: false, {Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}: false,
	}
	for kind := range scheme.Scheme.AllKnownTypes() {
		// The library still has the beta versions that servers have dropped, and a chart would choose them.
		if kind.Version == "v1" || kind.Version == "v2" {
			kinds[kind] = !openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind})
		}
	}
	return kinds
}

// DefinedBy are the kinds of the CRDs among the objects.
func DefinedBy(objects []*Object) Kinds {
	kinds := Kinds{}
	for _, object := range objects {
		if object.GetKind() != DefinitionKind {
			continue
		}
		versions, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "versions")
		for _, version := range Maps(versions) {
			kind := schema.GroupVersionKind{Group: Text(object.Object, "spec", "group"), Version: Text(version, "name"), Kind: Text(object.Object, "spec", "names", "kind")}
			kinds[kind] = Text(object.Object, "spec", "scope") != "Cluster"
		}
	}
	return kinds
}

// With is these kinds and others.
func (k Kinds) With(others Kinds) Kinds {
	all := maps.Clone(k)
	maps.Copy(all, others)
	return all
}

// Has reports whether the object's kind is known.
func (k Kinds) Has(object *Object) bool {
	_, has := k[object.GroupVersionKind()]
	return has
}

// Place gives each object a namespace if and only if it needs one. An unknown kind counts as cluster-scoped if its name begins with "Cluster".
func (k Kinds) Place(objects []*Object, namespace string) {
	for _, object := range objects {
		if namespaced, known := k[object.GroupVersionKind()]; known && !namespaced || !known && strings.HasPrefix(object.GetKind(), "Cluster") {
			object.SetNamespace("")
		} else if object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
	}
}

// APIs lists the kinds in the form of Helm's .Capabilities.APIVersions: group/version and group/version/Kind.
func (k Kinds) APIs() (apis []string) {
	for kind := range k {
		apis = append(apis, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}
