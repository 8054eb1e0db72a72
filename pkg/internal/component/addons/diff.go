package addons

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	hidden = "********"
	// shortestSecret is the least length of a value that is masked. Masking a shorter one, such as a port, would also hide unrelated text.
	shortestSecret = 5
	longestDiff    = 60
)

// secrets are the values that a release has from Secrets. A chart may put them into any object.
type secrets []string

func (s *secrets) learn(text string, isYAML bool) {
	var walk func(any)
	walk = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, inner := range value {
				walk(inner)
			}
		case []any:
			for _, inner := range value {
				walk(inner)
			}
		case string:
			for _, part := range append(strings.Split(value, "\n"), base64.StdEncoding.EncodeToString([]byte(value))) {
				if part = strings.TrimSpace(part); len(value) >= shortestSecret && len(part) >= shortestSecret {
					*s = append(*s, part)
				}
			}
		}
	}
	var values any = strings.Trim(text, `"'`)
	if isYAML {
		_ = yaml.Unmarshal([]byte(text), &values) // invalid YAML is reported when the values are merged
	}
	walk(values)
	// Mask the longest first, since one secret may contain another.
	slices.SortFunc(*s, func(a, b string) int { return len(b) - len(a) })
}

func (s secrets) mask(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	return text
}

// diff returns the difference between two versions of an object; old may be nil. For a Secret it shows which keys change, but no values.
func (s secrets) diff(old, wanted *kube.Object) (diff string, differs bool) {
	if old != nil && reflect.DeepEqual(old.Object, wanted.Object) {
		return "", false
	}
	before, after := "", string(render.YAML(masked(wanted, old).Object))
	if old != nil {
		before = string(render.YAML(masked(old, old).Object))
	}
	lines := strings.SplitAfter(s.mask(converge.Diff(before, after)), "\n")
	if len(lines) > longestDiff {
		lines = append(lines[:longestDiff], fmt.Sprintf("and %d more lines", len(lines)-longestDiff))
	}
	return strings.Join(lines, ""), true
}

func masked(object, old *kube.Object) *kube.Object {
	if object.GetKind() != "Secret" {
		return object
	}
	shown := object.DeepCopy()
	for _, field := range []string{"data", "stringData"} {
		entries, isMap := shown.Object[field].(map[string]any)
		if !isMap {
			delete(shown.Object, field)
		}
		for key, value := range entries {
			if entries[key] = hidden; old == nil {
				continue
			}
			if before, _, _ := unstructured.NestedFieldNoCopy(old.Object, field, key); !reflect.DeepEqual(before, value) {
				entries[key] = "(new) " + hidden
			}
		}
	}
	return shown
}

// compare lists how the objects of two revisions differ.
// A chart may render random values, so these changes are marked Shown and do not count in the plan's hash.
func (s secrets) compare(old, wanted []*kube.Object, showNew bool) (changes []step.Change) {
	for _, object := range wanted {
		change, before := step.Change{Action: step.Update, What: kube.Describe(object), Shown: true}, lookUp(old, refOf(object))
		if before == nil {
			change.Action = step.Create
		}
		differs := true
		if before != nil || showNew {
			change.Diff, differs = s.diff(before, object)
		}
		if differs {
			changes = append(changes, change)
		}
	}
	for _, object := range old {
		if lookUp(wanted, refOf(object)) == nil && !helm.Kept(object) {
			changes = append(changes, step.Change{Action: step.Delete, What: kube.Describe(object), Shown: true})
		}
	}
	return changes
}
