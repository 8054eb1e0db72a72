package configfile

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// This file takes the settings that kubejet_remove_settings names out of what another tool wrote.

// Without removes the fields at these dotted paths from a JSON object, and reports whether it had any. A key may itself contain dots.
func Without(document json.RawMessage, paths []string) (json.RawMessage, bool) {
	var tree map[string]any
	_ = kjson.Unmarshal(document, &tree) // anything but an object has no fields
	if len(lists.Filter(paths, func(path string) bool { return remove(tree, path) })) == 0 {
		return document, false
	}
	return render.JSON(tree), true
}

func remove(tree map[string]any, path string) bool {
	for key, value := range tree {
		inner, _ := value.(map[string]any)
		if key == path {
			delete(tree, key)
			return true
		} else if rest, below := strings.CutPrefix(path, key+"."); below && remove(inner, rest) {
			return true
		}
	}
	return false
}

// YAMLWithout is Without for a YAML document, which stays as it is written if it has none of the fields.
func YAMLWithout(document string, paths []string) string {
	converted, _ := yaml.YAMLToJSON([]byte(document)) // invalid YAML has no fields
	// A gate is named in one way, whether it is in a flag or in the config.
	paths = lists.Map(paths, func(path string) string { return strings.Replace(path, "feature-gates.", "featureGates.", 1) })
	if rest, had := Without(converted, paths); had {
		return editYAML(document, json.RawMessage(converted), rest)
	}
	return document
}

// FlagWithout returns a flag's value without the removed items, and whether the flag stays. An entry of removed is a flag's name, or the name
// and one item of its list, as in feature-gates.SomeGate.
func FlagWithout(name, value string, removed []string) (string, bool) {
	isRemoved := func(setting string) bool {
		return slices.Contains(removed, setting) || slices.Contains(removed, "--"+setting)
	}
	items := lists.Reject(strings.Split(value, ","), func(item string) bool {
		key, _, _ := strings.Cut(item, "=")
		return isRemoved(name + "." + strings.TrimSpace(key))
	})
	return strings.Join(items, ","), len(items) > 0 && !isRemoved(name)
}

// RemoveFlags takes settings off a container's command.
func RemoveFlags(container *corev1.Container, removed []string) {
	for name, value := range facts.Flags(slices.Concat(container.Command, container.Args)) {
		if rest, stays := FlagWithout(name, value, removed); !stays {
			DropFlag(container, name)
		} else if rest != value {
			SetFlag(container, name, rest)
		}
	}
}
