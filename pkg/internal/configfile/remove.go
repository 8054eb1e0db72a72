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

// Without gives a JSON object less the fields at these dotted paths, and whether it had any. A key may have dots of its own.
func Without(document json.RawMessage, paths []string) (json.RawMessage, bool) {
	var tree map[string]any
	_ = kjson.Unmarshal(document, &tree) // what is no object has no fields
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
	converted, _ := yaml.YAMLToJSON([]byte(document)) // one that cannot be read has no fields
	if rest, had := Without(converted, paths); had {
		return string(render.YAML(rest))
	}
	return document
}

// FlagWithout gives a flag's value less the removed items, and whether the flag stays.
// A setting is the flag's name, or that and an item of its list, as in feature-gates.SomeGate.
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
