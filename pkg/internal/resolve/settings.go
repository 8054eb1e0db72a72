package resolve

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// field reads a variable into the setting at a dotted path. A variable with no value sets nothing.
func field[T any](r *reader, variable, path string, read func(string) T) spec.Setting {
	value := read(variable)
	if r.value(variable) == "" || slices.Contains([]string{`""`, "{}", "[]", "null"}, strings.TrimSpace(string(render.JSON(value)))) {
		return spec.Setting{}
	}
	return spec.Setting{Fields: nested(path, value), Explicit: r.defined(variable)}
}

// switchSetting is a setting that kubejet's own files leave out while it has the component's usual value.
// A file of another tool may hold the opposite, so there it is spelt out.
func (r *reader) switchSetting(variable, path string, usual bool) spec.Setting {
	if r.flag(variable) == usual && r.manages(facts.UnsetSettings) {
		return spec.Setting{}
	}
	return field(r, variable, path, r.flag)
}

// gateSetting is explicit whichever variable gives the gates, since kubejet has none of its own.
func (r *reader) gateSetting(variable string) spec.Setting {
	if gates := r.gates(variable); len(gates) > 0 {
		return explicit(nested("featureGates", gates))
	}
	return spec.Setting{}
}

func explicit(fields json.RawMessage) spec.Setting {
	return spec.Setting{Fields: fields, Explicit: true}
}

// between reads whole numbers of a range.
func (r *reader) between(least, most int) func(string) int {
	return func(name string) int { return r.number(name, least, most) }
}

func nested(path string, value any) json.RawMessage {
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		value = map[string]any{key: value}
	}
	return render.JSON(value)
}
