package kube

import (
	"bytes"
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

// HandEdit is how an object has been changed since kubejet applied it.
type HandEdit struct{ applied, live []byte }

// EditOf compares the fields that kubejet set. A list that is replaced whole, such as a container's arguments, also counts with what was added to it.
func EditOf(applied, live *Object) HandEdit {
	return HandEdit{render.JSON(applied.Object), render.JSON(withAddedItems(Project(live.Object, applied.Object), live.Object, ""))}
}

func withAddedItems(projected, live any, field string) any {
	switch shape := projected.(type) {
	case map[string]any:
		stored, _ := live.(map[string]any)
		for key, inner := range shape {
			shape[key] = withAddedItems(inner, stored[key], key)
		}
	case []any:
		stored, _ := live.([]any)
		if len(Maps(stored)) == 0 || field == "tolerations" || field == "rules" {
			return live
		}
		for i := range shape {
			shape[i] = withAddedItems(shape[i], stored[i], "")
		}
	}
	return projected
}

// Redo makes the same edit in another version of the object.
func (e HandEdit) Redo(object *Object) error { return patch(object, e.applied, e.live) }

// Undo takes the edit out of the object.
func (e HandEdit) Undo(object *Object) error { return patch(object, e.live, e.applied) }

// patch applies the difference between from and to onto the object. Built-in kinds get a strategic merge, which merges lists by their items'
// keys, and other kinds a JSON merge patch.
func patch(object *Object, from, to []byte) error {
	if bytes.Equal(from, to) {
		return nil
	}
	document := render.JSON(object.Object)
	typed, unknown := scheme.Scheme.New(object.GroupVersionKind())
	if unknown != nil {
		return object.UnmarshalJSON(render.Overlay(document, render.MergePatch(from, to)))
	}
	changes, err := strategicpatch.CreateTwoWayMergePatch(from, to, typed)
	if err == nil {
		document, err = strategicpatch.StrategicMergePatch(document, changes, typed)
	}
	if err != nil {
		return err
	}
	return object.UnmarshalJSON(document)
}

// EditConfigMap changes a ConfigMap's data, if there is such a ConfigMap and the edit makes a difference.
func (c *Client) EditConfigMap(ctx context.Context, namespace, name string, edit func(data map[string]string) error) error {
	configMap, err := c.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || configMap.Data == nil {
		return IgnoreNotFound(err)
	}
	before := maps.Clone(configMap.Data)
	if err := edit(configMap.Data); err != nil || maps.Equal(before, configMap.Data) {
		return err
	}
	_, err = c.CoreV1().ConfigMaps(namespace).Update(ctx, configMap, metav1.UpdateOptions{})
	return err
}
