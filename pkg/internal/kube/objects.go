package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

// Object is an object of any kind.
type Object = unstructured.Unstructured

// Reference is an object with nothing but its identity.
func Reference(apiVersion, kind, namespace, name string) *Object {
	object := &Object{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

func pointers(items []unstructured.Unstructured) []*Object {
	objects := make([]*Object, len(items))
	for i := range items {
		objects[i] = &items[i]
	}
	return objects
}

// Decode reads a manifest of several documents.
func Decode(manifest []byte) ([]*Object, error) {
	var objects []*Object
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifest), 4096)
	for {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 {
			continue
		}
		object := &Object{}
		if err := object.UnmarshalJSON(document.Raw); err != nil {
			return nil, err
		}
		if object.GetKind() != "List" {
			objects = append(objects, object)
			continue
		}
		for _, item := range Maps(object.Object["items"]) {
			objects = append(objects, &Object{Object: item})
		}
	}
}

// Edit changes one object of a manifest as the typed value T.
func Edit[T any](objects []*Object, kind, name string, edit func(*T) error) error {
	for _, object := range objects {
		if object.GetKind() != kind || object.GetName() != name {
			continue
		}
		var typed T
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)
		if err == nil {
			err = edit(&typed)
		}
		if err == nil {
			object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&typed)
			delete(object.Object, "status")
		}
		return err
	}
	return fmt.Errorf("the manifest has no %s named %s", kind, name)
}

// Describe names an object as "Kind namespace/name".
func Describe(object *Object) string {
	return object.GetKind() + " " + path.Join(object.GetNamespace(), object.GetName())
}

// resource derives the URL from the kind, which saves the round trips of discovery.
func (c *Client) resource(object *Object) dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	if known, has := c.kinds.Load(object.GroupVersionKind()); has {
		plural.Resource = known.(metav1.APIResource).Name
	}
	return c.Dynamic.Resource(plural).Namespace(object.GetNamespace())
}

// Apply creates or updates an object, and returns it as stored.
func (c *Client) Apply(ctx context.Context, object *Object) (*Object, error) {
	return c.ApplyAs(ctx, object, Manager, false)
}

// ApplyAs is Apply in another manager's name. With dryRun it stores nothing.
func (c *Client) ApplyAs(ctx context.Context, object *Object, manager string, dryRun bool) (*Object, error) {
	options := metav1.ApplyOptions{FieldManager: manager, Force: true}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return c.resource(object).Apply(ctx, object.GetName(), object, options)
}

// Patch changes some fields of a built-in object by a strategic merge, and returns it as stored.
func (c *Client) Patch(ctx context.Context, object *Object, fields any) (*Object, error) {
	return c.resource(object).Patch(ctx, object.GetName(), types.StrategicMergePatchType, render.JSON(fields), metav1.PatchOptions{FieldManager: Manager})
}

// Merge changes some fields of an object of any kind by a JSON merge patch, and returns it as stored.
func (c *Client) Merge(ctx context.Context, object *Object, patch []byte) (*Object, error) {
	return c.resource(object).Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: Manager})
}

// Get reads the stored version of an object.
func (c *Client) Get(ctx context.Context, object *Object) (*Object, error) {
	stored, err := c.resource(object).Get(ctx, object.GetName(), metav1.GetOptions{})
	// The resource name guessed from the kind may be wrong, so ask the server for it and try again.
	if _, known := c.kinds.Load(object.GroupVersionKind()); apierrors.IsNotFound(err) && !known {
		if _, unknown := c.Learn(ctx, object.GroupVersionKind()); unknown == nil {
			return c.Get(ctx, object)
		}
	}
	return stored, err
}

// Delete deletes an object, if there is one.
func (c *Client) Delete(ctx context.Context, object *Object) error {
	return IgnoreNotFound(c.resource(object).Delete(ctx, object.GetName(), metav1.DeleteOptions{}))
}

// DeleteWith is Delete with a say in what becomes of the objects that it owns, such as a workload's pods.
func (c *Client) DeleteWith(ctx context.Context, object *Object, owned metav1.DeletionPropagation) error {
	return IgnoreNotFound(c.resource(object).Delete(ctx, object.GetName(), metav1.DeleteOptions{PropagationPolicy: &owned}))
}

// Objects turns typed values, which name their kind, into objects.
func Objects(values ...any) ([]*Object, error) {
	objects := make([]*Object, len(values))
	for i, value := range values {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(value)
		if err != nil {
			return nil, err
		}
		delete(fields, "status")
		objects[i] = &Object{Object: fields}
	}
	return objects, nil
}

// Project cuts a stored value down to the fields that shape has, so that what the server or other
// controllers add is not taken for drift.
func Project(stored, shape any) any {
	switch shape := shape.(type) {
	case map[string]any:
		fields, ok := stored.(map[string]any)
		if !ok {
			return stored
		}
		kept := map[string]any{}
		for key, inner := range shape {
			if value := fields[key]; value != nil && inner != nil {
				kept[key] = Project(value, inner)
			}
		}
		return kept
	case []any:
		items, ok := stored.([]any)
		if !ok {
			return stored
		}
		kept := make([]any, min(len(items), len(shape)))
		for i := range kept {
			kept[i] = Project(items[i], shape[i])
		}
		return kept
	}
	return stored
}

// Text returns the string at a path of nested fields, or "".
func Text(fields map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(fields, path...)
	return text
}

// Maps are the items of a list of maps, as they are stored.
func Maps(list any) (items []map[string]any) {
	all, _ := list.([]any)
	for _, item := range all {
		if fields, isMap := item.(map[string]any); isMap {
			items = append(items, fields)
		}
	}
	return items
}
