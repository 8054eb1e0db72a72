package kube

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// This file finds out what applying an object would change.

// Bare is an object without what the server keeps up itself.
func Bare(object *Object) *Object {
	bare := object.DeepCopy()
	delete(bare.Object, "status")
	metadata, _ := bare.Object["metadata"].(map[string]any)
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		delete(metadata, field)
	}
	// kubectl's copy of the object would show a Secret in full.
	annotations, _ := metadata["annotations"].(map[string]any)
	if delete(annotations, "kubectl.kubernetes.io/last-applied-configuration"); len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	return bare
}

// byHand are the field managers of the tools that people edit objects with.
var byHand = regexp.MustCompile(`^(kubectl|k9s|oc$|helm$|before-first-apply$|dashboard|Mozilla|node-fetch|curl|` + Manager + `)`)

// YieldToControllers has wanted agree with the live object on each field that a controller has taken over,
// such as the replicas under an autoscaler. Putting those back would start a fight.
func YieldToControllers(wanted, live *Object) {
	for _, entry := range live.GetManagedFields() {
		var owned map[string]any
		if !byHand.MatchString(entry.Manager) && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil {
			yield(wanted.Object, live.Object, owned)
		}
	}
}

func yield(wanted, live any, owned map[string]any) {
	for key, inner := range owned {
		below, _ := inner.(map[string]any)
		if field, isField := strings.CutPrefix(key, "f:"); isField {
			own, _ := wanted.(map[string]any)
			stored, _ := live.(map[string]any)
			if _, has := own[field]; has && len(below) == 0 {
				own[field] = runtime.DeepCopyJSONValue(stored[field])
			} else if has {
				yield(own[field], stored[field], below)
			}
		} else if selector, isItem := strings.CutPrefix(key, "k:"); isItem {
			yield(item(wanted, selector), item(live, selector), below)
		}
	}
}

// item finds the list entry that has the keys in selector. A key that an entry leaves out counts as matching, since it has its default.
func item(list any, selector string) map[string]any {
	var keys map[string]any
	_ = kjson.Unmarshal([]byte(selector), &keys) // the server wrote it
	for _, each := range Maps(list) {
		fits := true
		for key, value := range keys {
			fits = fits && (each[key] == nil || reflect.DeepEqual(each[key], value))
		}
		if fits {
			return each
		}
	}
	return nil
}
